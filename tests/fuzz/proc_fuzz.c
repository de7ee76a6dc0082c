/* The bytes as each file of a process in /proc, where it chooses names, paths and arguments. */
#include <assert.h>

#include "agent/jit_maps/jvm.h"
#include "base/pidfd.h"
#include "symbolize/target/proc.h"
#include "tests/fuzz/fuzz.h"

static struct span content;

/* fuzz.mk has the linker send every call of buffer_read_file() here. */
struct error *__wrap_buffer_read_file(struct buffer *buffer, const char *path, size_t limit);

struct error *__wrap_buffer_read_file(struct buffer *buffer, const char *path, size_t limit)
{
	buffer_add(buffer, content);
	return NULL;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	AUTO(close) int pidfd = pidfd_of(getpid());
	struct runtime_process jvm = {.pid = getpid(), .pidfd = pidfd, .root_fd = -1};
	SCOPED(process_maps_deinit) struct process_maps maps = {0};
	struct process_identity identity;
	struct process_stat stat;

	content = fuzz_span(data, size);
	if (process_read_stat(jvm.pid, &stat))
		assert(span_contains(content, span_of(stat.name)));
	process_identify(jvm.pid, &identity);
	process_maps_read(&maps, jvm.pid);
	if (jvm_read_flags(&jvm).keeps_frame_pointers)
		assert(span_contains(content, SPAN("+PreserveFramePointer")));
	return 0;
}
