/* The mode "probe": sets one probe up, then times it turn by turn as the serving agent asks. */
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "../children/children.h"
#include "../common/process_settings.h"
#include "../modes.h"
#include "probe.h"

static const struct probe *const families[] = {
	syscall_probes, file_probes, context_switch_probes, task_probes, memory_probes,
	garbage_collector_probes,    poll_probes, cpu_probes,    libc_probes,
};

struct reading {
	uint64_t wall_ns, events;
	struct usage usage;
};

volatile uint64_t probe_sink, probe_events;

static const struct probe *find_probe(const char *name)
{
	for (size_t i = 0; name && i < COUNT(families); i++)
		for (const struct probe *probe = families[i]; probe->name; probe++)
			if (!strcmp(probe->name, name))
				return probe;
	return NULL;
}

static struct usage usage_so_far(const struct probe *probe)
{
	struct usage usage = { 0 };

	if (probe->add_helper_usage)
		probe->add_helper_usage(&usage);
	add_usage_of(&usage, RUSAGE_SELF);
	return usage;
}

/* Makes this many calls, in as many batches as the probe needs. Only run() is timed. */
static struct reading measure(const struct probe *probe, uint64_t calls)
{
	struct reading total = { 0 };

	while (calls) {
		uint64_t batch = probe->prepare ? probe->prepare(calls) : calls;
		uint64_t events = probe_events;
		struct usage before = usage_so_far(probe);
		uint64_t start = now_ns();

		probe->run(batch);
		total.wall_ns += now_ns() - start;
		struct usage after = usage_so_far(probe);

		total.usage.user_ns += after.user_ns - before.user_ns;
		total.usage.sys_ns += after.sys_ns - before.sys_ns;
		total.usage.minor_faults += after.minor_faults - before.minor_faults;
		total.usage.major_faults += after.major_faults - before.major_faults;
		total.events += probe_events - events;
		calls -= batch;
	}
	return total;
}

/* Warms the probe up, times the requested calls, and writes the reply. */
static void take_turn(const struct probe *probe, const struct message *request, struct buffer *out)
{
	measure(probe, message_number(request, "warm"));
	struct reading reading = measure(probe, message_number(request, "calls"));

	put_verb(out, "took");
	put_usage(out, reading.wall_ns, &reading.usage);
	put_number(out, "events", (int64_t)reading.events);
}

int probe_main(void)
{
	const struct probe *probe = NULL;
	struct buffer pending = { 0 }, out = { 0 };
	struct message request;

	fcntl(PROBE_CONTROL_FD, F_SETFD, FD_CLOEXEC);
	put_verb(&out, "ready");
	put_end(&out);
	while (buffer_send(&out, PROBE_CONTROL_FD) && message_receive(&request, &pending, PROBE_CONTROL_FD)) {
		if (!strcmp(request.verb, "setup") && !probe) {
			probe = find_probe(message_text(&request, "name"));
			if (probe && probe->setup)
				probe->setup(&request);
			put_verb(&out, probe ? "ready" : "absent");
		} else if (!strcmp(request.verb, "turn") && probe) {
			take_turn(probe, &request, &out);
		} else if (!strcmp(request.verb, "state")) {
			put_verb(&out, "state");
			process_describe(&request, &out);
		} else {
			die("bad message: %.40s is not expected now", request.verb);
		}
		put_end(&out);
		message_free(&request);
	}
	buffer_free(&pending);
	buffer_free(&out);
	return 0;
}
