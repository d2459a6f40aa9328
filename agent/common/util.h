/* Small helpers that the agent and the probes share. */
#ifndef KERNCOST_UTIL_H
#define KERNCOST_UTIL_H

#include <stddef.h>
#include <stdint.h>
#include <sys/resource.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define NS_PER_MS UINT64_C(1000000)

/* CPU time and page faults. */
struct usage {
	uint64_t user_ns, sys_ns, minor_faults, major_faults;
};

/* The path of this program, for starting it again. */
extern const char *program_path;

/* Prints a message to standard error, and exits with 1. The functions below do that if they fail. */
_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void die_errno(const char *what);
/* As realloc and calloc. */
void *resize(void *memory, size_t size);
void *allocate_zeroed(size_t count, size_t size);
uint64_t parse_number(const char *text);
/* Reads the monotonic clock. */
uint64_t now_ns(void);
void add_rusage(struct usage *total, const struct rusage *more);
/* Adds what getrusage() gives for `who`, such as RUSAGE_SELF. */
void add_usage_of(struct usage *total, int who);

#endif
