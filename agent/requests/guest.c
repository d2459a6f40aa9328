/* Sets up a Linux guest in which the agent is init: its file systems, modules, loopback and serial port. */
#include "guest.h"

#ifdef __linux__
#include <errno.h>
#include <fcntl.h>
#include <net/if.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <termios.h>
#include <unistd.h>

/* The first port is the console on x86; arm64's console is no 8250. */
#ifdef __aarch64__
#define SERIAL_PORT "/dev/ttyS0"
#else
#define SERIAL_PORT "/dev/ttyS1"
#endif

static bool in_guest;

static void make_folders(const char *path)
{
	char partial[4096];

	snprintf(partial, sizeof(partial), "%s/", path);
	for (char *slash = partial; (slash = strchr(slash + 1, '/'));) {
		*slash = '\0';
		mkdir(partial, 0755);
		*slash = '/';
	}
}

static int mount_at(const char *source, const char *path, const char *type, unsigned long flags, const char *options)
{
	make_folders(path);
	return mount(source, path, type, flags, options);
}

static void bring_loopback_up(void)
{
	struct ifreq request = { .ifr_name = "lo" };
	int fd = socket(AF_INET, SOCK_DGRAM, 0);

	request.ifr_flags = IFF_UP | IFF_LOOPBACK | IFF_RUNNING;
	if (fd >= 0) {
		ioctl(fd, SIOCSIFFLAGS, &request);
		close(fd);
	}
}

/* Makes the serial port that leads to the controller standard input and output. */
static void use_serial_port(void)
{
	struct termios mode;
	int fd = open(SERIAL_PORT, O_RDWR | O_NOCTTY);

	if (fd < 0 || tcgetattr(fd, &mode))
		die("kerncost cannot use " SERIAL_PORT ": the kernel needs SERIAL_8250 with two ports, and DEVTMPFS");
	cfmakeraw(&mode);
	/* QEMU paces the port's timeouts by its speed. */
	cfsetspeed(&mode, B115200);
	tcsetattr(fd, TCSANOW, &mode);
	dup2(fd, STDIN_FILENO);
	dup2(fd, STDOUT_FILENO);
	if (fd > STDERR_FILENO)
		close(fd);
}

void guest_prepare(void)
{
	in_guest = true;
	if (mount_at("proc", "/proc", "proc", 0, NULL) || mount_at("sysfs", "/sys", "sysfs", 0, NULL))
		die("kerncost cannot read this kernel's state: it needs PROC_FS and SYSFS");
	mount_at("devtmpfs", "/dev", "devtmpfs", 0, NULL);
	mount_at("devpts", "/dev/pts", "devpts", 0, NULL);
	mount("tracefs", "/sys/kernel/tracing", "tracefs", 0, NULL);
	mount_at("tmpfs", "/dev/shm", "tmpfs", 0, NULL);
	if (symlink("/proc/self/fd", "/dev/fd") || symlink("fd/0", "/dev/stdin") || symlink("fd/1", "/dev/stdout") ||
	    symlink("fd/2", "/dev/stderr"))
		perror("kerncost: /dev");
	bring_loopback_up();
	/* The kernel passes on the flags that it does not know, and the environment's size moves the stack. */
	clearenv();
	setenv("PATH", "/.kerncost/bin:/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", 1);
	setenv("HOME", "/tmp", 1);
	use_serial_port();
	fputs("kerncost: the guest is up\n", stderr);
}

static int load_module(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	int failed = fd < 0 || (syscall(SYS_finit_module, fd, "", 0) && errno != EEXIST);
	int saved_errno = errno;

	if (fd >= 0)
		close(fd);
	errno = saved_errno;
	return failed;
}

/* Does one step of the request "furnish". Returns non-zero, with errno set, if it fails. */
static int run_setup_step(const char *step, const char *path, const struct message *request)
{
	if (!strcmp(step, "module"))
		return load_module(path);
	if (!strcmp(step, "root"))
		return chroot(path) || chdir("/");
	if (!strcmp(step, "unmount"))
		return umount(path);
	if (!strcmp(step, "bind"))
		return mount_at(message_required(request, "source"), path, NULL, MS_BIND | MS_REC, NULL);
	return mount_at(message_required(request, "source"), path, message_required(request, "type"),
			strcmp(step, "share") ? 0 : MS_RDONLY, message_text(request, "options"));
}

void serve_furnish(const struct message *request, struct buffer *out)
{
	if (!in_guest)
		put_text(out, "error", "this is no guest of kerncost's");
	else if (run_setup_step(message_required(request, "step"), message_required(request, "path"), request))
		put_text(out, "error", strerror(errno));
}

#else

void guest_prepare(void)
{
}

void serve_furnish(const struct message *request, struct buffer *out)
{
	(void)request;
	put_text(out, "error", "this is no guest of kerncost's");
}

#endif
