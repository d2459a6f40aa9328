/* What a new child does between fork and exec. */
#ifndef KERNCOST_LAUNCH_H
#define KERNCOST_LAUNCH_H

#include "../common/wire.h"

/* Applies the request's settings, reports them, waits for "go", and then runs the command or the probe. */
_Noreturn void launch_child(const struct message *request, int control_fd, int output_fd);

#endif
