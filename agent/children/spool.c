/* Keeps a long output in a temporary file, from which the controller reads it in pieces. */
#include "spool.h"

#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/statvfs.h>
#include <unistd.h>

/* For a file system that does not tell its size, such as a guest's ramfs. */
#define UNKNOWN_ROOM (32u << 20)
#define LONGEST_READ (16u << 20)

struct spool {
	int fd;
	uint64_t size, room;
	bool is_whole;
};

static int published_fd = -1;

struct spool *spool_open(const char *folder)
{
	char path[4096];
	struct statvfs disk;

	snprintf(path, sizeof(path), "%s/kerncost-output-XXXXXX", folder);
	int fd = mkstemp(path);

	if (fd < 0)
		return NULL;
	unlink(path);
	fcntl(fd, F_SETFD, FD_CLOEXEC);
	struct spool *spool = allocate_zeroed(1, sizeof(*spool));

	spool->fd = fd;
	spool->is_whole = true;
	/* A command that prints for ever must not fill the disk. */
	spool->room = !fstatvfs(fd, &disk) && disk.f_blocks ? (uint64_t)disk.f_bavail * disk.f_frsize / 2 : UNKNOWN_ROOM;
	return spool;
}

void spool_append(struct spool *spool, const char *data, size_t length)
{
	if (!spool || !spool->is_whole || !length)
		return;
	spool->size += length;
	spool->is_whole = spool->size <= spool->room && write(spool->fd, data, length) == (ssize_t)length;
}

static void discard_published(void)
{
	if (published_fd >= 0)
		close(published_fd);
	published_fd = -1;
}

void spool_publish(struct spool *spool, struct buffer *out)
{
	if (!spool)
		return;
	discard_published();
	if (spool->is_whole) {
		published_fd = spool->fd;
		put_number(out, "output_size", (int64_t)spool->size);
	} else {
		close(spool->fd);
	}
	free(spool);
}

void serve_output(const struct message *request, struct buffer *out)
{
	if (!message_text(request, "length")) {
		discard_published();
		return;
	}
	uint64_t length = message_number(request, "length"), offset = message_number(request, "offset");

	if (length > LONGEST_READ)
		die("bad message: the length is too large");
	char *data = allocate_zeroed(length + 1, 1);

	if (pread(published_fd, data, length, (off_t)offset) == (ssize_t)length)
		put_bytes(out, "data", data, length);
	else
		put_text(out, "error", "the file is short");
	free(data);
}
