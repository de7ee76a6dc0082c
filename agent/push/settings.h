/* Where profiles are pushed, and as whom. All zeros means nowhere. */
#pragma once

#include "base/options.h"

struct push_settings {
	const char *url;
};

extern const struct option_table push_options; /* fills a struct push_settings */

void push_settings_deinit(struct push_settings *settings);
