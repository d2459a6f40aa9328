/* What a build or a workload can read besides its plan: files and the environment. */
#ifndef KERNCOST_INPUTS_H
#define KERNCOST_INPUTS_H

#include "../common/wire.h"

/* For each `path` that is a regular file, keyed by its position: "size mtime executable", and with `digest` a hash. */
void serve_files(const struct message *request, struct buffer *out);
/* Gives all of the agent's environment variables. */
void serve_environment(const struct message *request, struct buffer *out);

#endif
