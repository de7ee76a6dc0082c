/* The arguments of the processes that were sampled, for --commands. */
#pragma once

#include "base/idmap.h"
#include "symbolize/process/tracker.h"

/* All zeros is an empty one. */
struct commands {
	struct idmap latest, earlier; /* strings, by a space's serial */
};

/* Separated by spaces, as they were when first asked for; empty if the process had gone by then. */
struct span commands_of(struct commands *commands, const struct space *space);

/* Forgets those that were not asked for since the last call. */
void commands_trim(struct commands *commands);

void commands_deinit(struct commands *commands);
