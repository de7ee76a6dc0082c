/*
 * Frames from a copy of the stack. By the time that is walked, the collector may have put something
 * else where a frame points. So the frame keeps its raw pointers, and when it is named they count
 * only as far as they agree with each other.
 */
#pragma once

#include "symbolize/runtimes/v8/frames.h"

/* What a function's frame holds. Only an interpreted one's `bytecode` is given. */
struct v8_slots {
	uint64_t closure, bytecode, feedback;
	bool is_in_builtins; /* its address: no code object holds that */
};

/*
 * Closures are short-lived, so this keeps another way to a function: by its bytecode or an address
 * in its code, a feedback vector or the function as it was last found. All zeros is an empty one.
 */
struct v8_hints {
	struct idmap vectors, functions;
};

void v8_hints_deinit(struct v8_hints *hints);

/* Rewrites what the step made. */
void v8_defer_frame(struct v8_hints *hints, struct v8_slots slots, struct runtime_frame *frame);

/* Turns a deferred frame into what the kernel side would have made, and leaves others alone. */
bool v8_resolve_frame(const struct v8_namer *namer, struct v8_hints *hints,
		      struct runtime_frame *frame);
