/* Fatal errors, memory that is never NULL, the clock, and resource usage. */
#include "util.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

const char *program_path;

void die(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	vfprintf(stderr, format, arguments);
	va_end(arguments);
	fputc('\n', stderr);
	exit(1);
}

void die_errno(const char *what)
{
	die("%s: %s", what, strerror(errno));
}

void *resize(void *memory, size_t size)
{
	memory = realloc(memory, size);
	if (!memory)
		die_errno("realloc");
	return memory;
}

void *allocate_zeroed(size_t count, size_t size)
{
	void *memory = calloc(count, size);

	if (!memory)
		die_errno("calloc");
	return memory;
}

uint64_t parse_number(const char *text)
{
	char *end;
	unsigned long long number;

	errno = 0;
	number = strtoull(text, &end, 10);
	if (errno || *text < '0' || *text > '9' || *end)
		die("not a whole number: %s", text);
	return number;
}

uint64_t now_ns(void)
{
	struct timespec now;

	if (clock_gettime(CLOCK_MONOTONIC, &now))
		die_errno("clock_gettime");
	return (uint64_t)now.tv_sec * 1000000000u + (uint64_t)now.tv_nsec;
}

static uint64_t timeval_ns(struct timeval time)
{
	return (uint64_t)time.tv_sec * 1000000000u + (uint64_t)time.tv_usec * 1000u;
}

void add_rusage(struct usage *total, const struct rusage *more)
{
	total->user_ns += timeval_ns(more->ru_utime);
	total->sys_ns += timeval_ns(more->ru_stime);
	total->minor_faults += (uint64_t)more->ru_minflt;
	total->major_faults += (uint64_t)more->ru_majflt;
}

void add_usage_of(struct usage *total, int who)
{
	struct rusage usage;

	if (getrusage(who, &usage))
		die_errno("getrusage");
	add_rusage(total, &usage);
}
