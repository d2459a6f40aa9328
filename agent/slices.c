#include "slices.h"

#include <signal.h>
#include <stdlib.h>

#include "children.h"
#include "exits.h"
#include "process.h"

struct runner {
	struct child *child;
	uint64_t wall_ns;
};

/* False once it has ended. */
static bool take_turn(struct runner *runner, uint64_t turn_ns)
{
	uint64_t start = now_ns();

	runner->child->time_left_ns = turn_ns;
	signal_group(runner->child->pid, SIGCONT);
	bool has_ended = child_await_exit(runner->child);

	signal_group(runner->child->pid, SIGSTOP);
	runner->wall_ns += now_ns() - start;
	return !has_ended;
}

static void shuffle(size_t *order, size_t count, unsigned *seed)
{
	for (; count > 1; count--) {
		size_t other = (size_t)rand_r(seed) % count, last = order[count - 1];

		order[count - 1] = order[other];
		order[other] = last;
	}
}

void serve_slice(const struct message *request, struct buffer *out)
{
	uint64_t limit_ns = message_number(request, "timeout_ms") * NS_PER_MS;
	/* A wait is rounded up to the next millisecond. */
	uint64_t turn_ns = message_number(request, "turn_ms") * NS_PER_MS - 1;
	unsigned seed = (unsigned)message_number(request, "seed");
	char **ids = message_all(request, "child");
	struct runner *runners = allocate_zeroed(request->count, sizeof(*runners));
	size_t *order = allocate_zeroed(request->count, sizeof(*order)), count = 0;

	/* On the commands' CPU, none of them runs while the agent reads the clock. */
	if (message_text(request, "cpu"))
		process_pin(message_number(request, "cpu"));
	for (; ids[count]; count++) {
		order[count] = count;
		runners[count].child = child_find(parse_number(ids[count]));
		signal_group(runners[count].child->pid, SIGSTOP);
		child_say(runners[count].child, "go");
	}
	for (size_t left = count; left;) {
		shuffle(order, left, &seed);
		for (size_t i = left; i-- > 0;)
			if (!take_turn(&runners[order[i]], turn_ns) || runners[order[i]].wall_ns >= limit_ns)
				order[i] = order[--left];
	}
	process_unpin();
	for (size_t i = 0; i < count; i++)
		put_number(out, "wall_ns", (int64_t)runners[i].wall_ns);
	free(ids);
	free(runners);
	free(order);
}
