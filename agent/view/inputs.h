/* The files that a command reads, and the options for reading them. */
#pragma once

#include "agent/view/settings.h"
#include "import/import.h"

extern const struct option_table input_options; /* fills a struct import_options */

void input_settings_deinit(struct import_options *settings);

/*
 * Reads `paths`, of which there is at least one, and adds them up. `view` gives --raw-names,
 * --no-inline and --lines, and may be NULL. Among several files, some may have no samples.
 * The option needs that the files meet are added to `*met_needs`.
 */
struct error *inputs_load(const text_vec *paths, const struct import_options *settings,
			  const struct view_settings *view, unsigned *met_needs,
			  struct profile **ret);

/*
 * Reads `paths` as runs of one program, adds them up as profile/diff/spread.h asks, and appends to
 * `runs`.
 */
struct error *inputs_load_runs(const text_vec *paths, const struct import_options *settings,
			       const struct view_settings *view, unsigned *met_needs, run_vec *runs,
			       struct profile **ret);

/* What titles and the names of outputs call an input: its base name, or "stdin". */
struct span input_name(const char *path);

/* Whether an operand is no file, and looks like PID[,PID...]. */
bool input_is_pids(const char *operand);
