/* The encodings that a stream undoes: compression, UTF-16, and lines that end in a lone CR. */
#pragma once

#include "base/buffer.h"

/* How much of the input the decoder_for_* functions want to see, if there is that much. */
enum { DECODER_HEAD_SIZE = 4096 };

struct decoder;

/* Loads what decoders would load on first use. Call it once, before losing access to files. */
void decoder_prepare(void);

/* Each gives a decoder for the data that starts with `head`, or NULL if it needs none. */
struct decoder *decoder_for_compression(struct span head);
struct decoder *decoder_for_utf16(struct span head);
struct decoder *decoder_for_lone_cr(struct span head);

/*
 * Takes bytes off `input` and appends a bounded piece to `out`. If it does neither, it needs more
 * input than it was given.
 */
struct error *decoder_step(struct decoder *decoder, struct span *input, struct buffer *out);

/* Whether the data would be cut short if it ended here. */
bool decoder_is_midway(const struct decoder *decoder);

void decoder_free(struct decoder *decoder);
