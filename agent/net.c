#include "net.h"

#include <arpa/inet.h>
#include <errno.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

union place {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
};

/* Without getaddrinfo, which a static program cannot rely on. */
static socklen_t locate(union place *place, const char *address, uint16_t port)
{
	memset(place, 0, sizeof(*place));
	if (inet_pton(AF_INET, address, &place->v4.sin_addr) == 1) {
		place->v4.sin_family = AF_INET;
		place->v4.sin_port = htons(port);
		return sizeof(place->v4);
	}
	if (inet_pton(AF_INET6, address, &place->v6.sin6_addr) != 1)
		die("%s is no numeric address", address);
	place->v6.sin6_family = AF_INET6;
	place->v6.sin6_port = htons(port);
	return sizeof(place->v6);
}

static int bound(int type, const char *address, uint16_t port)
{
	union place place;
	socklen_t length = locate(&place, address, port);
	int fd = socket(place.any.sa_family, type, 0);

	if (fd < 0 || bind(fd, &place.any, length) == 0)
		return fd;
	int saved_errno = errno;

	close(fd);
	errno = saved_errno;
	return -1;
}

int net_connect(int type, const char *address, const char *port)
{
	union place place;
	socklen_t length = locate(&place, address, (uint16_t)parse_number(port));
	int fd = socket(place.any.sa_family, type, 0);

	if (fd < 0 || connect(fd, &place.any, length))
		die_errno("cannot connect");
	return fd;
}

int net_listen(int type, const char *address, const char *port)
{
	int fd = bound(type, address, (uint16_t)parse_number(port));

	if (fd < 0 || (type == SOCK_STREAM && listen(fd, 16)))
		die_errno("cannot listen");
	return fd;
}

void serve_port(const struct message *request, struct buffer *out)
{
	const char *address = message_required(request, "address");

	for (int tries = 0; tries < 100; tries++) {
		union place place;
		socklen_t length = sizeof(place);
		int stream = bound(SOCK_STREAM, address, 0);

		if (stream < 0 || getsockname(stream, &place.any, &length))
			break;
		uint16_t port = ntohs(place.any.sa_family == AF_INET ? place.v4.sin_port : place.v6.sin6_port);
		int datagrams = bound(SOCK_DGRAM, address, port);

		close(stream);
		if (datagrams >= 0) {
			close(datagrams);
			put_number(out, "port", port);
			return;
		}
	}
	put_text(out, "error", strerror(errno));
}
