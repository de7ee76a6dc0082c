/* Walks an interpreter's frames from userspace, with the functions that the kernel side runs. */
#pragma once

#include "bpf/shared/interpreter_walk.h"
#include "symbolize/runtimes/interpreter.h"
#include "symbolize/target/stack_copy.h"

/* The caller frees it. `memory` is borrowed. */
struct interpreter_walk *interpreter_walk_new(const struct interpreter_layout *layout,
					      struct target_memory *memory, uint32_t pid);

/* Is given each function, with its bytes behind it, before the first word that names it. */
typedef void code_taker(void *context, const struct interpreted_code *code);

/* Appends the words of a thread that stands still, as the kernel side would. Set `tid` and
 * `thread_pointer` first. */
void interpreter_walk_thread(struct interpreter_walk *walk, uint32_t max_depth, code_taker *take,
			     void *context, u64_vec *words);

/* Reads a function again. The result lies in `walk`. */
const struct interpreted_code *interpreter_walk_reread(struct interpreter_walk *walk,
						       const struct interpreted_code *code);

UNWIND_INLINE bool read_memory(struct interpreter_walk *walk, __u64 address, __u64 size, void *ret)
{
	return target_memory_read(walk->memory, address, size, ret);
}

UNWIND_INLINE __u64 read_text_size(struct interpreter_walk *walk, __u64 address)
{
	SCOPED(buffer_deinit) struct buffer text = {0};

	target_memory_append_string(walk->memory, address, sizeof(walk->text), &text);
	return text.size;
}
