/* The whole of an output that is too long for memory, in a file without a name. */
#ifndef KERNCOST_SPOOL_H
#define KERNCOST_SPOOL_H

#include "wire.h"

struct spool;

/* NULL if the folder takes no file. */
struct spool *spool_open(const char *folder);
void spool_append(struct spool *spool, const char *data, size_t length);
/* Frees the spool. If nothing was lost, its size is added to out, and `serve_output` reads it until the next. */
void spool_publish(struct spool *spool, struct buffer *out);
/* Gives `length` bytes from `offset`. Without these, it discards the output. */
void serve_output(const struct message *request, struct buffer *out);

#endif
