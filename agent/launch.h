/* The life of a new child between fork and exec. */
#ifndef KERNCOST_LAUNCH_H
#define KERNCOST_LAUNCH_H

#include "wire.h"

_Noreturn void launch(const struct message *request, int control_fd, int output_fd);

#endif
