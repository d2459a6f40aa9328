/*
 * The agent's child processes. Each leads a process group, applies its settings,
 * reports them, and waits for "go" before it becomes a command or a probe.
 */
#ifndef KERNCOST_CHILDREN_H
#define KERNCOST_CHILDREN_H

#include <sys/types.h>

#include "../common/wire.h"

/* Where a probe finds its connection to the agent. */
#define PROBE_CONTROL_FD 3

struct child {
	struct child *next;
	pid_t pid;
	bool is_probe;
	/* What its group is sent first, if it is to have time to end by itself; else 0. */
	int stop_signal;
	int control_fd, output_fd; /* -1 once they have ended */
	struct buffer control;
	/* A flood of output keeps its start and its end. */
	struct buffer output_head, output_tail;
	uint64_t output_dropped;
	/* If the request named a folder for it, such a flood is also kept whole. */
	char *spool_folder;
	struct spool *spool;
	/* What is left of the time limit of the request under way; 0 once it has run out. */
	uint64_t time_left_ns;
};

/* Installs the signal handlers, and has all children ended when the agent exits. */
void children_init(void);
/* From now on the agent ends, as if hung up on, when the controller has been silent for this long. */
void controller_set_timeout(unsigned seconds);
/* Restarts that timeout, as any input does. An empty line is a heartbeat, and is echoed. */
void controller_note_input(bool heartbeat);
/* Forks a child for the request. Returns NULL, with errno set, if the system has no room for another process. */
struct child *child_start(const struct message *request);
/* Returns the child with this id. An unknown id ends the agent. */
struct child *child_find(uint64_t pid);
bool child_exists(pid_t pid);
void child_send_line(struct child *child, const char *line);
/* Returns the child's next line, for the caller to free; NULL if it has ended or its time has run out. */
char *child_receive_line(struct child *child);
/* Waits for the child to exit; false if its time runs out first. It stays a zombie, so its state can be read. */
bool child_await_exit(struct child *child);
/* Ends the whole group, adds the exit status, usage and output to out, and frees the child. */
void child_end(struct child *child, uint64_t wall_ns, struct buffer *out);

#endif
