/* The rows above and below the pane: tabs, totals, filters and hints. */
#pragma once

#include "agent/explore/panes/pane.h"

enum { VIEW_COUNT = 4 };

/* What a click there does. */
struct button {
	struct pen place;
	enum action action;
};

typedef VEC(struct button) button_vec;

/* `active` may be past the views. These append the buttons that they draw. */
void bars_draw_tabs(const struct session *session, struct pane *const views[VIEW_COUNT],
		    size_t active, button_vec *buttons);
void bars_draw_totals(const struct session *session, button_vec *buttons);
void bars_draw_hints(const struct session *session, const struct pane *pane, bool is_view,
		     button_vec *buttons);

/* The filters and the search, in words; empty if there are none. */
void bars_describe_filters(const struct session *session, struct buffer *out);
void bars_draw_filters(struct span description, button_vec *buttons);
