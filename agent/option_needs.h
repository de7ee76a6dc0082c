/*
 * What an option needs in order to have an effect. A row of an option table names its needs, a
 * command says which are met, and one warning names the options that were given in vain.
 */
#pragma once

#include "base/options.h"

/* Of an option's unmet needs, the warning gives the first. */
enum option_need {
	NEEDS_VIEW = 1 << 0,
	NEEDS_DIFF = 1 << 1,
	NEEDS_ONE_PROFILE = 1 << 2,
	NEEDS_EXIT_STATUS = 1 << 3,
	NEEDS_FRESH_NAMES = 1 << 4,

	NEEDS_FLAME_GRAPH = 1 << 5,
	NEEDS_CALL_GRAPH = 1 << 6,
	NEEDS_GRAPH = 1 << 7,
	NEEDS_TOP_LIST = 1 << 8,
	NEEDS_CAPTION = 1 << 9,
	NEEDS_CALLS = 1 << 10,
	NEEDS_STACK_ORDER = 1 << 11,
	NEEDS_TEXT_NAMES = 1 << 12,
	NEEDS_OPEN_FORMAT = 1 << 13,

	NEEDS_ADDRESSES = 1 << 14,
	NEEDS_PERF_DATA = 1 << 15,
	NEEDS_PERIODS = 1 << 16,

	NEEDS_SERVER = 1 << 17,
	NEEDS_PUSH = 1 << 18,
	NEEDS_HTTPS = 1 << 19,
	NEEDS_PID = 1 << 20,

	NEEDS_SCRIPTS = 1 << 21,
	NEEDS_FILES = 1 << 22, /* binaries, or scripts under --source-maps */
};

/* `met_needs` are bits of enum option_need. */
void option_needs_warn(const given_option_vec *given, unsigned met_needs);
