/* Writes JSON into a buffer. Commas come by themselves; a NULL key means an item of an array. */
#pragma once

#include "base/buffer.h"

/* `bracket` is one of {, [, ] and }. */
void json_open(struct buffer *out, const char *key, char bracket);
void json_close(struct buffer *out, char bracket);

/* Any bytes will do: what is not UTF-8 becomes U+FFFD. */
void json_put_span(struct buffer *out, const char *key, struct span value);

/* NULL is written as null. */
void json_put_text(struct buffer *out, const char *key, const char *value);

void json_put_u64(struct buffer *out, const char *key, uint64_t value);
void json_put_bool(struct buffer *out, const char *key, bool value);

/* To three decimals. */
void json_put_real(struct buffer *out, const char *key, double value);
