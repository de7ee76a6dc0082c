/* The URLs that lead from a script to its map, and from a map to its sources. */
#pragma once

#include "base/buffer.h"

/* What the script's closing sourceMappingURL comment says; or empty. */
struct span url_of_source_map(struct span script);

/* Appends the content of what follows "data:". False if it is damaged. */
bool url_decode_data(struct span url, struct buffer *out);

/*
 * Appends what `reference` means in the file at the absolute path `base`: an absolute path if it is
 * a file, and else a URL such as webpack://app/src/a.ts. Neither has "." or ".." in it.
 */
void url_resolve(struct span base, struct span reference, struct buffer *out);

/* The value of a base64 digit, or -1. */
int base64_digit(char c);
