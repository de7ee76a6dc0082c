#include "agent/web/api/stderr_tail.h"

#include <ctype.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include "base/clock.h"

enum { KEPT_BYTES = 2048, PIPE_BYTES = 64 * 1024 };

struct error *stderr_tail_open(struct stderr_tail *tail, int *ret_fd)
{
	int ends[2];

	if (pipe2(ends, O_CLOEXEC) < 0)
		return error_system(errno, "cannot make a pipe");
	/* The program runs as another user, and may open /dev/stderr. */
	fchmod(ends[1], 0622);
	*tail = (struct stderr_tail){.is_open = true, .fd = ends[0]};
	*ret_fd = ends[1];
	return NULL;
}

static void stop_reading(struct stderr_tail *tail)
{
	if (tail->is_open)
		close(tail->fd);
	tail->is_open = false;
}

void stderr_tail_deinit(struct stderr_tail *tail)
{
	stop_reading(tail);
	buffer_deinit(&tail->bytes);
}

static void read_more(struct stderr_tail *tail)
{
	struct buffer *kept = &tail->bytes;
	char bytes[PIPE_BYTES];
	ssize_t size = TEMP_FAILURE_RETRY(read(tail->fd, bytes, sizeof(bytes)));

	if (size <= 0) {
		stop_reading(tail);
		return;
	}
	buffer_add(kept, (struct span){bytes, (size_t)size});
	if (kept->size > KEPT_BYTES) {
		memmove(kept->data, kept->data + kept->size - KEPT_BYTES, KEPT_BYTES);
		kept->size = KEPT_BYTES;
		tail->is_cut = true;
	}
}

bool stderr_tail_await(struct stderr_tail *tail, int fd, uint64_t deadline_ns)
{
	for (;;) {
		struct pollfd ends[] = {{fd, POLLIN}, {tail->is_open ? tail->fd : -1, POLLIN}};

		poll(ends, ARRAY_SIZE(ends), poll_timeout_until(deadline_ns));
		if (ends[1].revents)
			read_more(tail);
		if (ends[0].revents || monotonic_ns() >= deadline_ns)
			return ends[0].revents;
	}
}

char *stderr_tail_text(const struct stderr_tail *tail)
{
	struct span text = buffer_span(&tail->bytes);
	struct span whole_lines = text;
	SCOPED(buffer_deinit) struct buffer plain = {0};

	span_cut(&whole_lines, '\n');
	if (tail->is_cut && span_trim(whole_lines).size)
		text = whole_lines;
	text = span_trim(text);
	for (size_t i = 0; i < text.size; i++) {
		unsigned char c = (unsigned char)text.data[i];

		if (!iscntrl(c) || c == '\n' || c == '\t')
			buffer_add_char(&plain, (char)c);
	}
	return plain.size ? buffer_take_text(&plain) : NULL;
}
