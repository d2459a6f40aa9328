/* Probes of select, poll and epoll on many descriptors, all of which are ready to be read. */
#include <poll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <unistd.h>

#include "probe.h"

static struct pollfd *watched;
static int count;

static void check_ready(int ready, const char *call)
{
	if (ready < 0)
		die_errno(call);
	if (ready != count)
		die("%s found %d of %d descriptors ready", call, ready, count);
}

static void setup_poll(const struct message *parameters)
{
	struct rlimit limit;

	count = (int)message_number(parameters, "descriptors");
	if (!getrlimit(RLIMIT_NOFILE, &limit)) {
		limit.rlim_cur = limit.rlim_max;
		setrlimit(RLIMIT_NOFILE, &limit);
	}
	watched = allocate_zeroed((size_t)count + 1, sizeof(*watched));
	for (int i = 0; i < count; i += 2) {
		int pair[2];

		if (socketpair(AF_UNIX, SOCK_STREAM, 0, pair) || write(pair[0], "k", 1) != 1 ||
		    write(pair[1], "k", 1) != 1)
			die_errno("socketpair");
		watched[i] = (struct pollfd){ .fd = pair[0], .events = POLLIN };
		watched[i + 1] = (struct pollfd){ .fd = pair[1], .events = POLLIN };
	}
}

static void run_poll(uint64_t calls)
{
	while (calls--)
		check_ready(poll(watched, (nfds_t)count, 0), "poll");
}

static fd_set selected;
static int select_limit;

static void setup_select(const struct message *parameters)
{
	setup_poll(parameters);
	FD_ZERO(&selected);
	for (int i = 0; i < count; i++) {
		if (watched[i].fd >= FD_SETSIZE)
			die("select cannot watch descriptors above %d", FD_SETSIZE - 1);
		FD_SET(watched[i].fd, &selected);
		if (watched[i].fd >= select_limit)
			select_limit = watched[i].fd + 1;
	}
}

/* With every descriptor ready, select leaves the set as it was. */
static void run_select(uint64_t calls)
{
	struct timeval no_wait = { 0 };

	while (calls--)
		check_ready(select(select_limit, &selected, NULL, NULL, &no_wait), "select");
}

#ifdef __linux__
#include <sys/epoll.h>

static int epoll_fd;
static struct epoll_event *events;

static void setup_epoll(const struct message *parameters)
{
	struct epoll_event readable = { .events = EPOLLIN };

	setup_poll(parameters);
	events = allocate_zeroed((size_t)count, sizeof(*events));
	if ((epoll_fd = epoll_create1(0)) < 0)
		die_errno("epoll_create1");
	for (int i = 0; i < count; i++)
		if (epoll_ctl(epoll_fd, EPOLL_CTL_ADD, watched[i].fd, &readable))
			die_errno("epoll_ctl");
}

static void run_epoll(uint64_t calls)
{
	while (calls--)
		check_ready(epoll_wait(epoll_fd, events, count, 0), "epoll_wait");
}
#endif

const struct probe poll_probes[] = {
	{ .name = "select", .setup = setup_select, .run = run_select },
	{ .name = "poll", .setup = setup_poll, .run = run_poll },
#ifdef __linux__
	{ .name = "epoll", .setup = setup_epoll, .run = run_epoll },
#endif
	{ 0 },
};
