/* Whole commands that take turns on one CPU. */
#ifndef KERNCOST_SLICES_H
#define KERNCOST_SLICES_H

#include "wire.h"

/* Gives each child's time. A child that has run out of it stays stopped. */
void serve_slice(const struct message *request, struct buffer *out);

#endif
