/* Growing buffers, and parsing and writing the messages of the wire format. */
#include "wire.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Far above any real request, so that a stream of noise cannot use up memory. */
#define LINE_LIMIT (16u << 20)
#define FILE_LIMIT (1u << 20)

static const char hex_digits[] = "0123456789ABCDEF";

void buffer_append(struct buffer *buffer, const void *data, size_t length)
{
	if (length == 0)
		return;
	if (buffer->length + length > buffer->capacity) {
		buffer->capacity = 2 * (buffer->length + length);
		buffer->data = resize(buffer->data, buffer->capacity);
	}
	memcpy(buffer->data + buffer->length, data, length);
	buffer->length += length;
}

void buffer_drop_front(struct buffer *buffer, size_t length)
{
	buffer->length -= length;
	memmove(buffer->data, buffer->data + length, buffer->length);
}

void buffer_free(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){ 0 };
}

bool buffer_fill(struct buffer *buffer, int fd)
{
	char chunk[65536];
	ssize_t got;

	do
		got = read(fd, chunk, sizeof(chunk));
	while (got < 0 && errno == EINTR);
	if (got > 0)
		buffer_append(buffer, chunk, (size_t)got);
	return got > 0;
}

char *buffer_take_line(struct buffer *buffer)
{
	char *end = buffer->length ? memchr(buffer->data, '\n', buffer->length) : NULL;

	if (!end)
		return NULL;
	size_t length = (size_t)(end - buffer->data);
	char *line = memcpy(allocate_zeroed(length + 1, 1), buffer->data, length);

	buffer_drop_front(buffer, length + 1);
	return line;
}

bool buffer_send(struct buffer *buffer, int fd)
{
	size_t length = buffer->length, sent = 0;

	buffer->length = 0;
	while (sent < length) {
		ssize_t wrote = write(fd, buffer->data + sent, length - sent);

		if (wrote < 0 && errno != EINTR)
			return false;
		if (wrote > 0)
			sent += (size_t)wrote;
	}
	return true;
}

static int hex_value(char digit)
{
	const char *found = digit ? strchr(hex_digits, digit) : NULL;

	if (!found)
		die("bad message: a %% without two hexadecimal digits");
	return (int)(found - hex_digits);
}

/* Replaces each %XX with its byte. */
static void decode_in_place(char *text)
{
	char *out = text;

	for (; *text; text++) {
		if (*text == '%') {
			int high = hex_value(*++text);

			*out++ = (char)(16 * high + hex_value(*++text));
		} else {
			*out++ = *text;
		}
	}
	*out = '\0';
}

/* Splits a line into a verb and fields. The message takes the line over, and points into it. */
static void parse_line(struct message *message, char *line)
{
	size_t blanks = 0;

	for (const char *at = line; *at; at++)
		blanks += *at == ' ';
	*message = (struct message){ line, allocate_zeroed(blanks + 1, sizeof(struct field)), 0 };
	for (char *blank = strchr(line, ' '); blank; blank = strchr(blank, ' ')) {
		*blank++ = '\0';
		message->fields[message->count++].key = blank;
	}
	for (size_t i = 0; i < message->count; i++) {
		char *equals = strchr(message->fields[i].key, '=');

		if (!equals)
			die("bad message: a field without =");
		*equals = '\0';
		message->fields[i].value = equals + 1;
		decode_in_place(equals + 1);
	}
}

bool message_receive(struct message *message, struct buffer *pending, int fd)
{
	char *line;

	while (!(line = buffer_take_line(pending))) {
		if (pending->length > LINE_LIMIT)
			die("bad message: the line is too long");
		if (!buffer_fill(pending, fd))
			return false;
	}
	parse_line(message, line);
	return true;
}

void message_free(struct message *message)
{
	free(message->verb);
	free(message->fields);
}

const char *message_text(const struct message *message, const char *key)
{
	for (size_t i = 0; i < message->count; i++)
		if (!strcmp(message->fields[i].key, key))
			return message->fields[i].value;
	return NULL;
}

const char *message_required(const struct message *message, const char *key)
{
	const char *text = message_text(message, key);

	if (!text)
		die("bad message: %s needs %s", message->verb, key);
	return text;
}

uint64_t message_number(const struct message *message, const char *key)
{
	return parse_number(message_required(message, key));
}

char **message_all(const struct message *message, const char *key)
{
	char **values = allocate_zeroed(message->count + 1, sizeof(*values));
	size_t found = 0;

	for (size_t i = 0; i < message->count; i++)
		if (!strcmp(message->fields[i].key, key))
			values[found++] = message->fields[i].value;
	return values;
}

void put_verb(struct buffer *out, const char *verb)
{
	buffer_append(out, verb, strlen(verb));
}

void put_bytes(struct buffer *out, const char *key, const char *data, size_t length)
{
	buffer_append(out, " ", 1);
	buffer_append(out, key, strlen(key));
	buffer_append(out, "=", 1);
	for (size_t i = 0; i < length; i++) {
		unsigned char byte = (unsigned char)data[i];
		char escaped[] = { '%', hex_digits[byte >> 4], hex_digits[byte & 15] };

		if (byte <= ' ' || byte > '~' || byte == '%')
			buffer_append(out, escaped, sizeof(escaped));
		else
			buffer_append(out, &byte, 1);
	}
}

void put_text(struct buffer *out, const char *key, const char *text)
{
	put_bytes(out, key, text, strlen(text));
}

void put_number(struct buffer *out, const char *key, int64_t number)
{
	char text[24];

	snprintf(text, sizeof(text), "%" PRId64, number);
	put_text(out, key, text);
}

void put_usage(struct buffer *out, uint64_t wall_ns, const struct usage *usage)
{
	put_number(out, "wall_ns", (int64_t)wall_ns);
	put_number(out, "user_ns", (int64_t)usage->user_ns);
	put_number(out, "sys_ns", (int64_t)usage->sys_ns);
	put_number(out, "minor_faults", (int64_t)usage->minor_faults);
	put_number(out, "major_faults", (int64_t)usage->major_faults);
}

void put_file(struct buffer *out, const char *key, const char *path)
{
	struct buffer content = { 0 };
	int fd = open(path, O_RDONLY | O_NONBLOCK);

	if (fd < 0)
		return;
	do
		errno = 0;
	while (buffer_fill(&content, fd) && content.length < FILE_LIMIT);
	/*
	 * A file may open and then refuse to be read, as cpufreq's do for an offline CPU. EAGAIN is how /dev/kmsg ends,
	 * and EINTR is left over from a read that was repeated.
	 */
	if (content.length || errno == 0 || errno == EAGAIN || errno == EINTR)
		put_bytes(out, key, content.data, content.length);
	close(fd);
	buffer_free(&content);
}

void put_checksum(struct buffer *out)
{
	uint32_t low = 1, high = 0;

	for (size_t i = 0; i < out->length; i++) {
		low = (low + (unsigned char)out->data[i]) % 65521;
		high = (high + low) % 65521;
	}
	put_number(out, "sum", high << 16 | low);
}

void put_end(struct buffer *out)
{
	buffer_append(out, "\n", 1);
}
