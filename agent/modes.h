/* The entry point of each of the agent's modes. Each returns the program's exit status. */
#ifndef KERNCOST_MODES_H
#define KERNCOST_MODES_H

#include <stdbool.h>
#include <sys/types.h>

/* "serve": answers the controller's requests on standard input and output. */
int serve_main(void);
/* "probe": times one probe, as the serving agent asks. */
int probe_main(void);
/* "guard": restores the machine if the controller goes silent. The folder has its files. */
int guard_main(const char *folder, bool detached);
/* "await-guard": returns 0 as soon as a guard is running, or 1 after these seconds. */
int await_guard_main(const char *folder, unsigned seconds);
/* "tether": runs a program, and kills it when standard input ends or the watched process is gone. */
int tether_main(pid_t watched, char **arguments);
/* "sink": receives TCP and UDP streams, and counts their bytes. */
int sink_main(char **arguments);
/* "stream": sends a stream to a sink, and prints the rate. */
int stream_main(char **arguments);
/* "paced": sends requests at a fixed rate, and prints the 99th percentile of their latency. */
int paced_main(char **arguments);

#endif
