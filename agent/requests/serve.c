/* The mode "serve": reads the controller's requests from standard input, and passes each to the handler of its verb. */
#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/utsname.h>
#include <unistd.h>
#if defined(__x86_64__) || defined(__i386__)
#include <cpuid.h>
#endif

#include "../children/children.h"
#include "../children/group_killer.h"
#include "../children/orphans.h"
#include "../children/slices.h"
#include "../children/spool.h"
#include "../common/net.h"
#include "../common/process_settings.h"
#include "../modes.h"
#include "counters.h"
#include "guest.h"
#include "inputs.h"
#include "process_counters.h"
#include "scratch.h"
#include "services.h"
#include "write_and_lock.h"

#define PROTOCOL_VERSION 3
/* Whatever a login script or the firmware has printed comes before this line. */
#define GREETING "\nkerncost-agent\n"

/* Adds the hypervisor's name, if CPUID shows one. */
static void put_hypervisor(struct buffer *out)
{
#if defined(__x86_64__) || defined(__i386__)
	unsigned eax, ebx, ecx, edx, name[4] = { 0 };

	__cpuid(1, eax, ebx, ecx, edx);
	if (ecx >> 31) {
		__cpuid(0x40000000, eax, name[0], name[1], name[2]);
		put_text(out, "hypervisor", (const char *)name);
	}
#else
	(void)out;
#endif
}

/* Describes the machine and the agent, and starts the timeout for a silent controller. */
static void serve_hello(const struct message *request, struct buffer *out)
{
	struct utsname system;

	if (uname(&system) < 0)
		die_errno("uname");
	put_number(out, "protocol", PROTOCOL_VERSION);
	put_number(out, "pid", getpid());
	put_number(out, "uid", geteuid());
	put_text(out, "program", program_path);
	put_text(out, "os", system.sysname);
	put_text(out, "hostname", system.nodename);
	put_text(out, "kernel", system.release);
	put_text(out, "kernel_build", system.version);
	put_text(out, "architecture", system.machine);
	put_number(out, "page_size", sysconf(_SC_PAGESIZE));
	put_number(out, "memory_pages", sysconf(_SC_PHYS_PAGES));
	put_number(out, "cpu_count", sysconf(_SC_NPROCESSORS_ONLN));
	put_hypervisor(out);
	process_describe(request, out);
	if (message_text(request, "silence"))
		controller_set_timeout((unsigned)message_number(request, "silence"));
}

/* Reads files. Each content is keyed by its path's position in the request. A prefix goes before every path. */
static void serve_read(const struct message *request, struct buffer *out)
{
	char **paths = message_all(request, "path");
	const char *prefix = message_text(request, "prefix");
	char key[24], path[8192];

	for (size_t i = 0; paths[i]; i++) {
		snprintf(key, sizeof(key), "%zu", i);
		snprintf(path, sizeof(path), "%s%s", prefix ? prefix : "", paths[i]);
		put_file(out, key, path);
	}
	free(paths);
}

/* Lists a folder, without its hidden names. */
static void serve_list(const struct message *request, struct buffer *out)
{
	const char *path = message_text(request, "path");
	DIR *folder = path ? opendir(path) : NULL;

	if (!folder)
		return;
	for (struct dirent *entry; (entry = readdir(folder));)
		if (entry->d_name[0] != '.')
			put_text(out, "name", entry->d_name);
	closedir(folder);
}

static uint64_t time_limit_ns(const struct message *request)
{
	return message_number(request, "timeout_ms") * NS_PER_MS;
}

/* Adds the child's next line; or "gone" if it has ended, or "late" if its time has run out. */
static void put_child_reply(struct child *child, struct buffer *out)
{
	char *line = child_receive_line(child);

	put_text(out, "reply", line ? line : child->control_fd < 0 ? "gone" : "late");
	free(line);
}

