/* A run: visits the hosts at once, shows progress, and writes the folder and the report. */
#pragma once

#include "agent/gather/hosts.h"
#include "agent/gather/settings.h"

/*
 * Fails if any host did not complete, after keeping all that came. SIGINT or SIGTERM ends the
 * captures early, and a second one abandons their replies.
 */
struct error *gather_run(const struct gather_settings *settings, const struct host_list *hosts);
