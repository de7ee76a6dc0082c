/* Writing JSON. Its structure is plain text to printf; only strings need care. */
#pragma once

#include "base/buffer.h"

/* Appends `text` in quotes. Invalid UTF-8 becomes U+FFFD, and all controls are escaped. */
void json_add_string(struct buffer *out, struct span text);
