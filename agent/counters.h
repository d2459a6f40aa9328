/* Linux's performance counters, over the whole machine. */
#ifndef KERNCOST_COUNTERS_H
#define KERNCOST_COUNTERS_H

#include "wire.h"

/* With start, opens those that this user may. Without, adds each one's count to out, and closes them. */
void serve_count(const struct message *request, struct buffer *out);

#endif
