/* Probes of loops that never enter the kernel. */
#include "probe.h"

#define SLOTS 64

static volatile uint64_t inputs[SLOTS], outputs[SLOTS], relay;

static void setup_store_forward(const struct message *parameters)
{
	uint64_t state = RANDOM_SEED;

	(void)parameters;
	for (size_t i = 0; i < SLOTS; i++)
		inputs[i] = state = next_random(state);
}

/*
 * The first store's address takes two multiplications to know. The CPU normally lets the
 * loads behind it pass, and forwards the relay; with SSBD they wait, and steps stop overlapping.
 */
static void run_store_forward(uint64_t calls)
{
	uint64_t sum = 0;

	while (calls--) {
		uint64_t value = inputs[calls % SLOTS];
		size_t slot = (size_t)(value * value * RANDOM_SEED >> 58);

		outputs[slot] = value;
		relay = value;
		sum = sum * RANDOM_SEED + relay;
	}
	probe_sink = sum;
}

#define STEP(n) \
	static uint64_t step_##n(uint64_t value) \
	{ \
		return value * 3 + n; \
	}
STEP(1)
STEP(2)
STEP(3)
STEP(4)

/* Volatile, so that the compiler cannot turn the calls into direct ones. */
static uint64_t (*const volatile steps[])(uint64_t) = { step_1, step_2, step_3, step_4 };

static void run_indirect_calls(uint64_t calls)
{
	uint64_t value = probe_sink;

	while (calls--)
		value = steps[calls % COUNT(steps)](value);
	probe_sink = value;
}

/* One chain of dependent register operations: no memory, no calls, nothing to mitigate. */
static void run_user_loop(uint64_t calls)
{
	uint64_t state = probe_sink | 1;

	while (calls--)
		state = next_random(state);
	probe_sink = state;
}

const struct probe cpu_probes[] = {
	{ .name = "store_forward", .setup = setup_store_forward, .run = run_store_forward },
	{ .name = "indirect_calls", .run = run_indirect_calls },
	{ .name = "user_loop", .run = run_user_loop },
	{ 0 },
};
