/* Whole commands that take turns on one CPU. */
#ifndef KERNCOST_SLICES_H
#define KERNCOST_SLICES_H

#include "../common/wire.h"

/* Runs the waiting children in turns, in random order, and gives each one's time. One that times out stays stopped. */
void serve_slice(const struct message *request, struct buffer *out);

#endif
