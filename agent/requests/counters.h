/* Linux's performance counters, over the whole machine. */
#ifndef KERNCOST_COUNTERS_H
#define KERNCOST_COUNTERS_H

#include "../common/wire.h"

/* With `start`, opens the counters that this user may open. Without, adds their counts to out, and closes them. */
void serve_count(const struct message *request, struct buffer *out);

#endif
