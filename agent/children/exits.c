/* Notices that a child has exited without reaping it, also on systems that lack waitid(). */
#include "exits.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "../common/util.h"

/* Children that had to be reaped in order to notice their exit. */
static struct early_exit {
	struct early_exit *next;
	pid_t child;
	int status;
	struct rusage usage;
} *early_exits;

/* Returns the list's pointer to the child's record; or its last pointer, which is NULL, if there is none. */
static struct early_exit **find_early_exit(pid_t child)
{
	struct early_exit **link = &early_exits;

	while (*link && (*link)->child != child)
		link = &(*link)->next;
	return link;
}

/* OpenBSD has waitid() from 7.3. */
#if defined(OpenBSD) && OpenBSD < 202304

bool has_exited(pid_t child)
{
	struct early_exit record = { .child = child }, **link = find_early_exit(child);

	if (!*link && wait4(child, &record.status, WNOHANG, &record.usage) == child) {
		/* At once, since the id is free as soon as the group is empty. */
		kill(-child, SIGKILL);
		*link = allocate_zeroed(1, sizeof(record));
		**link = record;
	}
	return *link != NULL;
}

#else

bool has_exited(pid_t child)
{
	siginfo_t info = { 0 };

	return waitid(P_PID, (id_t)child, &info, WEXITED | WNOHANG | WNOWAIT) == 0 && info.si_pid != 0;
}

#endif

void signal_group(pid_t child, int number)
{
	if (*find_early_exit(child))
		return;
	kill(-child, number);
	/* It may have left its group. */
	if (number == SIGKILL)
		kill(child, number);
}

bool reap(pid_t child, int *status, struct rusage *usage)
{
	struct early_exit **link = find_early_exit(child), *early = *link;
	pid_t reaped;

	if (early) {
		*status = early->status;
		*usage = early->usage;
		*link = early->next;
		free(early);
		return true;
	}
	while ((reaped = wait4(child, status, 0, usage)) < 0 && errno == EINTR)
		;
	return reaped == child;
}
