/* A process that outlives the agent, and ends the process groups that a killed agent has left. */
#ifndef KERNCOST_SWEEPER_H
#define KERNCOST_SWEEPER_H

#include <sys/types.h>

/* Before the agent holds any lock. */
void sweeper_init(void);
void sweeper_add(pid_t group);
void sweeper_remove(pid_t group);

#endif
