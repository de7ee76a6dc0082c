/* The naming, shaping, drawing and diff options. All zeros gives the defaults. */
#pragma once

#include "base/options.h"

struct view_settings {
	const char *group_by; /* label keys joined by commas, or "none" */
	bool lines;
	bool no_inline;
	bool raw_names;
	bool no_annotate;
	text_vec where; /* KEY=VALUE */
};

void view_settings_deinit(struct view_settings *settings);

/* These fill a struct view_settings. None of their options names a file. */
extern const struct option_table view_naming_options;
extern const struct option_table view_shaping_options;
extern const struct option_table view_drawing_options;
extern const struct option_table view_diff_options;

/* For a list of option bindings: all that apply to a single profile. */
#define VIEW_BINDINGS(settings)                                                                    \
	{&view_naming_options, settings}, {&view_shaping_options, settings},                       \
	{                                                                                          \
		&view_drawing_options, settings                                                    \
	}
