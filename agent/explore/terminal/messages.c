#include "agent/explore/terminal/messages.h"

#include <fcntl.h>
#include <sys/mman.h>

#include "base/log.h"

enum { CHUNK_BYTES = 4096 };

static int held_fd = -1, real_fd = -1;
static struct buffer text;
static size_t printed_size; /* of the text: what came before it was held */

/* Safe where memory has run out. */
static void print_held(void)
{
	char chunk[CHUNK_BYTES];
	ssize_t size;

	if (real_fd < 0)
		return;
	dup2(real_fd, STDERR_FILENO);
	for (off_t at = 0; (size = pread(held_fd, chunk, sizeof(chunk), at)) > 0; at += size)
		if (write(STDERR_FILENO, chunk, (size_t)size) != size)
			break;
}

void messages_watch(void)
{
	log_copy_to(&text);
}

void messages_hold(void)
{
	log_copy_to(NULL);
	printed_size = text.size;
	held_fd = memfd_create("messages", MFD_CLOEXEC);
	real_fd = fcntl(STDERR_FILENO, F_DUPFD_CLOEXEC, 0);
	if (held_fd < 0 || real_fd < 0)
		out_of_memory();
	fcntl(held_fd, F_SETFL, O_APPEND);
	dup2(held_fd, STDERR_FILENO);
	at_quick_exit(print_held);
}

void messages_release(void)
{
	print_held();
	close(TAKE_FD(real_fd));
	close(TAKE_FD(held_fd));
	buffer_deinit(&text);
}

struct span messages_text(void)
{
	ssize_t size;

	while ((size = pread(held_fd, buffer_reserve(&text, CHUNK_BYTES), CHUNK_BYTES,
			     (off_t)(text.size - printed_size))) > 0)
		text.size += (size_t)size;
	return buffer_span(&text);
}
