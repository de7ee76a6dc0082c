/* The web server's options. All zeros gives the defaults. */
#pragma once

#include "base/options.h"

struct web_settings {
	const char *listen; /* the daemon serves only when this is set */
};

extern const struct option_table web_options; /* fills a struct web_settings */

void web_settings_deinit(struct web_settings *settings);
