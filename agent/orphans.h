/* Processes that have left their group, as daemons do. On Linux they become the agent's own children. */
#ifndef KERNCOST_ORPHANS_H
#define KERNCOST_ORPHANS_H

#include <sys/types.h>

#include "wire.h"

/* The orphans' ids, ending with 0, for the caller to free. */
pid_t *orphans_list(void);
void orphans_init(void);
/* With `begin`, a trial begins. Without, the orphans that have come since then are ended, and named. */
void serve_orphans(const struct message *request, struct buffer *out);

#endif
