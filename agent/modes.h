#ifndef KERNCOST_MODES_H
#define KERNCOST_MODES_H

#include <stdbool.h>
#include <sys/types.h>

int agent_main(void);
int probe_main(void);
int guard_main(const char *folder, bool detached);
/* Returns 0 as soon as a guard is running, or 1 after these seconds. */
int await_guard_main(const char *folder, unsigned seconds);
/* The program is killed also when the watched process is gone. */
int tether_main(pid_t watched, char **arguments);
int sink_main(char **arguments);
int stream_main(char **arguments);
int paced_main(char **arguments);

#endif
