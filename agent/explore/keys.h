/* What each key does. The help is made from the same table. */
#pragma once

#include "agent/explore/terminal/input.h"

enum action {
	NO_ACTION,

	SHOW_FLAME,
	SHOW_FUNCTIONS,
	SHOW_CALLS,
	SHOW_LINES,
	SHOW_NEXT,
	SHOW_PREVIOUS,

	MOVE_UP,
	MOVE_DOWN,
	MOVE_LEFT,
	MOVE_RIGHT,
	MOVE_PAGE_UP,
	MOVE_PAGE_DOWN,
	MOVE_TO_START,
	MOVE_TO_END,
	SCROLL_UP,
	SCROLL_DOWN,
	POINT,
	GO_IN,
	GO_BACK,
	OPEN,
	CLOSE,
	UNFOLD_HOTTEST,
	SORT,
	FLIP,

	SEARCH,
	FIND_NEXT,
	FIND_PREVIOUS,

	FOCUS,
	FOCUS_PATTERN,
	HIDE,
	HIDE_PATTERN,
	IGNORE,
	IGNORE_PATTERN,
	ROOT_AT,
	FOLD_RECURSION,
	ONLY_MANAGED,
	REVERSE,
	PICK_PROCESS,
	PICK_THREAD,
	UNDO,
	CLEAR,

	PAUSE,
	SWITCH_WINDOW,

	SAVE,
	SHOW_DETAILS,
	SHOW_HELP,
	REDRAW,
	QUIT,
};

struct key_row {
	const char *keys; /* as the help spells them; NULL for a heading */
	const char *help;
	struct {
		enum action action;
		int32_t keys[4];
	} bindings[4];
};

/* Ends with {0}. */
extern const struct key_row key_rows[];

enum action action_of_key(int32_t key);

/* For the bottom row, where it can be clicked. Lists of these end with {0}. */
struct hint {
	const char *key, *words;
	enum action action;
};
