/*
 * What it takes to walk a runtime whose frames lie on the native stack. To add one: a step function
 * in bpf/shared/runtimes/ (see bpf/shared/runtime.h), a bpf/NAME.bpf.c, a folder here that fills in
 * this struct, and a row in each of runtime.c and agent/capture/bpf_engine/runtime_programs.c.
 *
 * The calls for one process come one at a time, though not always on one thread. Those for
 * different processes may overlap, so keep no global state. All that is read from a process is
 * hostile.
 */
#pragma once

#include "bpf/shared/runtime.h"
#include "symbolize/binary/binary.h"
#include "symbolize/target/stack_copy.h"
#include "symbolize/target/tasks.h"

enum { MAX_RUNTIME_RANGES = 4 };

/* One process that has the runtime's binary mapped. All of it outlives the reader. */
struct runtime_site {
	pid_t pid;
	const void *facts;  /* what `detect` found */
	uint64_t load_bias; /* added to an address in the binary, it gives that in the process */
	struct target_memory *memory; /* its cache is emptied before each batch of calls */
	int root_fd;		      /* for target_root_open() */
	const struct naming_options *naming;
};

/* What the walk needs to know. It is asked once, and holds while the process runs. */
struct runtime_description {
	struct runtime_layout layout; /* its kind and serial are preset */
	char version[32];	      /* for `doctor`, as in "HotSpot 21" */
	char advice[160];	      /* likewise: what would sharpen its frames; or empty */

	/* The code that `step` is for, wherever else it is mapped too. Unused ranges are zeros. */
	struct runtime_range {
		uint64_t start, end;
	} ranges[MAX_RUNTIME_RANGES];
	bool owns_generated_code; /* all anonymous executable memory too */
};

/* Its callbacks share a `reader`, which `attach` makes. */
struct runtime_support {
	/* Whether a file of this base name is worth a look. A JIT's main program always gets one.
	 */
	bool (*is_likely_file)(struct span name);

	/*
	 * Leaves `ret_facts` empty if the binary does not hold the runtime, which must be quick to
	 * tell. Otherwise it appends all that is needed of the binary, which the later calls cannot
	 * read. An error is the one warning for a runtime that we cannot walk.
	 */
	struct error *(*detect)(struct binary *binary, struct buffer *ret_facts);

	/* Leaves `*ret_reader` NULL while the runtime is starting, and is then called again. */
	struct error *(*attach)(const struct runtime_site *site, struct runtime_description *ret,
				void **ret_reader);

	/* The shared step function, with a state that the reader keeps. */
	enum walk_end (*step)(void *reader, const struct runtime_layout *layout,
			      struct unwind_registers *registers, struct unwind_memory *memory,
			      struct runtime_frame *ret);

	/*
	 * Appends what a frame with tagged words stands for: its function, then those inlined into
	 * it. It may be nothing, which hides the frame. False unless the answer is certain; the
	 * frame is then named by its address. It is called within milliseconds of a frame's first
	 * sample, and the answer is kept. The spans last until the next call.
	 */
	bool (*name)(void *reader, const struct runtime_frame *frame, named_frame_vec *ret);

	/*
	 * Optional. Appends the runtime's own name for a thread, given by its id in its namespace
	 * and the kernel's name for it.
	 */
	bool (*name_thread)(void *reader, pid_t inner_tid, struct task_name kernel_name,
			    struct buffer *ret);

	/* The bytes in its caches, and a call that empties them. */
	size_t (*cache_size)(const void *reader);
	void (*forget)(void *reader);

	void (*free)(void *reader);
};
