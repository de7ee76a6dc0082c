/* Names as a JVM writes them into recordings and dumps, spelled as we spell those of a live one. */
#pragma once

#include "base/buffer.h"

/* Appends UTF-8. The JVM's own variant of it has a character past U+FFFF as two surrogates. */
void java_add_text(struct buffer *out, struct span text);

/* Appends `package.Class.method`. The class may have slashes or dots. */
void java_add_method(struct buffer *out, struct span class, struct span method);

/* Appends `package.Class`, or for an array such as `[J`, `long[]`. */
void java_add_class(struct buffer *out, struct span class);
