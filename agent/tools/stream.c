/*
 * Measures the rate of a TCP or UDP stream without reading a clock for each packet: a signal ends the sending.
 * The receiver, "sink", counts the bytes, and gives its count over TCP once the sender has closed its half.
 */
#include <errno.h>
#include <inttypes.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "../common/net.h"
#include "../modes.h"

#define LARGEST_SEND (1u << 20)

static atomic_uint_fast64_t datagram_bytes;
static volatile sig_atomic_t time_is_up;
static char stream_data[LARGEST_SEND], datagram[65536];

static void *count_datagrams(void *socket)
{
	for (ssize_t got; (got = recv(*(int *)socket, datagram, sizeof(datagram), 0)) >= 0;)
		atomic_fetch_add_explicit(&datagram_bytes, (uint64_t)got, memory_order_relaxed);
	die_errno("recv");
}

/* The arguments are the address and the port. */
int sink_main(char **arguments)
{
	static int datagrams;
	pthread_t thread;

	datagrams = net_listen(SOCK_DGRAM, arguments[0], arguments[1]);
	int listener = net_listen(SOCK_STREAM, arguments[0], arguments[1]);

	if (pthread_create(&thread, NULL, count_datagrams, &datagrams))
		die("cannot start a thread");
	for (int sender; (sender = accept(listener, NULL, NULL)) >= 0; close(sender)) {
		uint64_t bytes = 0;

		atomic_store(&datagram_bytes, 0);
		if (write(sender, "\n", 1) != 1)
			continue;
		for (ssize_t got; (got = read(sender, stream_data, sizeof(stream_data))) > 0;)
			bytes += (uint64_t)got;
		dprintf(sender, "%" PRIu64 "\n", bytes + (uint64_t)atomic_load(&datagram_bytes));
	}
	die_errno("accept");
}

static void on_alarm(int number)
{
	time_is_up = number;
}

/* Returns the number of bytes sent. */
static uint64_t send_until_alarm(int fd, size_t size)
{
	uint64_t sent = 0;

	while (!time_is_up) {
		ssize_t wrote = send(fd, stream_data, size, 0);

		/* The BSDs do not make a sender of datagrams wait for a full queue. */
		if (wrote < 0 && errno != EINTR && errno != ENOBUFS)
			die_errno("send");
		sent += wrote > 0 ? (uint64_t)wrote : 0;
	}
	return sent;
}

/* The arguments are tcp or udp, the address, the port, the seconds, and the bytes of one send. */
int stream_main(char **arguments)
{
	struct sigaction action = { .sa_handler = on_alarm };
	struct buffer reply = { 0 };
	uint64_t size = parse_number(arguments[4]);
	int control = net_connect(SOCK_STREAM, arguments[1], arguments[2]);
	int data = strcmp(arguments[0], "udp") ? control : net_connect(SOCK_DGRAM, arguments[1], arguments[2]);
	char ready, *count;

	if (size < 1 || size > LARGEST_SEND || parse_number(arguments[3]) < 1)
		die("a stream lasts a second or more, in sends of 1 byte to 1 MiB");
	if (read(control, &ready, 1) != 1)
		die("the receiver has hung up");
	sigemptyset(&action.sa_mask);
	sigaction(SIGALRM, &action, NULL);
	alarm((unsigned)parse_number(arguments[3]));
	uint64_t start = now_ns(), sent = send_until_alarm(data, (size_t)size);

	shutdown(control, SHUT_WR);
	while (!(count = buffer_take_line(&reply)))
		if (!buffer_fill(&reply, control))
			die("the receiver has hung up");
	double seconds = (double)(now_ns() - start) / 1e9, received = (double)parse_number(count);

	if (received == 0)
		die("nothing has arrived");
	printf("received %.0f bit/s, sent %.0f bit/s\n", 8 * received / seconds, 8 * (double)sent / seconds);
	fflush(stdout);
	_exit(0);
}
