/*
 * The stack walk in userspace, over a copy of the stack. It finishes the samples that BPF could
 * not, and serves the perf engine and `perf record --call-graph dwarf` files.
 */
#pragma once

#include "symbolize/process/tracker.h"
#include "symbolize/runtimes/runtime.h"
#include "symbolize/target/stack_copy.h"
#include "symbolize/unwind/table.h"

struct interpreter_layout;

struct walk_request {
	struct space *space; /* NULL gives the first address alone, truncated */
	uint64_t time_ns;
	struct unwind_registers registers;
	const struct stack_piece *pieces; /* in order of address, maybe with holes between */
	size_t piece_count;
	size_t max_frames;
	struct runtime *runtime;		      /* or NULL */
	const struct interpreter_layout *interpreter; /* or NULL */
	struct target_memory *live;		      /* the process, if it still runs; or NULL */
	uint64_t *ret_last_pc;			      /* where the walk ended; or NULL */
};

struct unwinder;

/* The parts of tables are built when first needed. Past `budget_bytes` the least recently used go.
 */
struct unwinder *unwinder_new(size_t budget_bytes);

void unwinder_free(struct unwinder *unwinder);
DEFINE_AUTO(struct unwinder, unwinder_free)

/* The part that holds an address. It lasts until the next call. NULL if the file does not answer.
 */
const struct unwind_table *unwinder_part(struct unwinder *unwinder, struct binary *binary,
					 uint64_t elf_vaddr);

/* The bytes that its tables take now. */
size_t unwinder_size(const struct unwinder *unwinder);

/*
 * Appends the addresses that name the frames, leaf first, starting with the frame of the registers
 * given, each followed by the tagged words of a runtime, if any. An address that is in no
 * executable mapping ends the walk, and is kept only if it is exact. Returns WALK_COMPLETE or
 * WALK_TRUNCATED.
 */
enum walk_end unwinder_walk(struct unwinder *unwinder, const struct walk_request *request,
			    u64_vec *addresses);
