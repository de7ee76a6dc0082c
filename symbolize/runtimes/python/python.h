/* CPython 3.9 to 3.15. */
#pragma once

#include "symbolize/runtimes/interpreter.h"

extern const struct interpreter_support python_support;

/* `qualname (path)`, with the line in the frame's own field. */
struct named_frame python_name_frame(struct code_view view, uint32_t position,
				     struct buffer *scratch);
