/* Applies the naming and shaping options to a profile, one transform after another. */
#pragma once

#include "agent/view/settings.h"

struct shaped {
	const struct profile *profile; /* the source itself while nothing has changed */
	struct profile *owned;
	const char *emptied_by;	  /* the option that left no samples, or NULL */
	const char *emptied_with; /* its value */
};

void shaped_deinit(struct shaped *shaped);

/* Takes `profile` over. */
void shaped_replace(struct shaped *shaped, struct profile *profile);

/* Applies --slice, if it is given. Fails for a profile with no times. */
struct error *shape_slice(struct shaped *shaped, const struct view_settings *settings);

/* Puts on the roots that --group-by, or else the profile, asks for. Returns whether any stack got
 * one. */
bool shape_add_roots(struct shaped *shaped, const struct view_settings *settings);

void shape_drop_frames_of_kind(struct shaped *shaped, enum frame_kind kind);

/* Whether an option looks at frames by name, and so must see the roots. */
bool shape_matches_names(const struct view_settings *settings);

/* Whether shape_stacks() may leave less than the profile's total. */
bool shape_drops_samples(const struct view_settings *settings);

/* --where, --focus, --ignore, --root-at, --only, --hide, --no-inline and --fold-recursion. */
struct error *shape_stacks(struct shaped *shaped, const struct view_settings *settings);

struct error *shape_reverse(struct shaped *shaped);
struct error *shape_advise_on_reversing(struct error *err);
