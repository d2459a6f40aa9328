/* Settings of the calling process: applying them, and reading them back from the kernel. */
#ifndef KERNCOST_PROCESS_SETTINGS_H
#define KERNCOST_PROCESS_SETTINGS_H

#include "wire.h"

/* Applies the settings that the request names, and adds each refusal to out. Only the read-back proves success. */
void process_apply(const struct message *request, struct buffer *out);
/* Adds the real state, and the value of each variable that the request's env fields name. */
void process_describe(const struct message *request, struct buffer *out);
/* Notes the CPUs that the caller may use. */
void process_init(void);
/* Moves the caller to one CPU, and back to all those that it may use. */
void process_pin(uint64_t cpu);
void process_unpin(void);

#endif
