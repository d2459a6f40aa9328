/* Probes that make a process or a thread, and wait for its end. */
#include <pthread.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

#include "probe.h"

static void fork_and_wait(bool then_exec)
{
	int status;
	pid_t pid = fork();

	if (pid == 0) {
		if (then_exec)
			execl(program_path, program_path, "exit", (char *)NULL);
		_exit(then_exec);
	}
	if (pid < 0)
		die_errno("fork");
	if (waitpid(pid, &status, 0) != pid || status != 0)
		die("a forked child failed");
}

static void run_fork(uint64_t calls)
{
	while (calls--)
		fork_and_wait(false);
}

static void run_fork_exec(uint64_t calls)
{
	while (calls--)
		fork_and_wait(true);
}

static void add_children_usage(struct usage *usage)
{
	add_usage_of(usage, RUSAGE_CHILDREN);
}

static void *return_at_once(void *argument)
{
	return argument;
}

static void run_thread_create(uint64_t calls)
{
	while (calls--) {
		pthread_t thread;
		int error = pthread_create(&thread, NULL, return_at_once, NULL);

		if (error || (error = pthread_join(thread, NULL)))
			die("pthread_create: %s", strerror(error));
	}
}

const struct probe task_probes[] = {
	{ .name = "fork", .run = run_fork, .add_helper_usage = add_children_usage },
	{ .name = "fork_exec", .run = run_fork_exec, .add_helper_usage = add_children_usage },
	{ .name = "thread_create", .run = run_thread_create },
	{ 0 },
};
