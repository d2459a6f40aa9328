/* Small helpers that the agent and the probes share. */
#ifndef KERNCOST_UTIL_H
#define KERNCOST_UTIL_H

#include <stddef.h>
#include <stdint.h>
#include <sys/resource.h>

#define COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define NS_PER_MS UINT64_C(1000000)

struct usage {
	uint64_t user_ns, sys_ns, minor_faults, major_faults;
};

/* The path of this program, for starting it again. */
extern const char *program_path;

_Noreturn void die(const char *format, ...) __attribute__((format(printf, 1, 2)));
_Noreturn void die_errno(const char *what);
void *resize(void *memory, size_t size);
void *allocate_zeroed(size_t count, size_t size);
uint64_t parse_number(const char *text);
uint64_t now_ns(void);
void add_rusage(struct usage *total, const struct rusage *more);
void add_usage_of(struct usage *total, int who);

#endif
