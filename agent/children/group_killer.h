/* A process that outlives the agent, and ends the process groups that a killed agent has left. */
#ifndef KERNCOST_GROUP_KILLER_H
#define KERNCOST_GROUP_KILLER_H

#include <sys/types.h>

/* Forks that process. Call this before the agent holds any lock, which it would inherit. */
void group_killer_init(void);
void group_killer_add(pid_t group);
void group_killer_remove(pid_t group);

#endif
