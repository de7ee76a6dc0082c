/* The shaping options as the keys have changed them, and as they were before each change. */
#pragma once

#include "agent/view/settings.h"
#include "base/buffer.h"
#include "base/interner.h"

struct selection {
	VEC(struct view_settings) steps; /* the first is the command line's; the last holds */
	struct interner texts;
};

void selection_init(struct selection *selection, const struct view_settings *given);
void selection_deinit(struct selection *selection);

static inline const struct view_settings *selection_now(const struct selection *selection)
{
	return &vec_last(&selection->steps);
}

/* Adds a step that is like the last, for the caller to change. */
struct view_settings *selection_change(struct selection *selection);

/* Drops the last step. False if it is the first. */
bool selection_undo(struct selection *selection);

/* A copy that lasts as long as the selection. */
const char *selection_keep(struct selection *selection, const char *text);

/* Takes all filters off. */
void selection_clear(struct view_settings *step);

/* Takes the conditions on this label off. */
void selection_drop_label(struct view_settings *step, const char *key);

/* Appends the like of "focus parse · hide malloc · pid=12", or nothing. */
void selection_describe(const struct view_settings *step, struct buffer *out);
