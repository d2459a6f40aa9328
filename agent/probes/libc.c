/*
 * Probes of the C library's functions. Calls go through volatile pointers: called by name,
 * the compiler would put its own instructions in their place.
 */
#include <math.h>
#include <pthread.h>
#include <string.h>
#include <strings.h>

#include "probe.h"

static void run_ffs(uint64_t calls)
{
	int (*volatile function)(int) = ffs;
	uint64_t sum = 0;

	while (calls--)
		sum += (uint64_t)function(1 << calls % 16);
	probe_sink = sum;
}

#if defined(__linux__) || defined(__FreeBSD__) || defined(__DragonFly__)
#define HAVE_FFSLL
static void run_ffsll(uint64_t calls)
{
	int (*volatile function)(long long) = ffsll;
	uint64_t sum = 0;

	while (calls--)
		sum += (uint64_t)function(1ll << 3 * (calls % 16));
	probe_sink = sum;
}
#endif

static void run_sqrt(uint64_t calls)
{
	double (*volatile function)(double) = sqrt;
	double sum = 0;

	while (calls--)
		sum += function((double)(int)(calls % 1024) + 2.5);
	probe_sink = (uint64_t)sum;
}

static void do_nothing(void)
{
}

static void run_pthread_once(uint64_t calls)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	int (*volatile function)(pthread_once_t *, void (*)(void)) = pthread_once;

	while (calls--)
		if (function(&once, do_nothing))
			die("pthread_once failed");
}

const struct probe libc_probes[] = {
	{ .name = "ffs", .run = run_ffs },
#ifdef HAVE_FFSLL
	{ .name = "ffsll", .run = run_ffsll },
#endif
	{ .name = "sqrt", .run = run_sqrt },
	{ .name = "pthread_once", .run = run_pthread_once },
	{ 0 },
};
