/* From the tagged words of a V8 frame to the functions that were running in it. */
#pragma once

#include "symbolize/naming.h"
#include "symbolize/runtimes/v8/builtins.h"
#include "symbolize/runtimes/v8/functions.h"

struct v8_namer {
	struct v8_heap heap;
	struct v8_layout layout;
	bool no_inline;
	v8_builtin_vec builtins;
	struct v8_functions functions;
	struct interner names; /* of the last frame */
};

/* `namer` must not move afterwards. */
void v8_namer_init(struct v8_namer *namer, struct v8_heap heap, bool no_inline);
void v8_namer_deinit(struct v8_namer *namer);

/* As runtime_support's `name`. */
bool v8_name_frame(struct v8_namer *namer, const struct runtime_frame *frame, named_frame_vec *ret);
