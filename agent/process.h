/* Settings of the calling process: applying them, and reading them back from the kernel. */
#ifndef KERNCOST_PROCESS_H
#define KERNCOST_PROCESS_H

#include "wire.h"

/* Applies what the request names. Each refusal is added to out; the read-back is the judge. */
void process_apply(const struct message *request, struct buffer *out);
/* Adds the real state, and the value of each variable that the request's env fields name. */
void process_describe(const struct message *request, struct buffer *out);
/* Notes the CPUs that the caller may use. */
void process_init(void);
/* Moves the caller to one CPU, and back to those. */
void process_pin(uint64_t cpu);
void process_unpin(void);

#endif
