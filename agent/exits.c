#include "exits.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/param.h>
#include <sys/wait.h>

#include "util.h"

/* Children that had to be reaped in order to notice their exit. */
static struct early_exit {
	struct early_exit *next;
	pid_t child;
	int status;
	struct rusage usage;
} *early_exits;

/* The link that points to the child's record, or else the list's last, which is NULL. */
static struct early_exit **link_to(pid_t child)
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
	struct early_exit found = { .child = child }, **link = link_to(child);

	if (!*link && wait4(child, &found.status, WNOHANG, &found.usage) == child) {
		/* At once, since the id is free as soon as the group is empty. */
		kill(-child, SIGKILL);
		*link = allocate_zeroed(1, sizeof(found));
		**link = found;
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
	if (*link_to(child))
		return;
	kill(-child, number);
	/* It may have left its group. */
	if (number == SIGKILL)
		kill(child, number);
}

bool reap(pid_t child, int *status, struct rusage *usage)
{
	struct early_exit **link = link_to(child), *early = *link;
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
