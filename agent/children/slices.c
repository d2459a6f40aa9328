/* Lets whole commands take turns on one CPU, by stopping and continuing their process groups. */
#include "slices.h"

#include <signal.h>
#include <stdlib.h>

#include "../common/process_settings.h"
#include "children.h"
#include "exits.h"

/* A command that takes turns, and the sum of its turns so far. */
struct command {
	struct child *child;
	uint64_t wall_ns;
};

/* Lets the command run for one turn. Returns false once it has ended. */
static bool take_turn(struct command *command, uint64_t turn_ns)
{
	uint64_t start = now_ns();

	command->child->time_left_ns = turn_ns;
	signal_group(command->child->pid, SIGCONT);
	bool has_ended = child_await_exit(command->child);

	signal_group(command->child->pid, SIGSTOP);
	command->wall_ns += now_ns() - start;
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
	struct command *commands = allocate_zeroed(request->count, sizeof(*commands));
	size_t *order = allocate_zeroed(request->count, sizeof(*order)), count = 0;

	/* On the commands' CPU, none of them runs while the agent reads the clock. */
	if (message_text(request, "cpu"))
		process_pin(message_number(request, "cpu"));
	for (; ids[count]; count++) {
		order[count] = count;
		commands[count].child = child_find(parse_number(ids[count]));
		signal_group(commands[count].child->pid, SIGSTOP);
		child_send_line(commands[count].child, "go");
	}
	for (size_t left = count; left;) {
		shuffle(order, left, &seed);
		for (size_t i = left; i-- > 0;)
			if (!take_turn(&commands[order[i]], turn_ns) || commands[order[i]].wall_ns >= limit_ns)
				order[i] = order[--left];
	}
	process_unpin();
	for (size_t i = 0; i < count; i++)
		put_number(out, "wall_ns", (int64_t)commands[i].wall_ns);
	free(ids);
	free(commands);
	free(order);
}
