/* The web server's options. All zeros gives the defaults. */
#pragma once

#include "base/options.h"

#define WEB_DEFAULT_LISTEN "127.0.0.1:7117"

struct web_settings {
	const char *listen; /* the daemon serves only when this is set */
	const char *token_file;
	text_vec allowed_hosts;
	const char *run_root;
	const char *upload_symfs;
	const char *symfs;
	const text_vec
		*debug_dirs; /* the command sets this: its --debug-dir may serve captures too */
	uint64_t max_upload_bytes;
	uint64_t timeout_ns;
	uint64_t memory_bytes; /* for all views of the store that are being drawn at a time */
};

extern const struct option_table web_options; /* fills a struct web_settings */

/* A copy with the defaults filled in. It borrows from `settings`. */
struct web_settings web_settings_with_defaults(const struct web_settings *settings);

void web_settings_deinit(struct web_settings *settings);
