/* C++ and Rust names, as people write them. */
#pragma once

#include "base/buffer.h"

static inline bool may_be_mangled(struct span name)
{
	return span_starts_with(name, SPAN("_Z")) || span_starts_with(name, SPAN("_R"));
}

/*
 * `name` demangled, without parameter lists or Rust hashes, in `scratch`; or `name` itself if it is
 * not mangled. Cheap for the latter. Time and stack are bounded for any input.
 */
struct span demangle(struct span name, struct buffer *scratch);
