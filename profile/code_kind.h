/* Whose code a frame is: what --only chooses by. */
#pragma once

#include "profile/profile.h"

enum code_kind { CODE_NATIVE, CODE_KERNEL, CODE_MANAGED, CODE_KIND_COUNT };

/* Ends with NULL. */
extern const char *const code_kind_names[CODE_KIND_COUNT + 1];

/* Text formats do not say what is interpreted, but the names do. For a frame with no module. */
bool name_is_of_script(struct span name);

/* These take a bit for each kind. Roots, marks and "[truncated]" always stay. */
struct profile *profile_with_only(const struct profile *profile, unsigned kinds);
bool profile_has_code(const struct profile *profile, unsigned kinds);
