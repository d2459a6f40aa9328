/* Noticing that a child has exited, and reaping it later. The child leads a process group. */
#ifndef KERNCOST_EXITS_H
#define KERNCOST_EXITS_H

#include <stdbool.h>
#include <sys/resource.h>
#include <sys/types.h>

/* True if the child has exited. Never waits. Where the system allows, it stays a zombie, so its id is not reused. */
bool has_exited(pid_t child);
/* Sends a signal to the child's group, unless its id may be another's by now. */
void signal_group(pid_t child, int number);
/* Waits for the child to exit, and forgets it. False if there is no such child. */
bool reap(pid_t child, int *status, struct rusage *usage);

#endif
