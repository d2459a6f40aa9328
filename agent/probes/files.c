/* Probes of system calls on one cached scratch file, on /dev/zero and on /dev/null. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "pages.h"
#include "probe.h"

static char file_name[] = "kerncost-XXXXXX";
static int fd;
static char *data;
static size_t size;

static void remove_file(void)
{
	unlink(file_name);
}

/* The name is relative, so that the depth of TMPDIR does not change the cost of a lookup. */
static void create_file(void)
{
	const char *folder = getenv("TMPDIR");

	if (!folder || !*folder)
		folder = "/tmp";
	if (chdir(folder) || (fd = mkstemp(file_name)) < 0)
		die("cannot create a file in %s: %s", folder, strerror(errno));
}

static void check_transfer(ssize_t moved, const char *call)
{
	if (moved < 0)
		die_errno(call);
	if ((size_t)moved != size)
		die("%s moved %zd of %zu bytes", call, moved, size);
}

static void setup_data(const struct message *parameters)
{
	size = (size_t)message_number(parameters, "size");
	data = memset(map_pages(NULL, size), 'k', size);
}

static void setup_named_file(const struct message *parameters)
{
	(void)parameters;
	create_file();
	atexit(remove_file);
	close(fd);
}

static void setup_open_file(const struct message *parameters)
{
	setup_data(parameters);
	create_file();
	remove_file();
	check_transfer(pwrite(fd, data, size, 0), "pwrite");
}

static void setup_device(const struct message *parameters, const char *path, int mode)
{
	setup_data(parameters);
	if ((fd = open(path, mode)) < 0)
		die_errno(path);
}

static void setup_zero(const struct message *parameters)
{
	setup_device(parameters, "/dev/zero", O_RDONLY);
}

static void setup_null(const struct message *parameters)
{
	setup_device(parameters, "/dev/null", O_WRONLY);
}

static void run_open_close(uint64_t calls)
{
	while (calls--)
		if (close(open(file_name, O_RDONLY)))
			die("cannot open and close the scratch file %s", file_name);
}

static void run_stat(uint64_t calls)
{
	struct stat status;

	while (calls--)
		if (stat(file_name, &status))
			die_errno("stat");
}

static void run_read_file(uint64_t calls)
{
	while (calls--)
		check_transfer(pread(fd, data, size, 0), "pread");
}

static void run_write_file(uint64_t calls)
{
	while (calls--)
		check_transfer(pwrite(fd, data, size, 0), "pwrite");
}

static void run_read(uint64_t calls)
{
	while (calls--)
		check_transfer(read(fd, data, size), "read");
}

static void run_write(uint64_t calls)
{
	while (calls--)
		check_transfer(write(fd, data, size), "write");
}

const struct probe file_probes[] = {
	{ .name = "open_close", .setup = setup_named_file, .run = run_open_close },
	{ .name = "stat", .setup = setup_named_file, .run = run_stat },
	{ .name = "read_file", .setup = setup_open_file, .run = run_read_file },
	{ .name = "write_file", .setup = setup_open_file, .run = run_write_file },
	{ .name = "read_zero", .setup = setup_zero, .run = run_read },
	{ .name = "write_null", .setup = setup_null, .run = run_write },
	{ 0 },
};
