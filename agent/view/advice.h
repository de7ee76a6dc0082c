/* Warnings for options that were obeyed, but cannot have done what the user meant. */
#pragma once

#include "agent/view/view.h"

/* `shows_stacks`: whether an output has whole stacks, and not just functions. */
void advice_give(const struct view_settings *settings, const struct view_subject *subject,
		 bool shows_stacks);
