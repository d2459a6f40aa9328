/*
 * The guard: a watchdog that restores a real machine if its controller goes silent.
 *
 * A controller's agent holds the file "lock" for as long as it hears from the controller. Once that has been
 * free for the seconds in "grace", the guard runs the script "rescue". It ends when that script is gone.
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "../common/util.h"
#include "../modes.h"

#define DEFAULT_GRACE 120
#define TRIES_PER_SECOND 20

static const struct timespec between_tries = { .tv_nsec = 1000000000 / TRIES_PER_SECOND };

static unsigned grace_seconds(void)
{
	FILE *file = fopen("grace", "r");
	unsigned seconds = 0;

	if (!file || fscanf(file, "%u", &seconds) != 1)
		seconds = DEFAULT_GRACE;
	if (file)
		fclose(file);
	return seconds;
}

static int open_lock(const char *name)
{
	int fd = open(name, O_RDONLY | O_CREAT | O_CLOEXEC, 0600);

	if (fd < 0)
		die_errno(name);
	return fd;
}

/* Forks into a new session. The parent's group is killed when it exits, so it waits until the child has left. */
static void detach(void)
{
	int detached_pipe[2], null_fd = open("/dev/null", O_RDWR);
	char nothing;

	if (null_fd < 0 || pipe(detached_pipe))
		die_errno("detach");
	pid_t pid = fork();

	if (pid < 0)
		die_errno("fork");
	if (pid > 0) {
		close(detached_pipe[1]);
		_exit(read(detached_pipe[0], &nothing, 1) != 0);
	}
	setsid();
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		dup2(null_fd, fd);
	close(detached_pipe[0]);
	close(detached_pipe[1]);
}

/* Takes the guards' lock; false if another guard has it. Tries again, since await_guard_main() holds it briefly. */
static bool become_the_only_guard(int guard_lock)
{
	for (int tries = 0; tries < TRIES_PER_SECOND / 2; tries++) {
		if (flock(guard_lock, LOCK_EX | LOCK_NB) == 0)
			return true;
		nanosleep(&between_tries, NULL);
	}
	return false;
}

int await_guard_main(const char *folder, unsigned seconds)
{
	if (chdir(folder))
		die_errno(folder);
	int guard_lock = open_lock("guard.lock");

	for (unsigned tries = 0; flock(guard_lock, LOCK_SH | LOCK_NB) == 0; tries++) {
		flock(guard_lock, LOCK_UN);
		if (tries >= seconds * TRIES_PER_SECOND)
			return 1;
		nanosleep(&between_tries, NULL);
	}
	return errno != EWOULDBLOCK;
}

/* A benchmark that uses up the memory must not cost the machine its guard. Only Linux has this file. */
static void keep_from_oom_killer(void)
{
	FILE *file = fopen("/proc/self/oom_score_adj", "r+");

	if (file) {
		fputs("-1000", file);
		fclose(file);
	}
}

int guard_main(const char *folder, bool detached)
{
	if (chdir(folder))
		die_errno(folder);
	int guard_lock = open_lock("guard.lock"), controller_lock = open_lock("lock");

	if (!become_the_only_guard(guard_lock))
		return 0;
	signal(SIGHUP, SIG_IGN);
	keep_from_oom_killer();
	if (detached)
		detach();
	for (unsigned silent_seconds = 0;; silent_seconds++) {
		if (flock(controller_lock, LOCK_EX | LOCK_NB)) {
			/* Asleep for as long as the controller is there, so that no trial is disturbed. */
			flock(controller_lock, LOCK_EX);
			silent_seconds = 0;
		}
		if (access("rescue", F_OK) == 0 && silent_seconds >= grace_seconds() && system("/bin/sh rescue"))
			silent_seconds = 0;
		if (access("rescue", F_OK))
			break;
		flock(controller_lock, LOCK_UN);
		sleep(1);
	}
	/* First, or the next controller's guard could take this one for still running. */
	close(guard_lock);
	return 0;
}
