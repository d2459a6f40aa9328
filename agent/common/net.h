/* Sockets, for the stream probes and the paced client. Addresses are numeric, IPv4 or IPv6. */
#ifndef KERNCOST_NET_H
#define KERNCOST_NET_H

#include "wire.h"

/* These return a socket, and end the program if they fail. */
int net_connect(int type, const char *address, const char *port);
int net_listen(int type, const char *address, const char *port);
/* Adds a port that is free at the address, for TCP and for UDP. */
void serve_port(const struct message *request, struct buffer *out);

#endif
