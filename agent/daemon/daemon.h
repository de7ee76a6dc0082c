/* The service: samples without pause, and hands each interval to the store, the web and push. */
#pragma once

#include "agent/capture/settings.h"
#include "agent/push/settings.h"
#include "agent/store/writer.h"
#include "agent/web/settings.h"

/* All zeros gives the defaults. */
struct daemon_settings {
	uint64_t interval_ns;
	uint64_t duration_ns; /* 0 runs until a signal comes or the pids have exited */
	bool asks_jvms;
	struct capture_target target;
	struct capture_settings capture;
	struct store_settings store;
	struct view_settings view; /* for the derived files */
	struct web_settings web;
	struct push_settings push;
};

extern const struct option_table daemon_options; /* fills a struct daemon_settings */

/* Refuses settings that do not go together, and fills in those that follow from others. */
struct error *daemon_settings_complete(struct daemon_settings *settings);

void daemon_settings_deinit(struct daemon_settings *settings);

/* Call it before any thread is started. It fails at the start, or if intervals stay unwritten. */
struct error *daemon_run(const struct daemon_settings *settings);
