/* What to gather, how to reach the hosts, and where the results go. */
#pragma once

#include "agent/capture/settings.h"

/* All zeros gives the defaults, once gather_settings_complete() has filled them in. */
struct gather_settings {
	text_vec host_files;
	const char *ssh_config;
	const char *remote_binary;
	bool sudo;
	uint64_t jobs;
	uint64_t connect_timeout_ns;
	uint64_t timeout_ns; /* of silence, once the profile is due */

	struct capture_target target;
	uint64_t duration_ns; /* 0 when reading stores */
	uint64_t frequency_hz, period;
	const char *event;

	const char *from, *to;
	uint64_t from_second, to_second; /* since 1970; filled in from those */
	const char *store_dir;

	const char *out_dir;
	bool json;
};

/* These fill a struct gather_settings, except for its target. */
extern const struct option_table gather_host_options;
extern const struct option_table gather_capture_options;
extern const struct option_table gather_store_options;
extern const struct option_table gather_output_options;

/* Refuses options that contradict each other, and fills in the defaults. */
struct error *gather_settings_complete(struct gather_settings *settings);

static inline bool gather_reads_stores(const struct gather_settings *settings)
{
	return settings->from || settings->to;
}

void gather_settings_deinit(struct gather_settings *settings);
