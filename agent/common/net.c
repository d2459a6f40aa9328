/* Opens TCP and UDP sockets at numeric addresses, and finds free ports. */
#include "net.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* Fills in an address and returns its length. A static program cannot rely on getaddrinfo. */
static socklen_t parse_address(union socket_address *name, const char *address, uint16_t port)
{
	memset(name, 0, sizeof(*name));
	if (inet_pton(AF_INET, address, &name->v4.sin_addr) == 1) {
		name->v4.sin_family = AF_INET;
		name->v4.sin_port = htons(port);
		return sizeof(name->v4);
	}
	if (inet_pton(AF_INET6, address, &name->v6.sin6_addr) != 1)
		die("%s is no numeric address", address);
	name->v6.sin6_family = AF_INET6;
	name->v6.sin6_port = htons(port);
	return sizeof(name->v6);
}

/* Returns a socket that is bound to the address, or -1 with errno set. */
static int open_bound_socket(int type, const char *address, uint16_t port)
{
	union socket_address name;
	socklen_t length = parse_address(&name, address, port);
	int fd = socket(name.any.sa_family, type, 0);

	if (fd < 0 || bind(fd, &name.any, length) == 0)
		return fd;
	int saved_errno = errno;

	close(fd);
	errno = saved_errno;
	return -1;
}

int net_connect(int type, const char *address, const char *port)
{
	union socket_address name;
	socklen_t length = parse_address(&name, address, (uint16_t)parse_number(port));
	int fd = socket(name.any.sa_family, type, 0);

	if (fd < 0 || connect(fd, &name.any, length))
		die_errno("cannot connect");
	return fd;
}

int net_listen(int type, const char *address, const char *port)
{
	int fd = open_bound_socket(type, address, (uint16_t)parse_number(port));

	if (fd < 0 || (type == SOCK_STREAM && listen(fd, 16)))
		die_errno("cannot listen");
	return fd;
}

void serve_port(const struct message *request, struct buffer *out)
{
	const char *address = message_required(request, "address");

	for (int tries = 0; tries < 100; tries++) {
		union socket_address name;
		socklen_t length = sizeof(name);
		int stream = open_bound_socket(SOCK_STREAM, address, 0);

		if (stream < 0 || getsockname(stream, &name.any, &length))
			break;
		uint16_t port = ntohs(name.any.sa_family == AF_INET ? name.v4.sin_port : name.v6.sin6_port);
		int datagrams = open_bound_socket(SOCK_DGRAM, address, port);

		close(stream);
		if (datagrams >= 0) {
			close(datagrams);
			put_number(out, "port", port);
			return;
		}
	}
	put_text(out, "error", strerror(errno));
}
