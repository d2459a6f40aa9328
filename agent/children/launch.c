/* What a new child does between fork and exec. */
#include "launch.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#ifdef __linux__
#include <sys/prctl.h>
#endif

#include "../common/process_settings.h"
#include "children.h"

static _Noreturn void report_failure_and_exit(int control_fd, const char *verb, const char *object)
{
	struct buffer out = { 0 };
	char text[1024];

	snprintf(text, sizeof(text), "cannot %s %s: %s", verb, object, strerror(errno));
	put_verb(&out, "error");
	put_text(&out, "message", text);
	put_end(&out);
	buffer_send(&out, control_fd);
	_exit(127);
}

/* Gives the child its own standard streams, process group and signal handling, and its user if one is named. */
static void isolate_from_agent(const struct message *request, int control_fd, int output_fd)
{
	static const int reset[] = { SIGCHLD, SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGALRM, SIGPIPE };
	int null_fd = open("/dev/null", O_RDWR | O_CLOEXEC);

	if (null_fd < 0)
		report_failure_and_exit(control_fd, "open", "/dev/null");
	dup2(null_fd, STDIN_FILENO);
	dup2(message_text(request, "discard") ? null_fd : output_fd, STDOUT_FILENO);
	dup2(output_fd, STDERR_FILENO);
	setpgid(0, 0);
	for (size_t i = 0; i < COUNT(reset); i++)
		signal(reset[i], SIG_DFL);
	/* Before the death signal is set, since a change of user clears that. */
	if (message_text(request, "user")) {
		uint64_t user = message_number(request, "user");

		if (setgroups(0, NULL) || setgid((gid_t)user) || setuid((uid_t)user))
			report_failure_and_exit(control_fd, "become", "a user without rights");
	}
#ifdef __linux__
	prctl(PR_SET_PDEATHSIG, (unsigned long)SIGKILL, 0ul, 0ul, 0ul);
#endif
}

/* Runs this program again in the mode "probe". The linkage "libc" chooses the dynamic build. */
static _Noreturn void exec_probe(const char *linkage, int control_fd)
{
	char path[4096];

	/* The second build of this program, beside it, is linked to the target's own C library. */
	snprintf(path, sizeof(path), "%s%s", program_path, strcmp(linkage, "libc") ? "" : "-libc");
	dup2(control_fd, PROBE_CONTROL_FD);
	fcntl(PROBE_CONTROL_FD, F_SETFD, 0);
	execl(path, path, "probe", (char *)NULL);
	report_failure_and_exit(PROBE_CONTROL_FD, "run", path);
}

void launch_child(const struct message *request, int control_fd, int output_fd)
{
	const char *folder = message_text(request, "cwd"), *linkage = message_text(request, "probe");
	char **arguments = message_all(request, "arg");
	struct buffer out = { 0 };
	struct message go;

	isolate_from_agent(request, control_fd, output_fd);
	if (folder && chdir(folder))
		report_failure_and_exit(control_fd, "enter", folder);
	put_verb(&out, "state");
	process_apply(request, &out);
	process_describe(request, &out);
	put_end(&out);
	if (!buffer_send(&out, control_fd) || !message_receive(&go, &out, control_fd))
		_exit(1);
	if (linkage)
		exec_probe(linkage, control_fd);
	if (!arguments[0])
		_exit(0);
	execvp(arguments[0], arguments);
	report_failure_and_exit(control_fd, "run", arguments[0]);
}
