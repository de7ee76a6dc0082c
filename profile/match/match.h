/*
 * A function's identity across versions of a program. Its label holds a folder, a line and a
 * column, which an edit, a checkout or a bundler changes. Views merge by label, so a profile's
 * functions are given the labels that they have in the other.
 */
#pragma once

#include "profile/match/catalog.h"

/*
 * A copy of `profile` with the labels of `model`, or NULL if no label changes. With itself as the
 * model, the releases that one profile spans become one.
 */
struct profile *profile_matched_to(const struct profile *profile, const struct profile *model,
				   enum label_form form);
