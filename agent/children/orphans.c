/* Finds the processes that have left their group during a trial, as daemons do, and ends them. */
#include "orphans.h"

#include <dirent.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "children.h"

/* A daemon has this long to remove its locks, and is then killed. */
#define TERMINATE_NS (2000 * NS_PER_MS)
/* A process that is stuck in the kernel, or is another user's, must not hang the run. */
#define GIVE_UP_NS (12000 * NS_PER_MS)

/* The orphans from before the trial, such as the guard. NULL outside a trial. */
static pid_t *earlier_orphans;
static pid_t agent_pid;

/* Adds an id to a list that ends with 0, and returns the list, which may have moved. */
static pid_t *append_pid(pid_t *list, pid_t pid)
{
	size_t count = 0;

	while (list[count])
		count++;
	list = resize(list, (count + 2) * sizeof(*list));
	list[count] = pid;
	list[count + 1] = 0;
	return list;
}

static bool contains(const pid_t *list, pid_t pid)
{
	while (*list && *list != pid)
		list++;
	return *list != 0;
}

pid_t *orphans_list(void)
{
	pid_t *orphans = allocate_zeroed(1, sizeof(*orphans));
	/* Only on Linux do orphans come to the agent. */
#ifdef __linux__
	DIR *processes = opendir("/proc");

	for (struct dirent *entry; processes && (entry = readdir(processes));) {
		pid_t pid = atoi(entry->d_name);
		siginfo_t info;

		/* waitid fails for any process that is not our child. */
		if (pid > 0 && !child_exists(pid) && !waitid(P_PID, (id_t)pid, &info, WEXITED | WNOHANG | WNOWAIT))
			orphans = append_pid(orphans, pid);
	}
	if (processes)
		closedir(processes);
#endif
	return orphans;
}

static void put_name(struct buffer *out, const char *key, pid_t pid)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%ld/comm", (long)pid);
	put_file(out, key, path);
}

/* Ends the trial's orphans, and names them in out. Each leaves its children as orphans, so this looks again. */
static void end_new_orphans(struct buffer *out)
{
	const struct timespec pause = { .tv_nsec = 500000 };
	pid_t *terminated = allocate_zeroed(1, sizeof(*terminated));
	uint64_t start = now_ns(), waited = 0;

	for (bool any_left = true; any_left && waited <= GIVE_UP_NS;) {
		pid_t *orphans = orphans_list();

		any_left = false;
		waited = now_ns() - start;
		for (const pid_t *pid = orphans; *pid; pid++) {
			if (contains(earlier_orphans, *pid))
				continue;
			any_left = true;
			if (waitpid(*pid, NULL, WNOHANG) == *pid)
				continue;
			if (waited > GIVE_UP_NS) {
				put_name(out, "survivor", *pid);
			} else if (waited > TERMINATE_NS) {
				kill(*pid, SIGKILL);
			} else if (!contains(terminated, *pid)) {
				put_name(out, "ended", *pid);
				terminated = append_pid(terminated, *pid);
				kill(*pid, SIGTERM);
			}
		}
		free(orphans);
		if (any_left)
			nanosleep(&pause, NULL);
	}
	free(terminated);
	free(earlier_orphans);
	earlier_orphans = NULL;
}

static void end_interrupted_trial(void)
{
	struct buffer unused = { 0 };

	if (earlier_orphans && getpid() == agent_pid)
		end_new_orphans(&unused);
	buffer_free(&unused);
}

void orphans_init(void)
{
	agent_pid = getpid();
	atexit(end_interrupted_trial);
}

void serve_orphans(const struct message *request, struct buffer *out)
{
	if (earlier_orphans)
		end_new_orphans(out);
	if (message_text(request, "begin"))
		earlier_orphans = orphans_list();
}
