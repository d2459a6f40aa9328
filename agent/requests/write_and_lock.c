/* Writes files, atomically if asked, and takes the lock that keeps a second controller off the machine. */
#include "write_and_lock.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

/* The guard takes the lock for a moment every second, and an agent that was hung up on needs time to end. */
#define LOCK_WAIT_NS (3000 * NS_PER_MS)

static bool write_and_close(int fd, const char *text, bool durably)
{
	struct buffer content = { 0 };

	if (fd < 0)
		return false;
	buffer_append(&content, text, strlen(text));
	bool written = buffer_send(&content, fd) && (!durably || fsync(fd) == 0);
	int saved_errno = errno;

	buffer_free(&content);
	close(fd);
	errno = saved_errno;
	return written;
}

/* Creates or replaces a file, so that after a crash it has the old text or the new one. */
static bool replace_file(const char *path, const char *text, mode_t mode)
{
	char temporary[4096];

	snprintf(temporary, sizeof(temporary), "%s.kerncost-new", path);
	if (!write_and_close(open(temporary, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, mode), text, true) ||
	    rename(temporary, path)) {
		int saved_errno = errno;

		unlink(temporary);
		errno = saved_errno;
		return false;
	}
	int folder = open(dirname(temporary), O_RDONLY);

	/* Not every file system can do this. */
	if (folder >= 0) {
		fsync(folder);
		close(folder);
	}
	return true;
}

void serve_write(const struct message *request, struct buffer *out)
{
	const char *path = message_required(request, "path"), *text = message_required(request, "content");
	bool written;

	if (message_text(request, "mode"))
		written = replace_file(path, text, (mode_t)message_number(request, "mode"));
	else
		written = write_and_close(open(path, O_WRONLY | O_TRUNC), text, false);
	if (!written)
		put_text(out, "error", strerror(errno));
}

void serve_lock(const struct message *request, struct buffer *out)
{
	const struct timespec pause = { .tv_nsec = 20000000 };
	const char *path = message_required(request, "path");
	const int flags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
	/* Linux refuses O_CREAT on another user's file in /tmp, even if it exists. */
	int fd = open(path, flags);

	if (fd < 0 && (fd = open(path, flags | O_CREAT, 0600)) >= 0)
		fchmod(fd, (mode_t)message_number(request, "mode"));
	if (fd < 0) {
		put_text(out, "error", strerror(errno));
		return;
	}
	for (uint64_t start = now_ns(); flock(fd, LOCK_EX | LOCK_NB); nanosleep(&pause, NULL)) {
		if (now_ns() - start > LOCK_WAIT_NS) {
			put_number(out, "busy", 1);
			close(fd);
			return;
		}
	}
}
