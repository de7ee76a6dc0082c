/* One spelling for a function, whichever runtime compiled it and whichever file told us. */
#pragma once

#include "base/buffer.h"
#include "symbolize/naming.h"

/*
 * Tidies a name from a perf map or a jitdump, or that perf printed from one: V8's tier prefixes go,
 * JVM signatures become readable, Julia's numbers go. The result lives in `scratch` or `name`.
 */
struct named_frame jit_name_tidy(struct span name, struct buffer *scratch);

/*
 * A JavaScript frame, `name path:line:column`, in `scratch`. `url` may start with file:// or be
 * empty. Line and column count from 1, and 0 means unknown.
 */
struct named_frame jit_name_javascript(struct span function, struct span url, uint32_t line,
				       uint32_t column, struct buffer *scratch);

/* Appends `package.Class.method`. The class may be in the JVM's own spelling, with slashes. */
void jit_name_java(struct span class, struct span method, struct buffer *out);

/* Turns julia_f_15 into f, and its wrapper jfptr_f_16 into jfptr_f. False for any other name. */
bool jit_name_tidy_julia(struct span *name);
