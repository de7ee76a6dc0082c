/*
 * From settings, through transforms, to a renderer. Everything that draws comes through here, so
 * every view works from every source. Safe from several threads at once.
 */
#pragma once

#include "agent/view/shape.h"
#include "base/buffer.h"
#include "profile/profile.h"
#include "render/formats.h"
#include "render/top.h"

/* What is looked at: a profile, or with `before`, how it differs from that one. */
struct view_subject {
	const struct profile *profile;
	const struct profile *before;
	const char *title; /* unless the settings give one; may be NULL */
	bool allow_empty;  /* a profile without samples is drawn, saying so, rather than refused */
	bool are_time_ranges; /* of the store, so that their durations say nothing of the work */

	/* By side, if the profiles are sums of several runs (profile/diff/spread.h); else NULL. */
	const run_vec *runs;
};

/* A job, and the profiles made for it. */
struct prepared {
	struct render_job job;
	struct shaped sides[SIDE_COUNT];
	size_t side_count;
	run_vec runs[SIDE_COUNT]; /* empty for single runs */
};

/*
 * Shapes the subject as for a flame graph, but leaves the stacks root first. Call prepared_deinit()
 * whatever it returns.
 */
struct error *view_prepare(const struct view_settings *settings, const struct view_subject *subject,
			   struct prepared *ret);
void prepared_deinit(struct prepared *prepared);

/* The option needs (agent/option_needs.h) that writing this format meets. */
unsigned view_needs_met(const struct view_settings *settings, const struct view_format *format,
			bool is_diff);

/* A filter that leaves nothing is an error. Write errors are left in `out`. */
struct error *view_render(const struct view_settings *settings, const struct view_subject *subject,
			  const struct view_format *format, FILE *out);

/* The same; of a diff, it also appends to `total_change` how the total changed. */
struct error *view_render_and_sum_up(const struct view_settings *settings,
				     const struct view_subject *subject,
				     const struct view_format *format, FILE *out,
				     struct buffer *total_change);

/* The rows of the top list, rather than its text. On success, call top_list_deinit(). */
struct error *view_top(const struct view_settings *settings, const struct view_subject *subject,
		       struct top_list *ret);
