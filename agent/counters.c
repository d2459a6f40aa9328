#include "counters.h"

#ifdef __linux__
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <unistd.h>

/* The start of struct perf_event_attr, whose header a static or cross build may lack. */
struct attributes {
	uint32_t type, size;
	uint64_t config, unused[2], read_format, flags, rest[2];
};

enum { HARDWARE = 0, TRACEPOINT = 2, WITH_TIMES = 3, CLOSE_ON_EXEC = 8 };

/* Descriptors under the limit that are left to the agent's pipes and files. */
#define SPARE_FDS 64

static struct counter {
	const char *name;
	uint32_t type;
	uint64_t config;
	int *fds;
} counters[] = {
	{ "cycles", HARDWARE, 0, NULL },        { "instructions", HARDWARE, 1, NULL }, { "cache_misses", HARDWARE, 3, NULL },
	{ "branch_misses", HARDWARE, 5, NULL }, { "system_calls", TRACEPOINT, 0, NULL },
};

static void discard(struct counter *counter, int cpus)
{
	for (int cpu = 0; cpu < cpus; cpu++)
		if (counter->fds[cpu] >= 0)
			close(counter->fds[cpu]);
	free(counter->fds);
	counter->fds = NULL;
}

/* Moves a descriptor above the agent's usual limit, so that it takes none that the agent needs. -1 if there is no room. */
static int set_aside(int fd, rlim_t usual_limit)
{
	int moved;

	if ((rlim_t)fd + SPARE_FDS < usual_limit)
		return fd;
	moved = fcntl(fd, F_DUPFD_CLOEXEC, (int)usual_limit);
	close(fd);
	return moved;
}

/* A counter that misses an online CPU would give too low a total, so it is not kept. */
static void start(struct counter *counter, uint64_t config, int cpus, rlim_t usual_limit)
{
	struct attributes attributes = { counter->type, sizeof(attributes), config, { 0 }, WITH_TIMES, 0, { 0 } };

	counter->fds = allocate_zeroed((size_t)cpus, sizeof(int));
	for (int cpu = 0; cpu < cpus; cpu++) {
		int fd = (int)syscall(SYS_perf_event_open, &attributes, -1, cpu, -1, CLOSE_ON_EXEC);
		bool is_offline = fd < 0 && errno == ENODEV;

		counter->fds[cpu] = fd < 0 ? -1 : set_aside(fd, usual_limit);
		if (counter->fds[cpu] < 0 && !is_offline) {
			discard(counter, cpu);
			return;
		}
	}
}

static void finish(struct counter *counter, int cpus, struct buffer *out)
{
	double total = 0;
	bool is_whole = true;

	for (int cpu = 0; cpu < cpus; cpu++) {
		struct {
			uint64_t count, enabled, running;
		} reading;

		if (counter->fds[cpu] < 0)
			continue;
		/* Where counters are too few, the kernel lets them take turns. */
		if (read(counter->fds[cpu], &reading, sizeof(reading)) == sizeof(reading) && reading.running)
			total += (double)reading.count * (double)reading.enabled / (double)reading.running;
		else
			is_whole = false;
	}
	/* A hypervisor may offer a counter that never counts. */
	if (is_whole && total > 0)
		put_number(out, counter->name, (int64_t)total);
	discard(counter, cpus);
}

static void start_all(const struct message *request, int cpus)
{
	struct rlimit usual;

	if (getrlimit(RLIMIT_NOFILE, &usual) < 0)
		return;
	/* Each counter takes a descriptor for each CPU. Workloads must still inherit the usual limit. */
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ usual.rlim_max, usual.rlim_max });
	for (struct counter *counter = counters; counter < counters + COUNT(counters); counter++) {
		if (counter->type == HARDWARE)
			start(counter, counter->config, cpus, usual.rlim_cur);
		else if (message_text(request, "tracepoint"))
			start(counter, message_number(request, "tracepoint"), cpus, usual.rlim_cur);
	}
	setrlimit(RLIMIT_NOFILE, &usual);
}

void serve_count(const struct message *request, struct buffer *out)
{
	int cpus = (int)sysconf(_SC_NPROCESSORS_CONF);

	for (struct counter *counter = counters; counter < counters + COUNT(counters); counter++)
		if (counter->fds)
			finish(counter, cpus, out);
	if (message_text(request, "start"))
		start_all(request, cpus);
}

#else

void serve_count(const struct message *request, struct buffer *out)
{
	(void)request;
	(void)out;
}

#endif
