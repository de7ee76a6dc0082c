/* Base64 with padding, as in section 4 of RFC 4648. */
#pragma once

#include "base/buffer.h"

void base64_add(struct buffer *out, struct span bytes);
