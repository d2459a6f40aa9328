/* Starts the agent's children, talks to them, collects their output and ends them, while watching the controller. */
#include "children.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "exits.h"
#include "group_killer.h"
#include "launch.h"
#include "spool.h"

/* This much of a child's output is kept in memory from its start, and at least as much from its end. */
#define OUTPUT_KEPT (512u << 10)
/* The time for a probe to remove its file and leave by itself. */
#define PROBE_EXIT_NS (500 * NS_PER_MS)
/* The time for a server to tidy up, or a profiler to write its report. */
#define SERVER_STOP_NS (30000 * NS_PER_MS)
/* The time for a killed group to vanish. A process stuck in the kernel must not hang the run. */
#define KILL_WAIT_NS (10000 * NS_PER_MS)

static struct child *children;
static int wakeup_pipe[2];
static volatile sig_atomic_t stop_requested;
static bool exiting;
static unsigned silence_seconds;

/* SIGCHLD wakes wait_for_event(). Any other signal ends the agent. */
static void on_signal(int number)
{
	int saved_errno = errno;

	if (number == SIGCHLD) {
		ssize_t ignored = write(wakeup_pipe[1], "", 1);

		(void)ignored;
	} else {
		/* A read or write that is restarted now fails, which ends the agent. */
		stop_requested = 1;
		close(STDIN_FILENO);
		close(STDOUT_FILENO);
	}
	errno = saved_errno;
}

static void end_all_children(void)
{
	struct buffer unused = { 0 };

	exiting = true;
	while (children)
		child_end(children, 0, &unused);
	buffer_free(&unused);
}

static void close_on_exec(const int fds[2])
{
	fcntl(fds[0], F_SETFD, FD_CLOEXEC);
	fcntl(fds[1], F_SETFD, FD_CLOEXEC);
}

void children_init(void)
{
	static const int handled[] = { SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGALRM };
	struct sigaction action = { .sa_handler = on_signal, .sa_flags = SA_RESTART | SA_NOCLDSTOP };

	if (pipe(wakeup_pipe))
		die_errno("pipe");
	close_on_exec(wakeup_pipe);
	fcntl(wakeup_pipe[1], F_SETFL, O_NONBLOCK);
	sigemptyset(&action.sa_mask);
	sigprocmask(SIG_SETMASK, &action.sa_mask, NULL);
	for (size_t i = 0; i < COUNT(handled); i++)
		sigaction(handled[i], &action, NULL);
	signal(SIGPIPE, SIG_IGN);
#ifdef __linux__
	/* Orphans come to us, so that we can tell when a killed group is really gone. */
	prctl(PR_SET_CHILD_SUBREAPER, 1ul, 0ul, 0ul, 0ul);
#endif
	atexit(end_all_children);
}

void controller_set_timeout(unsigned seconds)
{
	silence_seconds = seconds;
	alarm(seconds);
}

void controller_note_input(bool heartbeat)
{
	if (silence_seconds)
		alarm(silence_seconds);
	if (heartbeat && write(STDOUT_FILENO, "\n", 1) != 1)
		exit(1);
}

/* Reads one heartbeat, which is all that a waiting controller sends. Anything else means that it has hung up. */
static void read_heartbeat(void)
{
	char input;

	if (stop_requested || read(STDIN_FILENO, &input, 1) != 1 || input != '\n')
		exit(1);
	controller_note_input(true);
}

static void close_fd(int *fd)
{
	if (*fd >= 0)
		close(*fd);
	*fd = -1;
}

struct child *child_start(const struct message *request)
{
	int control[2] = { -1, -1 }, output[2] = { -1, -1 };
	pid_t pid = -1;

	if (!socketpair(AF_UNIX, SOCK_STREAM, 0, control) && !pipe(output)) {
		close_on_exec(control);
		close_on_exec(output);
		pid = fork();
	}
	if (pid == 0) {
		/* Held open, these would hide from a sibling that the agent has hung up. */
		for (; children; children = children->next)
			close_fd(&children->control_fd);
		close(control[0]);
		launch_child(request, control[1], output[1]);
	}
	int saved_errno = errno;

	close_fd(&control[1]);
	close_fd(&output[1]);
	if (pid < 0) {
		close_fd(&control[0]);
		close_fd(&output[0]);
		errno = saved_errno;
		return NULL;
	}
	setpgid(pid, pid);
	group_killer_add(pid);
	struct child *child = allocate_zeroed(1, sizeof(*child));

	child->next = children;
	child->pid = pid;
	child->is_probe = message_text(request, "probe") != NULL;
	child->stop_signal = message_text(request, "stop") ? (int)message_number(request, "stop") : 0;
	if (message_text(request, "spool"))
		child->spool_folder = strdup(message_text(request, "spool"));
	child->control_fd = control[0];
	child->output_fd = output[0];
	return children = child;
}

struct child *child_find(uint64_t pid)
{
	for (struct child *child = children; child; child = child->next)
		if ((uint64_t)child->pid == pid)
			return child;
	die("bad message: no child has the id %llu", (unsigned long long)pid);
}

bool child_exists(pid_t pid)
{
	const struct child *child = children;

	while (child && child->pid != pid)
		child = child->next;
	return child != NULL;
}

