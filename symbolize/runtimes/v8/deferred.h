/*
 * Frames from a copy of the stack. By the time that is walked, the collector may have put something
 * else where a frame points. So the frame keeps its raw pointers, and when it is named they count
 * only as far as they agree with each other.
 */
#pragma once

#include "symbolize/runtimes/v8/frames.h"

/* Rewrites what the step made. `bytecode` is what an interpreted frame holds. */
void v8_defer_frame(uint64_t closure, uint64_t bytecode, struct runtime_frame *frame);

/* Turns a deferred frame into what the kernel side would have made, and leaves others alone. */
bool v8_resolve_frame(const struct v8_namer *namer, struct runtime_frame *frame);
