/* Counts the events of given processes and their descendants with perf_event_open. Other systems give no counts. */
#include "process_counters.h"

#ifdef __linux__
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "perf_event.h"

static struct counter {
	int *fds;
	size_t fd_count;
} *counters;
static size_t counter_count;

static void close_counter(struct counter *counter)
{
	while (counter->fd_count)
		close(counter->fds[--counter->fd_count]);
	free(counter->fds);
}

/* Opens an event on every task. One that misses a living task would give too low a total, so it is not kept. */
static bool add_counter(struct event_attributes *event, char **tasks)
{
	struct counter counter = { 0 };

	for (size_t i = 0; tasks[i]; i++) {
		int fd = (int)syscall(SYS_perf_event_open, event, (pid_t)parse_number(tasks[i]), -1, -1, CLOSE_ON_EXEC);

		if (fd < 0 && errno == ESRCH)
			continue;
		if (fd >= 0 && (fd = move_above_usual_limit(fd)) >= 0) {
			counter.fds = resize(counter.fds, (counter.fd_count + 1) * sizeof(int));
			counter.fds[counter.fd_count++] = fd;
			continue;
		}
		close_counter(&counter);
		return false;
	}
	counters = resize(counters, (counter_count + 1) * sizeof(*counters));
	counters[counter_count++] = counter;
	return true;
}

void serve_attach(const struct message *request, struct buffer *out)
{
	char **tasks = message_all(request, "task");
	char **types = message_all(request, "type"), **configs = message_all(request, "config");
	struct event_attributes event = { .size = sizeof(event), .read_format = WITH_TIMES, .flags = INHERIT };

	if (message_text(request, "user_only"))
		event.flags |= EXCLUDE_KERNEL | EXCLUDE_HYPERVISOR;
	lift_descriptor_limit();
	for (size_t i = 0; types[i] && configs[i]; i++) {
		event.type = (uint32_t)parse_number(types[i]);
		event.config = parse_number(configs[i]);
		put_number(out, "counter", add_counter(&event, tasks) ? (int64_t)counter_count - 1 : -1);
	}
	restore_descriptor_limit();
	free(tasks);
	free(types);
	free(configs);
}

void serve_attached(const struct message *request, struct buffer *out)
{
	for (size_t i = 0; i < counter_count; i++) {
		double total = 0;

		put_number(out, "count", sum_counts(counters[i].fds, counters[i].fd_count, &total) ? (int64_t)total : -1);
	}
	if (!message_text(request, "close"))
		return;
	while (counter_count)
		close_counter(&counters[--counter_count]);
}

#else

void serve_attach(const struct message *request, struct buffer *out)
{
	(void)request;
	(void)out;
}

void serve_attached(const struct message *request, struct buffer *out)
{
	(void)request;
	(void)out;
}

#endif
