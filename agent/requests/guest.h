/* The agent as the first process of a Linux guest, which needs no shell and no other program. */
#ifndef KERNCOST_GUEST_H
#define KERNCOST_GUEST_H

#include "../common/wire.h"

/* Mounts the kernel's own file systems, and makes the spare serial port standard input and output. */
void guest_prepare(void);
/* Does one step of setting the guest up: load a module, mount, unmount, or change the root. Refused elsewhere. */
void serve_furnish(const struct message *request, struct buffer *out);

#endif
