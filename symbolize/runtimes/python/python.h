/* CPython 3.9 to 3.14, as a struct interpreter_support. */
#pragma once

#include "symbolize/runtimes/interpreter.h"

struct error *python_detect(struct binary *binary, struct interpreter *ret);

/* `qualname (path)`, with the line in the frame's own field. */
struct named_frame python_name_frame(struct code_view view, uint32_t position,
				     struct buffer *scratch);
