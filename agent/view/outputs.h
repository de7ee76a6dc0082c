/* The files that a command writes: -o, --format and --open. */
#pragma once

#include "agent/view/view.h"

struct output_settings {
	text_vec paths;
	const struct view_format *format;
	const struct view_format *usual_format; /* a command's own, where nothing else tells */
	enum { OPEN_UNSAID, OPEN_YES, OPEN_NO } open;
};

extern const struct option_table output_options; /* fills a struct output_settings */

void output_settings_deinit(struct output_settings *settings);

/* Whether one of the outputs keeps or shows sample times. */
bool output_settings_use_times(const struct output_settings *settings);

/* NAME-YYYYMMDD-HHMMSS, for a default file name. The caller frees it. */
char *output_stem_now(const char *name);

struct output_plan {
	/*
	 * Without -o: STEM.ENDING in the current folder, for --format or else each of these. The
	 * top list goes to standard output instead, unless that is refused.
	 */
	const char *default_stem;
	const char *const *default_formats; /* names, ending with NULL */

	const text_vec *inputs; /* paths that no output may replace; may be NULL */
	bool refuse_stdout;
	bool is_diff;	   /* formats that cannot show one are refused */
	bool open_unasked; /* from a terminal with a display, unless --no-open */
};

struct outputs;

/*
 * Checks and opens every output, so that a bad one is refused before the work starts. A mistake in
 * the settings themselves (an unknown ending, a refused `-o -`) has the code EINVAL.
 */
struct error *outputs_open(const struct output_settings *settings, const struct output_plan *plan,
			   struct outputs **ret);

/* The option needs (agent/option_needs.h) that these outputs meet. */
unsigned outputs_needs_met(const struct outputs *outputs, const struct view_settings *settings);

/* Writes them atomically, prints the closing line, and opens one if asked to. */
struct error *outputs_write(struct outputs *outputs, const struct view_settings *settings,
			    const struct view_subject *subject);

void outputs_free(struct outputs *outputs);
DEFINE_AUTO(struct outputs, outputs_free)
