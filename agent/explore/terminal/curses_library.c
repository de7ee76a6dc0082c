#include "agent/explore/terminal/curses_library.h"

static struct curses_library lib;

const struct curses_library *const curses = &lib;
WINDOW *whole_window;

static struct shared_library libncursesw = {
	"libncursesw.so.6",
	"libncursesw6",
	(const struct shared_function[]){CURSES_FUNCTIONS(SHARED_FUNCTION){0}},
};

struct error *curses_library_load(void)
{
	return shared_library_load(&libncursesw);
}
