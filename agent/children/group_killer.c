/* A process that sleeps until the agent has ended, and then kills the process groups that it has left behind. */
#include "group_killer.h"

#include <fcntl.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../common/util.h"

/* More than a plan has configs. */
#define MAX_GROUPS 1024

/* Shared, so that the killer need not wake up during trials. */
static volatile pid_t *groups;
static pid_t agent_pid, killer_pid;
/* Nothing is written to it. It ends when the agent does, however that happens. */
static int agent_alive_pipe[2];

static _Noreturn void kill_groups_after_agent(void)
{
	char nothing;

	setpgid(0, 0);
	close(agent_alive_pipe[1]);
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		close(fd);
	while (read(agent_alive_pipe[0], &nothing, 1))
		;
	for (size_t i = 0; i < MAX_GROUPS; i++)
		if (groups[i])
			kill(-groups[i], SIGKILL);
	_exit(0);
}

static void stop_killer(void)
{
	if (getpid() == agent_pid && !close(agent_alive_pipe[1]))
		waitpid(killer_pid, NULL, 0);
}

void group_killer_init(void)
{
	/* A guest ends with its init. */
	if ((agent_pid = getpid()) == 1)
		return;
	groups = mmap(NULL, MAX_GROUPS * sizeof(*groups), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANON, -1, 0);
	if (groups == MAP_FAILED || pipe(agent_alive_pipe) || (killer_pid = fork()) < 0)
		die_errno("fork");
	if (!killer_pid)
		kill_groups_after_agent();
	close(agent_alive_pipe[0]);
	fcntl(agent_alive_pipe[1], F_SETFD, FD_CLOEXEC);
	atexit(stop_killer);
}

static void replace_group(pid_t old, pid_t new)
{
	for (size_t i = 0; groups && i < MAX_GROUPS; i++) {
		if (groups[i] == old) {
			groups[i] = new;
			return;
		}
	}
}

void group_killer_add(pid_t group)
{
	replace_group(0, group);
}

void group_killer_remove(pid_t group)
{
	replace_group(group, 0);
}
