/* Where profiles are pushed, and as whom. All zeros means nowhere. */
#pragma once

#include "base/options.h"

enum push_format { PUSH_PYROSCOPE, PUSH_PARCA };

/* The labels that we give every series. --label may set the last two. */
#define SERIES_NAME "__name__"
#define SERIES_SERVICE "service_name"
#define SERIES_HOST "host"

/* Pyroscope's limit, in bytes. */
enum { MAX_LABEL_VALUE = 2048 };

struct push_settings {
	const char *url;
	enum push_format format;
	text_vec labels; /* KEY=VALUE, valid for both servers, each key once */
	const char *credentials_path;
	const char *ca_path;
	uint64_t max_age_ns; /* 0 for the server's default */
};

extern const struct option_table push_options; /* fills a struct push_settings */

/* Refuses push options without --push. */
struct error *push_settings_check(const struct push_settings *settings);

/* The option needs (agent/option_needs.h) that the URL meets. */
unsigned push_settings_needs_met(const struct push_settings *settings);

/* The value that --label gives `key`, or NULL. */
const char *push_settings_label(const struct push_settings *settings, const char *key);

void push_settings_deinit(struct push_settings *settings);
