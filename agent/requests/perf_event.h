/* What the agent needs of Linux's perf_event_open, whose header a static or cross build may lack. */
#ifndef KERNCOST_PERF_EVENT_H
#define KERNCOST_PERF_EVENT_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The start of struct perf_event_attr. */
struct event_attributes {
	uint32_t type, size;
	uint64_t config, sample_period, sample_type, read_format, flags, rest[2];
};

enum { HARDWARE = 0, SOFTWARE = 1, TRACEPOINT = 2 };
enum { CLOSE_ON_EXEC = 8 };
/* A read_format, and some flags. */
enum { WITH_TIMES = 3 };
enum { INHERIT = 1 << 1, EXCLUDE_KERNEL = 1 << 5, EXCLUDE_HYPERVISOR = 1 << 6 };

/* A counter takes a descriptor for each CPU or task. Workloads must still inherit the usual limit. */
void lift_descriptor_limit(void);
void restore_descriptor_limit(void);
/* Moves a descriptor above the usual limit if it is near it, to leave those below free. -1 if there is no room. */
int move_above_usual_limit(int fd);
/* Adds to total the counts of descriptors that were opened WITH_TIMES. False if one of them has never had its turn. */
bool sum_counts(const int *fds, size_t count, double *total);

#endif
