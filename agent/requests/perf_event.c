/* What the counters of CPUs and those of processes share. */
#include "perf_event.h"

#include <fcntl.h>
#include <sys/resource.h>
#include <unistd.h>

/* Descriptors under the usual limit that are left to the agent's pipes and files. */
#define SPARE_FDS 64

static struct rlimit usual_limit;

void lift_descriptor_limit(void)
{
	getrlimit(RLIMIT_NOFILE, &usual_limit);
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ usual_limit.rlim_max, usual_limit.rlim_max });
}

void restore_descriptor_limit(void)
{
	setrlimit(RLIMIT_NOFILE, &usual_limit);
}

int move_above_usual_limit(int fd)
{
	int moved;

	if ((rlim_t)fd + SPARE_FDS < usual_limit.rlim_cur)
		return fd;
	moved = fcntl(fd, F_DUPFD_CLOEXEC, (int)usual_limit.rlim_cur);
	close(fd);
	return moved;
}

bool sum_counts(const int *fds, size_t count, double *total)
{
	for (size_t i = 0; i < count; i++) {
		struct {
			uint64_t count, enabled, running;
		} reading;

		if (fds[i] < 0)
			continue;
		if (read(fds[i], &reading, sizeof(reading)) != sizeof(reading) || (reading.enabled && !reading.running))
			return false;
		/* Where counters are too few, the kernel lets them take turns. A task that has slept has no time at all. */
		if (reading.running)
			*total += (double)reading.count * (double)reading.enabled / (double)reading.running;
	}
	return true;
}
