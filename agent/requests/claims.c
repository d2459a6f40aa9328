/* Takes and releases claims on scratch folders, and clears the folders whose claim was abandoned. */
#include "claims.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#define SUFFIX ".claim"
#define LONGEST_PATH 4096
#define LONGEST_TEXT 512

/* Writes a claim's text, and returns its length. It names the host: a lock may not reach others on a shared disk. */
static size_t format_claim_text(char text[LONGEST_TEXT])
{
	struct utsname system = { 0 };

	uname(&system);
	return (size_t)snprintf(text, LONGEST_TEXT, "kerncost on %.256s\n", system.nodename);
}

static bool path_of_claim(char path[LONGEST_PATH], const char *folder)
{
	return snprintf(path, LONGEST_PATH, "%s" SUFFIX, folder) < LONGEST_PATH;
}

/* True for a regular file of this user's with one name. Anyone may put a file into /var/tmp. */
static bool is_own_file(int fd)
{
	struct stat status;

	return !fstat(fd, &status) && S_ISREG(status.st_mode) && status.st_uid == geteuid() && status.st_nlink == 1;
}

int claim_take(const char *folder)
{
	char path[LONGEST_PATH], text[LONGEST_TEXT];
	size_t length = format_claim_text(text);

	if (!path_of_claim(path, folder))
		return -1;
	/* A resumed run finds the claim of its earlier attempt. */
	unlink(path);
	int fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);

	/* The text comes last: without it, nobody takes the file for an abandoned claim. */
	if (fd >= 0 && (flock(fd, LOCK_EX) || write(fd, text, length) != (ssize_t)length)) {
		claim_release(folder, fd);
		return -1;
	}
	return fd;
}

void claim_release(const char *folder, int claim)
{
	char path[LONGEST_PATH];

	if (claim < 0)
		return;
	if (is_own_file(claim) && path_of_claim(path, folder))
		unlink(path);
	close(claim);
}

/* True if nobody holds the claim's lock, and this user made it on this host. Takes the lock. */
static bool is_abandoned(int claim)
{
	char wanted[LONGEST_TEXT], actual[LONGEST_TEXT];
	size_t length = format_claim_text(wanted);

	return !flock(claim, LOCK_EX | LOCK_NB) && is_own_file(claim) &&
	       read(claim, actual, sizeof(actual)) == (ssize_t)length && !memcmp(actual, wanted, length);
}

static void clear_if_abandoned(char *path, void (*discard)(const char *folder))
{
	int claim = open(path, O_RDWR | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);

	if (claim >= 0 && is_abandoned(claim)) {
		path[strlen(path) - strlen(SUFFIX)] = '\0';
		discard(path);
		claim_release(path, claim);
	} else if (claim >= 0) {
		close(claim);
	}
}

void claims_clear_abandoned(const char *prefix, void (*discard)(const char *folder))
{
	const char *start = strrchr(prefix, '/') + 1;
	int parent_length = (int)(start - prefix);
	char path[LONGEST_PATH];

	snprintf(path, sizeof(path), "%.*s", parent_length, prefix);
	DIR *parent = opendir(path);

	for (struct dirent *entry; parent && (entry = readdir(parent));) {
		const char *name = entry->d_name, *suffix = strrchr(name, '.');

		if (!strncmp(name, start, strlen(start)) && suffix && !strcmp(suffix, SUFFIX) &&
		    snprintf(path, sizeof(path), "%.*s%s", parent_length, prefix, name) < (int)sizeof(path))
			clear_if_abandoned(path, discard);
	}
	if (parent)
		closedir(parent);
}
