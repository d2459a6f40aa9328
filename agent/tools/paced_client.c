/*
 * Sends requests at a fixed rate to an HTTP or Redis server, and prints the 99th percentile of their latency. A request
 * that is late because the one before it is still open counts from when it was due, so that a stall is not left out.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <time.h>
#include <unistd.h>

#include "../common/net.h"
#include "../modes.h"

#define CLIENTS 16
#define NS_PER_S UINT64_C(1000000000)

static const char *address, *port, *path_or_command;
static bool is_http;
static uint64_t rate, request_count, first_due_ns, *latencies;

static void send_line(int fd, const char *first, const char *second, const char *third)
{
	if (dprintf(fd, "%s%s%s\r\n", first, second, third) < 0)
		die_errno("a request failed");
}

static void fetch_page(void)
{
	int fd = net_connect(SOCK_STREAM, address, port);
	struct buffer reply = { 0 };

	send_line(fd, "GET ", path_or_command, " HTTP/1.0\r\nHost: localhost\r\n");
	while (buffer_fill(&reply, fd))
		;
	if (reply.length < 12 || memcmp(reply.data, "HTTP/1.", 7) || reply.data[9] != '2')
		die("a request failed: %.*s", reply.length < 12 ? 8 : 12, reply.length < 12 ? "no reply" : reply.data);
	buffer_free(&reply);
	close(fd);
}

static char *next_line(int fd, struct buffer *pending)
{
	char *line;

	while (!(line = buffer_take_line(pending)))
		if (!buffer_fill(pending, fd))
			die("a request failed: the server has hung up");
	return line;
}

/* Sends a command whose reply is one line, or one string of one line, and waits for that reply. */
static void ask_redis(int fd, const char *verb, const char *rest)
{
	struct buffer pending = { 0 };

	send_line(fd, verb, rest, "");
	char *line = next_line(fd, &pending);

	if (line[0] == '-' || line[0] == '*')
		die("a request failed: %s", line);
	if (line[0] == '$' && line[1] != '-')
		free(next_line(fd, &pending));
	free(line);
	buffer_free(&pending);
}

/* The thread that makes every CLIENTS-th request, starting with this number. */
static void *run_client(void *number)
{
	int redis = is_http ? -1 : net_connect(SOCK_STREAM, address, port);

	if (!is_http && getenv("SECRET"))
		ask_redis(redis, "AUTH ", getenv("SECRET"));
	for (uint64_t request = (uintptr_t)number; request < request_count; request += CLIENTS) {
		uint64_t start = first_due_ns + request * NS_PER_S / rate, now = now_ns();

		/* The time that this client itself oversleeps is not the server's. */
		if (now < start) {
			const struct timespec pause = { (time_t)((start - now) / NS_PER_S), (long)((start - now) % NS_PER_S) };

			nanosleep(&pause, NULL);
			start = now_ns();
		}
		if (is_http)
			fetch_page();
		else
			ask_redis(redis, path_or_command, "");
		latencies[request] = now_ns() - start;
	}
	return NULL;
}

static int compare_latencies(const void *a, const void *b)
{
	return (*(const uint64_t *)a > *(const uint64_t *)b) - (*(const uint64_t *)a < *(const uint64_t *)b);
}

/* The arguments are http or redis, the address, the port, requests a second, seconds, and a path or a command. */
int paced_main(char **arguments)
{
	pthread_t threads[CLIENTS];

	is_http = !strcmp(arguments[0], "http");
	address = arguments[1];
	port = arguments[2];
	rate = parse_number(arguments[3]);
	request_count = rate * parse_number(arguments[4]);
	path_or_command = arguments[5];
	if (request_count < 100 || request_count > 100000000)
		die("a 99th percentile is taken from 100 to 100 million requests");
	latencies = allocate_zeroed((size_t)request_count, sizeof(*latencies));
	first_due_ns = now_ns() + NS_PER_S / 10;
	for (uintptr_t i = 0; i < CLIENTS; i++)
		if (pthread_create(&threads[i], NULL, run_client, (void *)i))
			die("cannot start a thread");
	for (size_t i = 0; i < CLIENTS; i++)
		pthread_join(threads[i], NULL);
	qsort(latencies, (size_t)request_count, sizeof(*latencies), compare_latencies);
	printf("p99 at a fixed rate: %.6f ms\n", (double)latencies[(99 * request_count + 99) / 100 - 1] / 1e6);
	return 0;
}
