/* The keys that change the selection. Each stands for a shaping option. */
#pragma once

#include "agent/explore/keys.h"
#include "agent/explore/session.h"

/*
 * False if the action is no filter. `pattern` is what was typed for it; with NULL, those that need
 * one take the chosen function.
 */
bool filters_act(struct session *session, enum action action, const char *pattern);
