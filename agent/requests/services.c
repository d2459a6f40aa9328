/* Watches running processes, on Linux. Other systems give only the time. */
#include "services.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#ifdef __linux__
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "perf_event.h"

enum { DUMMY_EVENT = 9, SAMPLE_TID = 2 };
enum { SAMPLE_ID_ALL = 1 << 18, CONTEXT_SWITCH = 1 << 26 };
enum { RECORD_SWITCH_CPU_WIDE = 15, IS_SWITCH_OUT = 1 << 13 };
#define DISABLE_EVENT _IO('$', 1)
/* Where the first page of a ring buffer says how much has been written. */
#define DATA_HEAD_OFFSET 1024
/* With 4 KiB pages, room for 5,000 switches. Later ones are lost, which only shortens the sample. */
#define RING_PAGES 64

struct switch_record {
	uint32_t type;
	uint16_t misc, size;
	uint32_t other_pid, other_tid, pid, tid;
};

static void sleep_ms(uint64_t ms)
{
	struct timespec left = { (time_t)(ms / 1000), (long)(ms % 1000 * NS_PER_MS) };

	while (nanosleep(&left, &left) < 0 && errno == EINTR)
		continue;
}

static void put_cpu_time(struct buffer *out, const char *pid)
{
	clockid_t clock;
	struct timespec used;

	if (!clock_getcpuclockid((pid_t)parse_number(pid), &clock) && !clock_gettime(clock, &used))
		put_number(out, pid, (int64_t)used.tv_sec * 1000000000 + used.tv_nsec);
}

void serve_hits(const struct message *request, struct buffer *out)
{
	struct event_attributes event = { .type = TRACEPOINT, .size = sizeof(event), .flags = INHERIT };
	char **tasks = message_all(request, "task");
	int *fds = allocate_zeroed(request->count, sizeof(int)), error = 0;
	size_t opened = 0;
	uint64_t total = 0, count;

	event.config = message_number(request, "tracepoint");
	/* A service can have more threads than the usual limit has descriptors. */
	lift_descriptor_limit();
	for (char **task = tasks; *task && !error; task++) {
		int fd = (int)syscall(SYS_perf_event_open, &event, (pid_t)parse_number(*task), -1, -1, CLOSE_ON_EXEC);

		if (fd >= 0)
			fds[opened++] = fd;
		else if (errno != ESRCH)
			error = errno;
	}
	restore_descriptor_limit();
	uint64_t start = now_ns();

	if (!error)
		sleep_ms(message_number(request, "ms"));
	for (size_t i = 0; i < opened; i++)
		if (read(fds[i], &count, sizeof(count)) == sizeof(count))
			total += count;
	put_number(out, "wall_ns", (int64_t)(now_ns() - start));
	put_number(out, "hits", (int64_t)total);
	if (error)
		put_text(out, "error", strerror(error));
	while (opened)
		close(fds[--opened]);
	free(fds);
	free(tasks);
}

/* Adds the processes in a ring buffer that was never read, and so has not wrapped, as one field. */
static void put_switches(struct buffer *out, const char *ring, size_t page)
{
	uint64_t written = __atomic_load_n((const uint64_t *)(ring + DATA_HEAD_OFFSET), __ATOMIC_ACQUIRE);
	struct switch_record record;
	struct buffer pids = { 0 };
	char text[16];

	for (size_t at = 0; at + sizeof(record) <= written && at + sizeof(record) <= RING_PAGES * page; at += record.size) {
		memcpy(&record, ring + page + at, sizeof(record));
		if (!record.size)
			break;
		if (record.type == RECORD_SWITCH_CPU_WIDE && (record.misc & IS_SWITCH_OUT))
			buffer_append(&pids, text, (size_t)snprintf(text, sizeof(text), "%d_", (int)record.other_pid));
	}
	put_bytes(out, "cpu", pids.length ? pids.data : "", pids.length);
	buffer_free(&pids);
}

void serve_switches(const struct message *request, struct buffer *out)
{
	struct event_attributes event = { .type = SOFTWARE, .size = sizeof(event), .config = DUMMY_EVENT,
					  .sample_type = SAMPLE_TID, .flags = SAMPLE_ID_ALL | CONTEXT_SWITCH };
	size_t page = (size_t)sysconf(_SC_PAGESIZE), size = (RING_PAGES + 1) * page, opened = 0;
	int cpus = (int)sysconf(_SC_NPROCESSORS_CONF), error = 0;
	struct ring {
		int fd;
		char *memory;
	} *rings = allocate_zeroed((size_t)cpus, sizeof(*rings));

	for (int cpu = 0; cpu < cpus && !error; cpu++) {
		int fd = (int)syscall(SYS_perf_event_open, &event, -1, cpu, -1, CLOSE_ON_EXEC);
		/* Writable, so that the kernel stops when it is full and overwrites nothing. */
		char *memory = fd < 0 ? MAP_FAILED : mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

		if (memory != MAP_FAILED) {
			rings[opened++] = (struct ring){ fd, memory };
			continue;
		}
		/* ENODEV is an offline CPU. */
		error = errno == ENODEV ? 0 : errno;
		if (fd >= 0)
			close(fd);
	}
	if (error)
		put_text(out, "error", strerror(error));
	else
		sleep_ms(message_number(request, "ms"));
	for (size_t i = 0; i < opened; i++)
		ioctl(rings[i].fd, DISABLE_EVENT, 0);
	for (size_t i = 0; i < opened; i++) {
		put_switches(out, rings[i].memory, page);
		munmap(rings[i].memory, size);
		close(rings[i].fd);
	}
	free(rings);
}

#else

static void put_cpu_time(struct buffer *out, const char *pid)
{
	(void)out;
	(void)pid;
}

void serve_hits(const struct message *request, struct buffer *out)
{
	(void)request;
	put_text(out, "error", "this takes Linux");
}

void serve_switches(const struct message *request, struct buffer *out)
{
	serve_hits(request, out);
}

#endif

void serve_clocks(const struct message *request, struct buffer *out)
{
	char **pids = message_all(request, "pid");

	put_number(out, "now_ns", (int64_t)now_ns());
	for (char **pid = pids; *pid; pid++)
		put_cpu_time(out, *pid);
	free(pids);
}