/* Reads what the child has printed. The middle of a long output goes to the spool file, or is dropped. */
static void collect_output(struct child *child)
{
	bool head_is_full = child->output_head.length >= OUTPUT_KEPT;

	if (!buffer_fill(head_is_full ? &child->output_tail : &child->output_head, child->output_fd))
		close_fd(&child->output_fd);
	if (child->output_tail.length > 2 * OUTPUT_KEPT) {
		size_t excess = child->output_tail.length - OUTPUT_KEPT;

		if (child->spool_folder && !child->output_dropped) {
			child->spool = spool_open(child->spool_folder);
			spool_append(child->spool, child->output_head.data, child->output_head.length);
		}
		spool_append(child->spool, child->output_tail.data, excess);
		buffer_drop_front(&child->output_tail, excess);
		child->output_dropped += excess;
	}
}

/* Sleeps until something happens, at the cost of the child's time. Exits if the controller is gone. */
static void wait_for_event(struct child *child)
{
	struct pollfd fds[] = {
		{ .fd = child->control_fd, .events = POLLIN },
		{ .fd = child->output_fd, .events = POLLIN },
		{ .fd = wakeup_pipe[0], .events = POLLIN },
		{ .fd = exiting ? -1 : STDIN_FILENO, .events = POLLIN },
	};
	uint64_t start = now_ns(), wait_ms = child->time_left_ns / NS_PER_MS + 1;
	char wakeups[64];

	if (poll(fds, COUNT(fds), wait_ms > 1000 ? 1000 : (int)wait_ms) < 0 && errno != EINTR)
		die_errno("poll");
	if (!exiting && (fds[3].revents || stop_requested))
		read_heartbeat();
	if (fds[0].revents && !buffer_fill(&child->control, child->control_fd))
		close_fd(&child->control_fd);
	if (fds[1].revents)
		collect_output(child);
	if (fds[2].revents && read(wakeup_pipe[0], wakeups, sizeof(wakeups)) < 0)
		die_errno("read");
	uint64_t spent = now_ns() - start;

	child->time_left_ns -= spent < child->time_left_ns ? spent : child->time_left_ns;
}

void child_send_line(struct child *child, const char *line)
{
	struct buffer out = { 0 };

	put_verb(&out, line);
	put_end(&out);
	if (child->control_fd >= 0 && !buffer_send(&out, child->control_fd))
		close_fd(&child->control_fd);
	buffer_free(&out);
}

char *child_receive_line(struct child *child)
{
	char *line;

	while (!(line = buffer_take_line(&child->control)) && child->control_fd >= 0 && child->time_left_ns)
		wait_for_event(child);
	return line;
}

bool child_await_exit(struct child *child)
{
	while (!has_exited(child->pid)) {
		if (!child->time_left_ns)
			return false;
		wait_for_event(child);
	}
	return true;
}

/* Reaps a killed process group, and waits for a limited time until it has no members. */
static void await_empty_group(pid_t group)
{
	const struct timespec pause = { .tv_nsec = 200000 };

	for (uint64_t start = now_ns(); now_ns() - start < KILL_WAIT_NS; nanosleep(&pause, NULL)) {
		while (waitpid(-group, NULL, WNOHANG) > 0)
			;
		if (kill(-group, 0))
			return;
	}
}

/* Reads the rest of the child's output, and adds what was kept of it to out. */
static void put_output(struct child *child, struct buffer *out)
{
	struct pollfd more = { .events = POLLIN };

	/* Bounded: a daemon that has left the group may write to the pipe for ever. */
	for (int reads = 0; reads < 32 && (more.fd = child->output_fd) >= 0 && poll(&more, 1, 0) > 0; reads++)
		collect_output(child);
	put_bytes(out, "output_head", child->output_head.data, child->output_head.length);
	put_number(out, "output_dropped", (int64_t)child->output_dropped);
	put_bytes(out, "output_tail", child->output_tail.data, child->output_tail.length);
	spool_append(child->spool, child->output_tail.data, child->output_tail.length);
	spool_publish(child->spool, out);
}

static void free_child(struct child *child)
{
	struct child **link = &children;

	while (*link != child)
		link = &(*link)->next;
	*link = child->next;
	close_fd(&child->output_fd);
	buffer_free(&child->control);
	buffer_free(&child->output_head);
	buffer_free(&child->output_tail);
	free(child->spool_folder);
	free(child);
}

void child_end(struct child *child, uint64_t wall_ns, struct buffer *out)
{
	struct rusage rusage = { 0 };
	struct usage usage = { 0 };
	int status;

	close_fd(&child->control_fd);
	child->time_left_ns = child->stop_signal ? SERVER_STOP_NS : child->is_probe ? PROBE_EXIT_NS : 0;
	if (child->stop_signal)
		signal_group(child->pid, child->stop_signal);
	child_await_exit(child);
	/* Before the leader is reaped, so that the id cannot belong to anyone else. */
	signal_group(child->pid, SIGKILL);
	group_killer_remove(child->pid);
	child->time_left_ns = KILL_WAIT_NS;
	if (child_await_exit(child) && reap(child->pid, &status, &rusage)) {
		if (WIFSIGNALED(status))
			put_number(out, "signal", WTERMSIG(status));
		else
			put_number(out, "exit", WEXITSTATUS(status));
		await_empty_group(child->pid);
	}
	add_rusage(&usage, &rusage);
	put_usage(out, wall_ns, &usage);
	put_output(child, out);
	free_child(child);
	while (!children && waitpid(-1, NULL, WNOHANG) > 0)
		;
}
