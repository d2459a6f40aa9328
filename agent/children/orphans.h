/* Orphans: processes that have left their group, as daemons do. On Linux they become the agent's own children. */
#ifndef KERNCOST_ORPHANS_H
#define KERNCOST_ORPHANS_H

#include <sys/types.h>

#include "../common/wire.h"

/* Returns the orphans' ids, ending with 0, for the caller to free. */
pid_t *orphans_list(void);
/* Has the orphans of an unfinished trial ended when the agent exits. */
void orphans_init(void);
/* With `begin`, a trial begins. Without, the orphans that have come since then are ended, and named. */
void serve_orphans(const struct message *request, struct buffer *out);

#endif
