/*
 * Warnings that a result is not what the user meant: options that were obeyed in vain, and
 * processes whose samples are often cut or unnamed.
 */
#pragma once

#include "agent/view/view.h"
#include "profile/gaps.h"

/* `shows_stacks`: whether an output has whole stacks, and not just functions. */
void advice_give(const struct view_settings *settings, const struct view_subject *subject,
		 bool shows_stacks);

/* A line with a remedy for each of the few processes that are affected most. */
void advice_on_gaps(const struct profile *profile, struct sampler_limits limits);

/*
 * The same for one of a series of profiles, but only once for each process name and cause. `told`
 * starts empty, and remembers a bounded number of those.
 */
void advice_on_new_gaps(const struct profile *profile, struct sampler_limits limits,
			struct interner *told);
