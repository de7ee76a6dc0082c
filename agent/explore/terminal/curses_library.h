/* ncursesw, loaded when the explorer starts, so that no other command needs it or pays for it. */
#pragma once

#define NCURSES_NOMACROS
#define NCURSES_WIDECHAR 1
#include <curses.h>

#include "base/shared_library.h"

/* clang-format off */
#define CURSES_FUNCTIONS(X)                                                                        \
	X(cbreak)                                                                                  \
	X(clearok)                                                                                 \
	X(curs_set)                                                                                \
	X(delscreen)                                                                               \
	X(doupdate)                                                                                \
	X(endwin)                                                                                  \
	X(getmouse)                                                                                \
	X(init_pair)                                                                               \
	X(keypad)                                                                                  \
	X(mouseinterval)                                                                           \
	X(mousemask)                                                                               \
	X(newterm)                                                                                 \
	X(newwin)                                                                                  \
	X(nodelay)                                                                                 \
	X(noecho)                                                                                  \
	X(nonl)                                                                                    \
	X(resizeterm)                                                                              \
	X(set_escdelay)                                                                            \
	X(start_color)                                                                             \
	X(tigetnum)                                                                                \
	X(tigetstr)                                                                                \
	X(typeahead)                                                                               \
	X(unget_wch)                                                                               \
	X(ungetch)                                                                                 \
	X(use_default_colors)                                                                      \
	X(waddnwstr)                                                                               \
	X(wattr_set)                                                                               \
	X(werase)                                                                                  \
	X(wget_wch)                                                                                \
	X(wmove)                                                                                   \
	X(wnoutrefresh)                                                                            \
	X(wresize)
/* clang-format on */

struct curses_library {
	CURSES_FUNCTIONS(SHARED_POINTER)
};

/* For use once it is loaded. */
extern const struct curses_library *const curses;

struct error *curses_library_load(void);

/* The window that fills the screen, while the terminal is open. */
extern WINDOW *whole_window;
