/* --fail-over and --fail-slower: whether a diff is a regression. */
#pragma once

#include "agent/view/view.h"

/* The option that asks for a verdict, with its dashes, or NULL. */
const char *verdict_option(const struct view_settings *settings);

/* Whether the diff passes all that was asked. Says why not. Call it once it has been rendered. */
bool verdict_passes(const struct view_settings *settings, const struct view_subject *subject);
