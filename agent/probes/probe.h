/* What a probe is. src/kerncost/workloads/probes.toml describes each one and its parameters. */
#ifndef KERNCOST_PROBE_H
#define KERNCOST_PROBE_H

#include "../common/wire.h"

struct probe {
	const char *name;
	/* Makes this many calls and nothing else. It must not read a clock or skip an error. */
	void (*run)(uint64_t calls);
	void (*setup)(const struct message *parameters);
	/* Untimed work before run(). Returns how many of the wanted calls, at least 1, are now possible. */
	uint64_t (*prepare)(uint64_t wanted);
	/* For probes whose work is partly done by another process. */
	void (*add_helper_usage)(struct usage *usage);
};

/* Each list ends with an empty entry. */
extern const struct probe syscall_probes[], file_probes[], context_switch_probes[], task_probes[],
	memory_probes[], garbage_collector_probes[], poll_probes[], cpu_probes[], libc_probes[];

/* Results are stored here so that the compiler has to compute them. */
extern volatile uint64_t probe_sink;
/* Counts something that happens on only some calls. */
extern volatile uint64_t probe_events;

static inline uint64_t smaller(uint64_t a, uint64_t b)
{
	return a < b ? a : b;
}

/* Marsaglia's xorshift: the same sequence in every process, so that all configs do the same work. */
#define RANDOM_SEED UINT64_C(0x9E3779B97F4A7C15)

static inline uint64_t next_random(uint64_t state)
{
	state ^= state << 13;
	state ^= state >> 7;
	return state ^ state << 17;
}

#endif