/* Starts a child, which applies its settings, reports them and waits. */
static void serve_start(const struct message *request, struct buffer *out)
{
	uint64_t limit = time_limit_ns(request);
	struct child *child = child_start(request);

	if (!child) {
		put_text(out, "error", strerror(errno));
		return;
	}
	child->time_left_ns = limit;
	put_number(out, "child", child->pid);
	put_child_reply(child, out);
}

/*
 * Passes lines to children, one at a time, and gathers the replies. A whole trial
 * is one request, so that the controller sleeps while the probes take turns.
 */
static void serve_ask(const struct message *request, struct buffer *out)
{
	char **ids = message_all(request, "child"), **lines = message_all(request, "say");

	for (size_t i = 0; ids[i]; i++)
		child_find(parse_number(ids[i]))->time_left_ns = time_limit_ns(request);
	/* Sharing the probes' CPU keeps it from going idle between turns. */
	if (message_text(request, "cpu"))
		process_pin(message_number(request, "cpu"));
	for (size_t i = 0; ids[i] && lines[i]; i++) {
		struct child *child = child_find(parse_number(ids[i]));

		if (child->time_left_ns)
			child_send_line(child, lines[i]);
		put_child_reply(child, out);
	}
	process_unpin();
	free(ids);
	free(lines);
}

/* Lets a waiting child become its command, and times it from here to its exit. */
static void serve_run(const struct message *request, struct buffer *out)
{
	struct child *child = child_find(message_number(request, "child"));
	char status_path[64];

	child->time_left_ns = time_limit_ns(request);
	uint64_t start = now_ns();

	child_send_line(child, "go");
	bool in_time = child_await_exit(child);
	uint64_t wall_ns = now_ns() - start;

	put_number(out, "timed_out", !in_time);
	child->time_left_ns = NS_PER_MS;
	put_child_reply(child, out);
	snprintf(status_path, sizeof(status_path), "/proc/%ld/status", (long)child->pid);
	put_file(out, "proc_status", status_path);
	child_end(child, wall_ns, out);
}

/* Ends a child, and gives its exit status and output. */
static void serve_end(const struct message *request, struct buffer *out)
{
	child_end(child_find(message_number(request, "child")), 0, out);
}

static const struct {
	const char *verb;
	void (*serve)(const struct message *request, struct buffer *out);
} handlers[] = {
	{ "hello", serve_hello }, { "read", serve_read }, { "list", serve_list }, { "start", serve_start },
	{ "ask", serve_ask },     { "run", serve_run },   { "end", serve_end },   { "write", serve_write },
	{ "lock", serve_lock },   { "furnish", serve_furnish }, { "scratch", serve_scratch }, { "port", serve_port },
	{ "count", serve_count }, { "slice", serve_slice }, { "orphans", serve_orphans }, { "output", serve_output },
	{ "files", serve_files }, { "environment", serve_environment }, { "clocks", serve_clocks }, { "hits", serve_hits },
	{ "switches", serve_switches }, { "attach", serve_attach }, { "attached", serve_attached },
};

int serve_main(void)
{
	struct buffer pending = { 0 }, out = { 0 };
	struct message request;

	group_killer_init();
	scratch_init();
	orphans_init();
	children_init();
	process_init();
	buffer_append(&out, GREETING, strlen(GREETING));
	bool connected = buffer_send(&out, STDOUT_FILENO);

	while (connected && message_receive(&request, &pending, STDIN_FILENO)) {
		size_t i = 0;

		controller_note_input(!request.verb[0]);
		if (!request.verb[0]) {
			message_free(&request);
			continue;
		}
		while (i < COUNT(handlers) && strcmp(handlers[i].verb, request.verb))
			i++;
		if (i == COUNT(handlers))
			die("bad message: unknown verb %.40s", request.verb);
		put_verb(&out, "ok");
		handlers[i].serve(&request, &out);
		put_checksum(&out);
		put_end(&out);
		connected = buffer_send(&out, STDOUT_FILENO);
		message_free(&request);
	}
	buffer_free(&pending);
	buffer_free(&out);
	return 0;
}
