/* Runs a program that would ignore the end of its input, such as QEMU, and kills it when that input ends. */
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "../children/exits.h"
#include "../common/wire.h"
#include "../modes.h"

static volatile sig_atomic_t stop_requested;

static void on_signal(int number)
{
	if (number != SIGCHLD)
		stop_requested = 1;
}

/* Starts the program in a process group of its own, reading from the pipe. */
static pid_t start_program(char **arguments, const int input[2])
{
	pid_t pid = fork();

	if (pid < 0)
		die_errno("fork");
	if (pid == 0) {
		setpgid(0, 0);
#ifdef __linux__
		prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL, 0ul, 0ul, 0ul);
#endif
		dup2(input[0], STDIN_FILENO);
		close(input[0]);
		close(input[1]);
		execvp(arguments[0], arguments);
		fprintf(stderr, "cannot run %s: %s\n", arguments[0], strerror(errno));
		_exit(127);
	}
	setpgid(pid, pid);
	close(input[0]);
	return pid;
}

/* Passes on what input there is, without ever blocking on a program that has hung. Returns false at its end. */
static bool relay_input(struct buffer *unsent, int to_program)
{
	struct pollfd fds[] = {
		{ .fd = STDIN_FILENO, .events = POLLIN },
		{ .fd = unsent->length ? to_program : -1, .events = POLLOUT },
	};

	if (poll(fds, COUNT(fds), 1000) <= 0)
		return true;
	if (fds[1].revents) {
		ssize_t wrote = write(to_program, unsent->data, unsent->length);

		if (wrote >= 0 || errno != EAGAIN)
			buffer_drop_front(unsent, wrote >= 0 ? (size_t)wrote : unsent->length);
	}
	return !fds[0].revents || buffer_fill(unsent, STDIN_FILENO);
}

int tether_main(pid_t watched, char **arguments)
{
	static const int handled[] = { SIGCHLD, SIGTERM, SIGINT, SIGHUP };
	struct sigaction action = { .sa_handler = on_signal };
	struct buffer unsent = { 0 };
	struct rusage unused;
	int input[2], status = 0;

	sigemptyset(&action.sa_mask);
	for (size_t i = 0; i < COUNT(handled); i++)
		sigaction(handled[i], &action, NULL);
	if (pipe(input))
		die_errno("pipe");
	pid_t pid = start_program(arguments, input);

	signal(SIGPIPE, SIG_IGN);
	fcntl(input[1], F_SETFL, O_NONBLOCK);
	while (!stop_requested && !has_exited(pid) && relay_input(&unsent, input[1])) {
		if (kill(watched, 0) && errno == ESRCH)
			break;
	}
	signal_group(pid, SIGKILL);
	reap(pid, &status, &unused);
	buffer_free(&unsent);
	return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
}
