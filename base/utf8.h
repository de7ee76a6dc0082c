/* UTF-8, for names that may be any bytes. */
#pragma once

#include "base/buffer.h"

enum { UTF8_INVALID = -1, UTF8_REPLACEMENT = 0xfffd };

/* Takes one character off a non-empty span. A byte that starts none gives UTF8_INVALID. */
int32_t utf8_next(struct span *text);

/* A surrogate, or anything else that is no character, is written as U+FFFD. */
void utf8_add_char(struct buffer *out, int32_t code_point);

/* Appends `text` with each invalid byte replaced by U+FFFD. */
void utf8_add_valid(struct buffer *out, struct span text);

/* Appends `text` so that a terminal only shows it: controls and invalid bytes become \xNN. */
void utf8_add_printable(struct buffer *out, struct span text);
