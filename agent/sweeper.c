#include "sweeper.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "util.h"

/* More than a plan has configs. */
#define MOST_GROUPS 1024

/* Shared, so that the sweeper need not wake up during trials. */
static volatile pid_t *groups;
static pid_t agent, sweeper;
static int lifeline[2];

static _Noreturn void sweep(void)
{
	char nothing;

	setpgid(0, 0);
	close(lifeline[1]);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		close(fd);
	while (read(lifeline[0], &nothing, 1))
		;
	for (size_t i = 0; i < MOST_GROUPS; i++)
		if (groups[i])
			kill(-groups[i], SIGKILL);
	_exit(0);
}

static void dismiss(void)
{
	if (getpid() == agent && !close(lifeline[1]))
		waitpid(sweeper, NULL, 0);
}

void sweeper_init(void)
{
	/* A guest ends with its init. */
	if ((agent = getpid()) == 1)
		return;
	groups = mmap(NULL, MOST_GROUPS * sizeof(*groups), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANON, -1, 0);
	if (groups == MAP_FAILED || pipe(lifeline) || (sweeper = fork()) < 0)
		die_errno("fork");
	if (!sweeper)
		sweep();
	close(lifeline[0]);
	fcntl(lifeline[1], F_SETFD, FD_CLOEXEC);
	atexit(dismiss);
}

static void replace(pid_t old, pid_t new)
{
	for (size_t i = 0; groups && i < MOST_GROUPS; i++) {
		if (groups[i] == old) {
			groups[i] = new;
			return;
		}
	}
}

void sweeper_add(pid_t group)
{
	replace(0, group);
}

void sweeper_remove(pid_t group)
{
	replace(group, 0);
}
