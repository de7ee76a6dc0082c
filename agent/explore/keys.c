#include "agent/explore/keys.h"

#include "base/cleanup.h"

const struct key_row key_rows[] = {
	{NULL, "Views"},
	{"1", "flame graph", {{SHOW_FLAME, {'1'}}}},
	{"2", "functions", {{SHOW_FUNCTIONS, {'2'}}}},
	{"3 c", "its callers and callees", {{SHOW_CALLS, {'3', 'c'}}}},
	{"4", "its source lines", {{SHOW_LINES, {'4'}}}},
	{"Tab S-Tab",
	 "next, previous view",
	 {{SHOW_NEXT, {INPUT_TAB}}, {SHOW_PREVIOUS, {INPUT_BACK_TAB}}}},

	{NULL, "Moving"},
	{"←↓↑→ hjkl",
	 "move; fold, unfold",
	 {{MOVE_LEFT, {INPUT_LEFT, 'h'}},
	  {MOVE_DOWN, {INPUT_DOWN, 'j'}},
	  {MOVE_UP, {INPUT_UP, 'k'}},
	  {MOVE_RIGHT, {INPUT_RIGHT, 'l'}}}},
	{"Space b",
	 "a page down, up",
	 {{MOVE_PAGE_DOWN, {' ', INPUT_PAGE_DOWN, CONTROL('f')}},
	  {MOVE_PAGE_UP, {'b', INPUT_PAGE_UP, CONTROL('b')}}}},
	{"g G",
	 "to the start, the end",
	 {{MOVE_TO_START, {'g', INPUT_HOME}}, {MOVE_TO_END, {'G', INPUT_END}}}},
	{"Enter", "zoom in, open, unfold", {{GO_IN, {INPUT_ENTER}}}},
	{"Esc Bksp",
	 "zoom out, go back",
	 {{GO_BACK, {INPUT_ESCAPE, INPUT_BACKSPACE, INPUT_RIGHT_CLICK}}}},
	{"+ -", "zoom in, out; unfold, fold", {{OPEN, {'+'}}, {CLOSE, {'-'}}}},
	{"e", "unfold the hottest path", {{UNFOLD_HOTTEST, {'e', '*'}}}},
	{"s F6", "sort by self or total", {{SORT, {'s', INPUT_F0 + 6}}}},
	{"i", "flame graph upside down", {{FLIP, {'i'}}}},
	{"click",
	 "select; again for Enter",
	 {{POINT, {INPUT_CLICK}},
	  {SCROLL_UP, {INPUT_WHEEL_UP}},
	  {SCROLL_DOWN, {INPUT_WHEEL_DOWN}}}},

	{NULL, "Searching"},
	{"/ F3", "search for a regex", {{SEARCH, {'/', INPUT_F0 + 3}}}},
	{"n N", "next, previous match", {{FIND_NEXT, {'n'}}, {FIND_PREVIOUS, {'N'}}}},

	{NULL, "Filters (a capital asks for a regex)"},
	{"f F & F4",
	 "focus: stacks through it",
	 {{FOCUS, {'f'}}, {FOCUS_PATTERN, {'F', '&', INPUT_F0 + 4}}}},
	{"x X", "hide its frames", {{HIDE, {'x'}}, {HIDE_PATTERN, {'X'}}}},
	{"d D", "drop stacks through it", {{IGNORE, {'d'}}, {IGNORE_PATTERN, {'D'}}}},
	{"o", "make it the root", {{ROOT_AT, {'o'}}}},
	{"r", "fold recursion", {{FOLD_RECURSION, {'r'}}}},
	{"m", "only managed frames", {{ONLY_MANAGED, {'m'}}}},
	{"v", "merge from the leaf", {{REVERSE, {'v'}}}},
	{"p t", "one process, one thread", {{PICK_PROCESS, {'p'}}, {PICK_THREAD, {'t', 'H'}}}},
	{"u U", "undo, clear all", {{UNDO, {'u'}}, {CLEAR, {'U'}}}},

	{NULL, "Live"},
	{"z", "pause, go on", {{PAUSE, {'z', 'Z'}}}},
	{"a", "all so far, or the latest", {{SWITCH_WINDOW, {'a'}}}},

	{NULL, "Other"},
	{"w", "save in any format", {{SAVE, {'w'}}}},
	{"=", "whole name, losses, warnings", {{SHOW_DETAILS, {'='}}}},
	{"? F1", "this help", {{SHOW_HELP, {'?', INPUT_F0 + 1}}}},
	{"Ctrl-L", "draw the screen anew", {{REDRAW, {CONTROL('l')}}}},
	{"q F10", "quit", {{QUIT, {'q', 'Q', INPUT_F0 + 10}}}},
	{0},
};

enum action action_of_key(int32_t key)
{
	for (const struct key_row *row = key_rows; row->help; row++)
		for (size_t i = 0; i < ARRAY_SIZE(row->bindings); i++)
			for (size_t k = 0; k < ARRAY_SIZE(row->bindings[i].keys); k++)
				if (row->bindings[i].keys[k] == key)
					return row->bindings[i].action;
	return NO_ACTION;
}
