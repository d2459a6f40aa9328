/* The requests "write" and "lock". Each adds an error field to out if it fails. */
#ifndef KERNCOST_WRITE_AND_LOCK_H
#define KERNCOST_WRITE_AND_LOCK_H

#include "../common/wire.h"

/* Writes content into the existing file at path. With a mode, it replaces or creates the file, durably. */
void serve_write(const struct message *request, struct buffer *out);
/* Holds the lock at path until the agent ends, however that happens. */
void serve_lock(const struct message *request, struct buffer *out);

#endif
