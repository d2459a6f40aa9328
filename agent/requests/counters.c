/* Counts cycles, misses and system calls on all CPUs with perf_event_open. Other systems give no counts. */
#include "counters.h"

#ifdef __linux__
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "perf_event.h"

static struct counter {
	const char *name;
	uint32_t type;
	uint64_t config;
	int *fds;
} counters[] = {
	{ "cycles", HARDWARE, 0, NULL },        { "instructions", HARDWARE, 1, NULL }, { "cache_misses", HARDWARE, 3, NULL },
	{ "branch_misses", HARDWARE, 5, NULL }, { "system_calls", TRACEPOINT, 0, NULL },
};

static void close_counter(struct counter *counter, int cpus)
{
	for (int cpu = 0; cpu < cpus; cpu++)
		if (counter->fds[cpu] >= 0)
			close(counter->fds[cpu]);
	free(counter->fds);
	counter->fds = NULL;
}

/* Opens a counter on every CPU. One that misses an online CPU would give too low a total, so it is not kept. */
static void open_counter(struct counter *counter, uint64_t config, int cpus)
{
	struct event_attributes event = { counter->type, sizeof(event), config, 0, 0, WITH_TIMES, 0, { 0 } };

	counter->fds = allocate_zeroed((size_t)cpus, sizeof(int));
	for (int cpu = 0; cpu < cpus; cpu++) {
		int fd = (int)syscall(SYS_perf_event_open, &event, -1, cpu, -1, CLOSE_ON_EXEC);
		bool is_offline = fd < 0 && errno == ENODEV;

		counter->fds[cpu] = fd < 0 ? -1 : move_above_usual_limit(fd);
		if (counter->fds[cpu] < 0 && !is_offline) {
			close_counter(counter, cpu);
			return;
		}
	}
}

/* Adds the counter's total over all CPUs to out, if it is complete. */
static void put_count_and_close(struct counter *counter, int cpus, struct buffer *out)
{
	double total = 0;

	/* A hypervisor may offer a counter that never counts. */
	if (sum_counts(counter->fds, (size_t)cpus, &total) && total > 0)
		put_number(out, counter->name, (int64_t)total);
	close_counter(counter, cpus);
}

static void open_all_counters(const struct message *request, int cpus)
{
	lift_descriptor_limit();
	for (struct counter *counter = counters; counter < counters + COUNT(counters); counter++) {
		if (counter->type == HARDWARE)
			open_counter(counter, counter->config, cpus);
		else if (message_text(request, "tracepoint"))
			open_counter(counter, message_number(request, "tracepoint"), cpus);
	}
	restore_descriptor_limit();
}

void serve_count(const struct message *request, struct buffer *out)
{
	int cpus = (int)sysconf(_SC_NPROCESSORS_CONF);

	for (struct counter *counter = counters; counter < counters + COUNT(counters); counter++)
		if (counter->fds)
			put_count_and_close(counter, cpus, out);
	if (message_text(request, "start"))
		open_all_counters(request, cpus);
}

#else

void serve_count(const struct message *request, struct buffer *out)
{
	(void)request;
	(void)out;
}

#endif
