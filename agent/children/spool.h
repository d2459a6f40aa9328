/* A spool: a file without a name that holds the whole of an output which is too long for memory. */
#ifndef KERNCOST_SPOOL_H
#define KERNCOST_SPOOL_H

#include "../common/wire.h"

struct spool;

/* Returns a new spool in the folder, or NULL if no file can be made there. */
struct spool *spool_open(const char *folder);
/* Adds data. If the disk has no room for it, the spool counts as incomplete. A NULL spool is ignored. */
void spool_append(struct spool *spool, const char *data, size_t length);
/* Frees the spool. If nothing was lost, its size is added to out, and `serve_output` reads it until the next. */
void spool_publish(struct spool *spool, struct buffer *out);
/* Gives `length` bytes from `offset`. Without these, it discards the output. */
void serve_output(const struct message *request, struct buffer *out);

#endif
