/* Folders that the agent makes for workloads, and removes when asked or when it ends. */
#ifndef KERNCOST_SCRATCH_H
#define KERNCOST_SCRATCH_H

#include "../common/wire.h"

/* Has the folders removed when the agent exits. Call it before children_init, so that the children go first. */
void scratch_init(void);
/*
 * Removes the folder at path. With make, it is then there anew, empty, and belongs to user if one is given.
 * The bare name "kerncost-" stands for all the folders there that a killed kerncost has left.
 */
void serve_scratch(const struct message *request, struct buffer *out);

#endif
