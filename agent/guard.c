/*
 * The timer on a real machine. A controller's agent holds the file "lock" for as long as it hears from
 * the controller. Once that has been free for the seconds in "grace", the guard runs the script "rescue".
 */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/file.h>
#include <time.h>
#include <unistd.h>

#include "modes.h"
#include "util.h"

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

/* The caller's process group is killed when it returns, so it waits until the child has left that. */
static void detach(void)
{
	int left[2], null_fd = open("/dev/null", O_RDWR);
	char nothing;

	if (null_fd < 0 || pipe(left))
		die_errno("detach");
	pid_t pid = fork();

	if (pid < 0)
		die_errno("fork");
	if (pid > 0) {
		close(left[1]);
		_exit(read(left[0], &nothing, 1) != 0);
	}
	setsid();
	for (int fd = 0; fd <= STDERR_FILENO; fd++)
		dup2(null_fd, fd);
	close(left[0]);
	close(left[1]);
}

/* It tries again, since await_guard_main() holds the lock for a moment whenever it looks. */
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
	int only_one = open_lock("guard.lock"), lock = open_lock("lock");

	if (!become_the_only_guard(only_one))
		return 0;
	signal(SIGHUP, SIG_IGN);
	keep_from_oom_killer();
	if (detached)
		detach();
	for (unsigned silent = 0;; silent++) {
		if (flock(lock, LOCK_EX | LOCK_NB)) {
			/* Asleep for as long as the controller is there, so that no trial is disturbed. */
			flock(lock, LOCK_EX);
			silent = 0;
		}
		if (access("rescue", F_OK) == 0 && silent >= grace_seconds() && system("/bin/sh rescue"))
			silent = 0;
		if (access("rescue", F_OK))
			break;
		flock(lock, LOCK_UN);
		sleep(1);
	}
	/* First, or the next controller's guard could take this one for still on duty. */
	close(only_one);
	return 0;
}
