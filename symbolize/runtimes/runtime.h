/*
 * The runtime of one running process, such as a JVM, read from outside. All reading is done in
 * jobs, so a process whose memory hangs costs only its own names.
 */
#pragma once

#include "base/idmap.h"
#include "base/interner.h"
#include "symbolize/process/tracker.h"
#include "symbolize/runtimes/support.h"

/* It lasts as long as its space. */
struct runtime;

/* What has been found in each binary. All zeros, but for `naming`, is an empty one. */
struct runtimes {
	const struct naming_options *naming;
	bool is_off; /* none is looked for */
	struct idmap by_binary;
	struct interner warnings;
	VEC(struct runtime *) learners; /* that have frames to learn, with a reference each */

	/* When one last became ready, or a frame could not be read. Any thread may look. */
	_Atomic uint64_t unsettled_ns;
};

void runtimes_deinit(struct runtimes *runtimes);

/* Whether the binary holds that runtime, in a build that we know. It reads the file in place. */
bool runtime_is_known_in(struct binary *binary, enum runtime_kind kind);

enum runtime_state {
	RUNTIME_ABSENT,
	RUNTIME_STARTING,
	RUNTIME_REFUSED, /* with a warning */
	RUNTIME_READY,
};

/* Looks for one in the space, if that has changed since the last call. `space` may be NULL. */
enum runtime_state runtimes_attach(struct runtimes *runtimes, struct space *space);

/* NULL unless it is ready. `space` may be NULL. */
struct runtime *runtime_of(const struct space *space);

const struct runtime_description *runtime_description(const struct runtime *runtime);

/* Whether runtime_step() is for the code at `address`. Accepts NULL. */
bool runtime_owns(const struct runtime *runtime, uint64_t address, bool is_generated);

/*
 * V8 maps its builtins again beside each heap's code. If `mapping` is such a one, this is how far
 * it lies from the runtime's own range, and otherwise 0. Accepts a NULL runtime.
 */
uint64_t runtime_shift(const struct runtime *runtime, const struct mapping *mapping);

/* Steps to the caller, and appends the frame's address and tagged words. */
enum walk_end runtime_step(struct runtime *runtime, uint64_t shift,
			   struct unwind_registers *registers, struct unwind_memory *memory,
			   u64_vec *words);

/* Notes the frames in a list of words whose names are not known, for the next of the two below. */
void runtime_want(struct runtime *runtime, const uint64_t *words, size_t count);

/* Read the wanted names, in one job for each runtime, and keep them. */
void runtime_learn(struct runtime *runtime);
void runtimes_learn(struct runtimes *runtimes);

/* Tells a frame from every other, of any process. */
uint64_t runtime_frame_key(const struct runtime *runtime, const struct runtime_frame *frame);

/* Replaces the content of `ret`, learning it if need be. The spans last until the next call. */
bool runtime_name_frame(struct runtime *runtime, const struct runtime_frame *frame,
			named_frame_vec *ret);

/* Its own name for a thread; or empty. It lasts until the next call. */
struct span runtime_name_thread(struct runtime *runtime, pid_t tid);
