/* Applies and reads back per-process settings: speculation controls, CPUs, NUMA nodes and variables. */
#include "process_settings.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Adds that the kernel has refused a setting, with errno's text. */
static void put_refusal(struct buffer *out, const char *setting)
{
	char text[200];

	snprintf(text, sizeof(text), "%s=%s", setting, strerror(errno));
	put_text(out, "refused", text);
}

#define MASK_BITS 8192
#define WORD_BITS (8 * sizeof(unsigned long))

/* A set of CPUs or NUMA nodes, laid out as the kernel's own. */
struct mask {
	unsigned long words[MASK_BITS / WORD_BITS];
};

static struct mask allowed_cpus;
static bool pinned;

static void mask_set(struct mask *mask, uint64_t bit)
{
	if (bit < MASK_BITS)
		mask->words[bit / WORD_BITS] |= 1ul << (bit % WORD_BITS);
}

/* Fills the mask with the numbers in the request's fields of this key. Returns false if there is none. */
static bool mask_from_request(struct mask *mask, const struct message *request, const char *key)
{
	char **values = message_all(request, key);
	bool any = values[0] != NULL;

	*mask = (struct mask){ { 0 } };
	for (char **value = values; *value; value++)
		mask_set(mask, parse_number(*value));
	free(values);
	return any;
}

static void put_mask(struct buffer *out, const char *key, const struct mask *mask)
{
	for (size_t bit = 0; bit < MASK_BITS; bit++)
		if (mask->words[bit / WORD_BITS] >> (bit % WORD_BITS) & 1)
			put_number(out, key, (int64_t)bit);
}

#ifdef __linux__
#include <sys/prctl.h>
#include <sys/syscall.h>

/* Kernel ABI numbers, spelt out so that old headers will do. */
enum { GET_SPECULATION = 52, SET_SPECULATION = 53 };
enum { SPECULATION_ENABLE = 2, SPECULATION_DISABLE = 4 };
enum { POLICY_BIND = 2 };

static const struct {
	const char *name;
	unsigned long which;
} speculation_controls[] = { { "ssbd", 0 }, { "indirect_branch", 1 } };

static bool set_cpus(const struct mask *cpus)
{
	return syscall(SYS_sched_setaffinity, 0, sizeof(*cpus), cpus) == 0;
}

static bool get_cpus(struct mask *cpus)
{
	*cpus = (struct mask){ { 0 } };
	return syscall(SYS_sched_getaffinity, 0, sizeof(*cpus), cpus) > 0;
}

static void apply_kernel_settings(const struct message *request, struct buffer *out)
{
	struct mask mask;

	for (size_t i = 0; i < COUNT(speculation_controls); i++) {
		const char *mitigation = message_text(request, speculation_controls[i].name);

		if (!mitigation)
			continue;
		/* The mitigation is on when speculation is disabled. */
		unsigned long control = strcmp(mitigation, "on") ? SPECULATION_ENABLE : SPECULATION_DISABLE;

		if (prctl(SET_SPECULATION, speculation_controls[i].which, control, 0ul, 0ul))
			put_refusal(out, speculation_controls[i].name);
	}
	if (mask_from_request(&mask, request, "cpus") && !set_cpus(&mask))
		put_refusal(out, "cpus");
	if (mask_from_request(&mask, request, "numa_nodes") &&
	    syscall(SYS_set_mempolicy, POLICY_BIND, &mask, (unsigned long)MASK_BITS))
		put_refusal(out, "numa_nodes");
}

static void describe_kernel_settings(struct buffer *out)
{
	struct mask mask;
	int policy = 0;

	for (size_t i = 0; i < COUNT(speculation_controls); i++) {
		int state = prctl(GET_SPECULATION, speculation_controls[i].which, 0ul, 0ul, 0ul);

		if (state >= 0)
			put_number(out, speculation_controls[i].name, state);
	}
	if (get_cpus(&mask))
		put_mask(out, "cpus", &mask);
	mask = (struct mask){ { 0 } };
	if (!syscall(SYS_get_mempolicy, &policy, &mask, (unsigned long)MASK_BITS, NULL, 0ul) &&
	    policy == POLICY_BIND)
		put_mask(out, "numa_nodes", &mask);
}

