/*
 * Numbers and names in few characters, since a browser's time to open a large graph follows its
 * size. packing.js reads them. All that is written can stand in a JSON string in XML.
 */
#pragma once

#include "base/buffer.h"

enum { NAMES_PER_BLOCK = 32 };

/* Five bits a character, the lowest first, in the alphabet of base64. 32 is added if more follow.
 */
void pack_number(struct buffer *out, uint64_t number);

/*
 * One name of a block: how much of its start is that of `previous`, and then the rest. `previous`
 * is NULL for the first.
 */
void pack_name(struct buffer *out, struct span name, const struct span *previous);
