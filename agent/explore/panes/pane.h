/* What fills the middle of the screen: one of the four views, or a page that lies over them. */
#pragma once

#include "agent/explore/keys.h"
#include "agent/explore/session.h"
#include "agent/explore/terminal/canvas.h"

/* The first member of its state. */
struct pane {
	const struct pane_type *type;
	struct session *session;
	int top, height;       /* its rows, of which there are at least two */
	unsigned scene_number; /* that it has loaded */
};

struct pane_type {
	const char *title;
	size_t size; /* of the state, which starts as zeros */
	const struct hint *hints;

	/*
	 * Takes in a new scene, after which nothing may point into the old one. `is_entered` says
	 * that the pane has just come up, and is to go to the chosen function.
	 */
	void (*load)(struct pane *pane, bool is_entered);

	/* Draws itself, and in `status`, what the cursor is on. */
	void (*draw)(struct pane *pane, struct pen *status);

	/* Gives what is left for the explorer to do: NO_ACTION, that action, or another. */
	enum action (*act)(struct pane *pane, enum action action, struct input input);

	/* Notes the function under the cursor in the session. May be NULL. */
	void (*choose)(struct pane *pane);

	void (*deinit)(struct pane *pane);
};

extern const struct pane_type flame_pane, function_pane, call_pane, line_pane;
extern const struct pane_type process_pane, thread_pane, help_pane, detail_pane;