/* sched_getaffinity leaves out CPUs that are offline, which must not stay out once SMT is turned on. */
void process_init(void)
{
	FILE *status = fopen("/proc/self/status", "r");
	char line[4096];

	get_cpus(&allowed_cpus);
	while (status && fgets(line, sizeof(line), status)) {
		if (strncmp(line, "Cpus_allowed_list:", strlen("Cpus_allowed_list:")))
			continue;
		for (char *at = strchr(line, ':'); *at == ':' || *at == ',';) {
			unsigned long first = strtoul(at + 1, &at, 10);
			unsigned long last = *at == '-' ? strtoul(at + 1, &at, 10) : first;

			for (unsigned long cpu = first; cpu <= last && cpu < MASK_BITS; cpu++)
				mask_set(&allowed_cpus, cpu);
		}
	}
	if (status)
		fclose(status);
}

#else

#if defined(__FreeBSD__)
#include <sys/param.h>
#include <sys/cpuset.h>

typedef cpuset_t native_cpus;
#define SET_NATIVE_CPUS(cpus) cpuset_setaffinity(CPU_LEVEL_WHICH, CPU_WHICH_PID, -1, sizeof(native_cpus), cpus)
#define GET_NATIVE_CPUS(cpus) cpuset_getaffinity(CPU_LEVEL_WHICH, CPU_WHICH_PID, -1, sizeof(native_cpus), cpus)
#elif defined(__DragonFly__)
#include <sys/lwp.h>

/* Unlike usched_set(), these need no privilege for the caller's own threads. */
typedef cpumask_t native_cpus;
#define SET_NATIVE_CPUS(cpus) lwp_setaffinity(0, -1, cpus)
#define GET_NATIVE_CPUS(cpus) lwp_getaffinity(0, -1, cpus)
#else
typedef unsigned long native_cpus;
#define SET_NATIVE_CPUS(cpus) (errno = ENOSYS, -1)
#define GET_NATIVE_CPUS(cpus) (errno = ENOSYS, -1)
#endif

/* The systems' own sets are arrays of words too, only shorter. */
_Static_assert(sizeof(native_cpus) <= sizeof(struct mask), "a mask holds the system's set of CPUs");

static bool set_cpus(const struct mask *cpus)
{
	native_cpus native;

	memcpy(&native, cpus, sizeof(native));
	return SET_NATIVE_CPUS(&native) == 0;
}

static bool get_cpus(struct mask *cpus)
{
	native_cpus native;

	*cpus = (struct mask){ { 0 } };
	if (GET_NATIVE_CPUS(&native))
		return false;
	memcpy(cpus, &native, sizeof(native));
	return true;
}

static void apply_kernel_settings(const struct message *request, struct buffer *out)
{
	static const char *const only_on_linux[] = { "ssbd", "indirect_branch", "numa_nodes" };
	struct mask mask;

	for (size_t i = 0; i < COUNT(only_on_linux); i++) {
		errno = ENOSYS;
		if (message_text(request, only_on_linux[i]))
			put_refusal(out, only_on_linux[i]);
	}
	if (mask_from_request(&mask, request, "cpus") && !set_cpus(&mask))
		put_refusal(out, "cpus");
}

static void describe_kernel_settings(struct buffer *out)
{
	struct mask mask;

	if (get_cpus(&mask))
		put_mask(out, "cpus", &mask);
}

void process_init(void)
{
	get_cpus(&allowed_cpus);
}

#endif

void process_pin(uint64_t cpu)
{
	struct mask one = { { 0 } };

	mask_set(&one, cpu);
	pinned = set_cpus(&one);
}

void process_unpin(void)
{
	if (pinned && !set_cpus(&allowed_cpus))
		die_errno("unpinning");
	pinned = false;
}

/* Returns the "NAME" of "NAME=value" or of "NAME", for the caller to free. */
static char *variable_name(const char *assignment)
{
	size_t length = strcspn(assignment, "=");

	return memcpy(allocate_zeroed(length + 1, 1), assignment, length);
}

void process_apply(const struct message *request, struct buffer *out)
{
	char **assignments = message_all(request, "env");

	apply_kernel_settings(request, out);
	for (char **assignment = assignments; *assignment; assignment++) {
		char *name = variable_name(*assignment);
		const char *equals = strchr(*assignment, '=');

		if (equals && setenv(name, equals + 1, 1))
			put_refusal(out, "env");
		free(name);
	}
	free(assignments);
}

void process_describe(const struct message *request, struct buffer *out)
{
	char **assignments = message_all(request, "env");

	put_number(out, "pid", getpid());
	describe_kernel_settings(out);
	for (char **assignment = assignments; *assignment; assignment++) {
		char *name = variable_name(*assignment);
		const char *value = getenv(name);

		if (value) {
			put_text(out, "env_name", name);
			put_text(out, "env_value", value);
		}
		free(name);
	}
	free(assignments);
}
