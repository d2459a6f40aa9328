/* Probes of calls that do next to nothing, so that entering the kernel is most of their cost. */
#include <time.h>
#include <unistd.h>

#include "probe.h"

static void run_getppid(uint64_t calls)
{
	while (calls--)
		getppid();
}

static void run_getrusage(uint64_t calls)
{
	struct rusage usage;

	while (calls--)
		if (getrusage(RUSAGE_SELF, &usage))
			die_errno("getrusage");
}

/* Here the clock read is the work, not the measurement. */
static void run_clock_gettime(uint64_t calls)
{
	struct timespec now;

	while (calls--)
		if (clock_gettime(CLOCK_MONOTONIC, &now))
			die_errno("clock_gettime");
}

const struct probe syscall_probes[] = {
	{ .name = "getppid", .run = run_getppid },
	{ .name = "getrusage", .run = run_getrusage },
	{ .name = "clock_gettime", .run = run_clock_gettime },
	{ 0 },
};
