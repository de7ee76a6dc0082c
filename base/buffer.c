#include "base/buffer.h"

#include <errno.h>
#include <fcntl.h>

#include "base/vec.h"

enum { READ_STEP = 4096 };

void buffer_grow(struct buffer *buffer, size_t extra)
{
	buffer->data = vec_grow(buffer->data, &buffer->capacity, buffer->size + extra + 1, 1);
}

void buffer_add_u64(struct buffer *buffer, uint64_t value)
{
	char digits[20];
	size_t start = sizeof(digits);

	do {
		digits[--start] = (char)('0' + value % 10);
		value /= 10;
	} while (value);
	buffer_add(buffer, (struct span){digits + start, sizeof(digits) - start});
}

void buffer_printf(struct buffer *buffer, const char *format, ...)
{
	for (size_t needed = 0;;) {
		char *end = buffer_reserve(buffer, needed);
		size_t room = buffer->capacity - buffer->size;
		va_list arguments;

		va_start(arguments, format);
		int length = vsnprintf(end, room, format, arguments);
		va_end(arguments);
		if (length < 0)
			out_of_memory();
		needed = (size_t)length;
		if (needed < room) {
			buffer->size += needed;
			return;
		}
	}
}

struct error *buffer_read_fd(struct buffer *buffer, int fd, size_t limit)
{
	for (size_t start = buffer->size; buffer->size - start <= limit;) {
		char *end = buffer_reserve(buffer, READ_STEP);
		ssize_t got = read(fd, end, buffer->capacity - buffer->size - 1);

		if (got == 0)
			return NULL;
		if (got > 0)
			buffer->size += (size_t)got;
		else if (errno != EINTR)
			return error_system(errno, "cannot read");
	}
	return error_system(EFBIG, "over %zu bytes", limit);
}

struct error *buffer_read_file(struct buffer *buffer, const char *path, size_t limit)
{
	AUTO(close) int fd = open(path, O_RDONLY | O_CLOEXEC);

	if (fd < 0)
		return error_system(errno, "%s", path);
	return error_wrap(buffer_read_fd(buffer, fd, limit), "%s", path);
}

const char *buffer_text(struct buffer *buffer)
{
	*buffer_reserve(buffer, 0) = '\0';
	return buffer->data;
}

char *buffer_take_text(struct buffer *buffer)
{
	buffer_text(buffer);

	char *text = buffer->data;
	*buffer = (struct buffer){0};
	return text;
}

void buffer_deinit(struct buffer *buffer)
{
	free(buffer->data);
	*buffer = (struct buffer){0};
}
