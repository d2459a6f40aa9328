#ifndef KERNCOST_PROCESS_COUNTERS_H
#define KERNCOST_PROCESS_COUNTERS_H

#include "../common/wire.h"

/* Opens a counter for each `type` and `config`, on each `task` and all that it starts. Gives their numbers, or -1. */
void serve_attach(const struct message *request, struct buffer *out);
/* Gives the `count` of every attached counter, or -1 if it has not run. With `close`, that is their end. */
void serve_attached(const struct message *request, struct buffer *out);

#endif
