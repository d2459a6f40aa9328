/* Makes and removes the scratch folders of workloads, and kills the daemons that still work in them. */
#include "scratch.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../children/children.h"
#include "../children/orphans.h"
#include "claims.h"

#define PREFIX "/kerncost-"

static struct folder {
	struct folder *next;
	char *path;
	int claim;
} *folders;
static pid_t agent_pid;
static bool controller_waits;

/* True if the process's working folder is in this folder, even if that has been deleted. */
static bool works_in(pid_t pid, const char *folder)
{
	char path[64], cwd[4096] = "";
	size_t length = strlen(folder);

	snprintf(path, sizeof(path), "/proc/%ld/cwd", (long)pid);
	return readlink(path, cwd, sizeof(cwd) - 1) >= 0 && !strncmp(cwd, folder, length) && strchr("/ ", cwd[length]);
}

/* Kills the daemons that a workload's set-up has started, which are known by their working folder. */
static void end_orphans_in(const char *folder)
{
	char *real = realpath(folder, NULL);

	for (bool killed_one = real != NULL; killed_one;) {
		pid_t *orphans = orphans_list();

		killed_one = false;
		for (const pid_t *pid = orphans; *pid; pid++)
			if (works_in(*pid, real) && kill(*pid, SIGKILL) == 0)
				killed_one = waitpid(*pid, NULL, 0) == *pid;
		free(orphans);
	}
	free(real);
}

/* A source tree can take minutes to remove, which must not pass for a hang. */
static void send_heartbeat_at_times(void)
{
	static unsigned removed;

	if (controller_waits && ++removed % 1000 == 0)
		controller_note_input(true);
}

/* Removes a file, or a folder with all that is in it. Follows no link, and enters no other file system. */
static void remove_tree(int parent, const char *name, dev_t device)
{
	struct stat status;

	if (fstatat(parent, name, &status, AT_SYMLINK_NOFOLLOW))
		return;
	if (S_ISDIR(status.st_mode) && status.st_dev == device) {
		/* Root needs no such help, and must not be led through a link. */
		if (geteuid() != 0)
			fchmodat(parent, name, 0700, 0);
		int fd = openat(parent, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW);
		DIR *folder = fd < 0 ? NULL : fdopendir(fd);

		for (struct dirent *entry; folder && (entry = readdir(folder));)
			if (strcmp(entry->d_name, ".") && strcmp(entry->d_name, ".."))
				remove_tree(fd, entry->d_name, device);
		if (folder)
			closedir(folder);
	}
	unlinkat(parent, name, S_ISDIR(status.st_mode) ? AT_REMOVEDIR : 0);
	send_heartbeat_at_times();
}

static void remove_folder(const char *path)
{
	struct stat status;

	if (lstat(path, &status) == 0 && S_ISDIR(status.st_mode)) {
		end_orphans_in(path);
		remove_tree(AT_FDCWD, path, status.st_dev);
	}
}

/* Gives up the claim on a folder that has been removed, if it is ours. */
static void release_folder(const char *path)
{
	for (struct folder **link = &folders; *link; link = &(*link)->next) {
		struct folder *known = *link;

		if (!strcmp(known->path, path)) {
			claim_release(known->path, known->claim);
			*link = known->next;
			free(known->path);
			free(known);
			return;
		}
	}
}

static void remove_all_folders(void)
{
	controller_waits = false;
	while (folders && getpid() == agent_pid) {
		remove_folder(folders->path);
		release_folder(folders->path);
	}
}

void scratch_init(void)
{
	agent_pid = getpid();
	atexit(remove_all_folders);
}

static void claim_folder(const char *path)
{
	struct folder *new = allocate_zeroed(1, sizeof(*new));

	new->path = strcpy(allocate_zeroed(strlen(path) + 1, 1), path);
	new->claim = claim_take(path);
	new->next = folders;
	folders = new;
}

void serve_scratch(const struct message *request, struct buffer *out)
{
	const char *path = message_required(request, "path"), *name = strrchr(path, '/');

	if (!name || strncmp(name, PREFIX, strlen(PREFIX)))
		die("bad message: the name of a scratch folder starts with kerncost-");
	controller_waits = true;
	if (!strcmp(name, PREFIX)) {
		claims_clear_abandoned(path, remove_folder);
		return;
	}
	remove_folder(path);
	release_folder(path);
	if (!message_text(request, "make"))
		return;
	/* First, so that there is never a folder without its claim. */
	claim_folder(path);
	if (mkdir(path, 0700)) {
		put_text(out, "error", strerror(errno));
		release_folder(path);
		return;
	}
	if (message_text(request, "user")) {
		uint64_t user = message_number(request, "user");

		if (lchown(path, (uid_t)user, (gid_t)user))
			put_text(out, "error", strerror(errno));
	}
}
