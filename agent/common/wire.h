/*
 * The wire format: one message a line, "verb key=value key=value", with values
 * percent-encoded. A key may repeat. docs/architecture.md lists the verbs.
 */
#ifndef KERNCOST_WIRE_H
#define KERNCOST_WIRE_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "util.h"

/* Bytes that grow as needed. All zeros is an empty buffer. */
struct buffer {
	char *data;
	size_t length, capacity;
};

struct field {
	char *key, *value;
};

struct message {
	char *verb; /* owns the text that the fields point into */
	struct field *fields;
	size_t count;
};

void buffer_append(struct buffer *buffer, const void *data, size_t length);
void buffer_drop_front(struct buffer *buffer, size_t length);
void buffer_free(struct buffer *buffer);
/* Appends what one read() gives; false at the end of the file or on an error. */
bool buffer_fill(struct buffer *buffer, int fd);
/* Removes the first whole line and returns it for the caller to free, or NULL. */
char *buffer_take_line(struct buffer *buffer);
/* Writes and empties the buffer; false if the other end is gone. */
bool buffer_send(struct buffer *buffer, int fd);

/* Blocks for the next message; false at the end of the file. */
bool message_receive(struct message *message, struct buffer *pending, int fd);
void message_free(struct message *message);
/* Returns the first value of a key, or NULL. */
const char *message_text(const struct message *message, const char *key);
/* These two end the program if the key is missing. */
const char *message_required(const struct message *message, const char *key);
uint64_t message_number(const struct message *message, const char *key);
/* Returns every value of a key, in a NULL-terminated array for the caller to free. */
char **message_all(const struct message *message, const char *key);

/* A message is written as put_verb(), any number of fields, and put_end(). */
void put_verb(struct buffer *out, const char *verb);
void put_bytes(struct buffer *out, const char *key, const char *data, size_t length);
void put_text(struct buffer *out, const char *key, const char *text);
void put_number(struct buffer *out, const char *key, int64_t number);
void put_usage(struct buffer *out, uint64_t wall_ns, const struct usage *usage);
/* Adds a file's content, or nothing if the file cannot be read. */
void put_file(struct buffer *out, const char *key, const char *path);
/* Adds the Adler-32 of the line so far. A digit that a serial port drops must not pass for a result. */
void put_checksum(struct buffer *out);
void put_end(struct buffer *out);

#endif
