/* Describes files and the environment, so that the controller can tell when an input has changed. */
#include "inputs.h"

#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

/* Reading a larger file would take long, and would change what the page cache holds. */
#define LARGEST_HASHED (64 << 20)

extern char **environ;

/* Computes a file's FNV-1a hash. Returns false if the file cannot be read. */
static bool hash_file(const char *path, uint64_t *hash)
{
	static unsigned char block[1 << 16];
	int fd = open(path, O_RDONLY | O_NONBLOCK);
	ssize_t length = -1;

	*hash = UINT64_C(0xcbf29ce484222325);
	while (fd >= 0 && (length = read(fd, block, sizeof(block))) > 0)
		for (ssize_t i = 0; i < length; i++)
			*hash = (*hash ^ block[i]) * UINT64_C(0x100000001b3);
	if (fd >= 0)
		close(fd);
	return length == 0;
}

void serve_files(const struct message *request, struct buffer *out)
{
	char **paths = message_all(request, "path");
	bool with_digest = message_text(request, "digest") != NULL;

	for (size_t i = 0; paths[i]; i++) {
		char key[24], facts[100];
		struct stat status;
		uint64_t hash = 0;

		if (stat(paths[i], &status) || !S_ISREG(status.st_mode))
			continue;
		uint64_t mtime = (uint64_t)status.st_mtim.tv_sec * 1000000000u + (uint64_t)status.st_mtim.tv_nsec;

		/* Where the content is not read, the time of its last change stands for it. */
		if (with_digest && (!status.st_size || status.st_size > LARGEST_HASHED || !hash_file(paths[i], &hash)))
			hash = status.st_size ? mtime : 0;
		snprintf(key, sizeof(key), "%zu", i);
		snprintf(facts, sizeof(facts), "%lld %" PRIu64 " %d %016" PRIx64, (long long)status.st_size, mtime,
			 (status.st_mode & 0111) != 0, hash);
		put_text(out, key, facts);
	}
	free(paths);
}

void serve_environment(const struct message *request, struct buffer *out)
{
	(void)request;
	for (char **variable = environ; *variable; variable++)
		put_text(out, "env", *variable);
}
