/* C++ and Rust names, as people write them. */
#pragma once

#include "base/buffer.h"

/*
 * `name` demangled, without parameter lists or Rust hashes, in `scratch`; or `name` itself if it is
 * not mangled. Cheap for the latter. Time and stack are bounded for any input.
 */
struct span demangle(struct span name, struct buffer *scratch);
