/* The naming, shaping, drawing and diff options. All zeros gives the defaults. */
#pragma once

#include "base/options.h"
#include "profile/times.h"
#include "render/job.h"
#include "symbolize/naming.h"

struct compare_choice {
	enum compare_by by;
	bool is_named; /* by --compare */
};

struct view_settings {
	const char *group_by; /* label keys joined by commas, or "none" */
	bool lines;
	bool no_inline;
	bool raw_names;
	bool no_annotate;
	bool addresses;

	struct slice slice;
	text_vec where; /* KEY=VALUE */
	bool no_idle;
	text_vec focus, ignore, hide;
	const char *root_at;
	unsigned only; /* bits of enum code_kind; 0 keeps all */
	bool reverse;
	bool icicle; /* stands for `reverse` and `drawing.inverted` */
	bool fold_recursion;

	struct drawing drawing;

	struct compare_choice compare;
	enum { MATCH_FUNCTION, MATCH_EXACT } match;
	struct optional_number fail_over;   /* percentage points */
	struct optional_number fail_slower; /* percent */
};

void view_settings_deinit(struct view_settings *settings);

/* Copies the options that bear on naming. */
void view_set_naming(const struct view_settings *settings, struct naming_options *naming);

/* These fill a struct view_settings. None of their options names a file. */
extern const struct option_table view_naming_options;
extern const struct option_table view_shaping_options;
extern const struct option_table view_drawing_options;
extern const struct option_table view_diff_options;
extern const struct option_table view_top_options; /* -n and --sort */

/* For a list of option bindings: all that apply to a single profile. */
#define VIEW_BINDINGS(settings)                                                                    \
	{&view_naming_options, settings}, {&view_shaping_options, settings},                       \
		{&view_drawing_options, settings},                                                 \
	{                                                                                          \
		&view_top_options, settings                                                        \
	}

/* The label keys that --group-by and --where name. All zeros is an empty list. */
struct view_label_keys {
	text_vec keys; /* each once */
	struct interner storage;
};

/* Without --group-by, the keys are those of `default_group_by`, which may be NULL. */
void view_label_keys_init(struct view_label_keys *keys, const struct view_settings *settings,
			  const char *default_group_by);
void view_label_keys_deinit(struct view_label_keys *keys);
