/* The words that head every view: how much was measured, and what is missing. */
#pragma once

#include "base/buffer.h"
#include "render/job.h"

/* "samples", "cycles", or what --countname says. */
const char *caption_unit(const struct render_job *job);

/* Whether the value is a time that is to be shown as one. */
bool caption_as_duration(const struct render_job *job, uint64_t value, uint64_t *ret_ns);

/* Appends the like of "997 samples · 1.0 s · 997 Hz · 2.1% truncated". It needs escaping. */
void caption_add(const struct render_job *job, struct buffer *out);

/* Of a diff: how the total changed, and which --compare shows that if this one hides it. */
void caption_add_total_change(const struct render_job *job, struct buffer *out);

/* 0 when `whole` is. */
static inline double percent_of(uint64_t part, uint64_t whole)
{
	return whole ? 100.0 * (double)part / (double)whole : 0;
}
