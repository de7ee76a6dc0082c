#include "agent/explore/terminal/input.h"

#include "agent/explore/terminal/curses_library.h"

enum { LAST_FUNCTION_KEY = 12 };

static int32_t read_mouse(struct input *ret)
{
	MEVENT event;

	if (curses->getmouse(&event) != OK)
		return 0;
	ret->x = event.x;
	ret->y = event.y;
	return event.bstate & BUTTON1_PRESSED	? INPUT_CLICK
	       : event.bstate & BUTTON3_PRESSED ? INPUT_RIGHT_CLICK
	       : event.bstate & BUTTON4_PRESSED ? INPUT_WHEEL_UP
	       : event.bstate & BUTTON5_PRESSED ? INPUT_WHEEL_DOWN
						: 0;
}

static int32_t name_key(wint_t code, struct input *ret)
{
	static const struct {
		wint_t code;
		int32_t key;
	} keys[] = {
		{KEY_UP, INPUT_UP},
		{KEY_DOWN, INPUT_DOWN},
		{KEY_LEFT, INPUT_LEFT},
		{KEY_RIGHT, INPUT_RIGHT},
		{KEY_PPAGE, INPUT_PAGE_UP},
		{KEY_NPAGE, INPUT_PAGE_DOWN},
		{KEY_HOME, INPUT_HOME},
		{KEY_END, INPUT_END},
		{KEY_BTAB, INPUT_BACK_TAB},
		{KEY_ENTER, INPUT_ENTER},
		{KEY_BACKSPACE, INPUT_BACKSPACE},
		{KEY_DC, INPUT_DELETE},
	};

	if (code == KEY_MOUSE)
		return read_mouse(ret);
	if (code > KEY_F0 && code <= KEY_F0 + LAST_FUNCTION_KEY)
		return INPUT_F0 + (int32_t)(code - KEY_F0);
	for (size_t i = 0; i < ARRAY_SIZE(keys); i++)
		if (keys[i].code == code)
			return keys[i].key;
	return 0;
}

/*
 * What follows an escape that terminfo does not know. TERM is often not quite the terminal's own,
 * and the sequence's letters must not be taken for commands.
 */
static int32_t read_after_escape(void)
{
	wint_t code, parameter = 0;
	int kind = curses->wget_wch(whole_window, &code);

	if (kind == KEY_CODE_YES)
		curses->ungetch((int)code);
	else if (kind == OK && code != '[' && code != 'O')
		curses->unget_wch((wchar_t)code);
	if (kind != OK || (code != '[' && code != 'O'))
		return INPUT_ESCAPE;

	while (curses->wget_wch(whole_window, &code) == OK && code < '@')
		parameter = parameter << 8 | code;
	if (code >= 'A' && code <= 'D')
		return (int32_t[]){INPUT_UP, INPUT_DOWN, INPUT_RIGHT, INPUT_LEFT}[code - 'A'];
	if (code == 'H' || (code == '~' && parameter == '1'))
		return INPUT_HOME;
	return code == 'F' || (code == '~' && parameter == '4') ? INPUT_END : 0;
}

bool input_read(struct input *ret)
{
	*ret = (struct input){0};
	while (!ret->key) {
		wint_t code;
		int kind = curses->wget_wch(whole_window, &code);

		if (kind == ERR)
			return false;
		if (kind == KEY_CODE_YES)
			ret->key = name_key(code, ret);
		else if (code == INPUT_ESCAPE)
			ret->key = read_after_escape();
		else
			ret->key = code == '\n'	  ? INPUT_ENTER
				   : code == '\b' ? INPUT_BACKSPACE
						  : (int32_t)code;
	}
	return true;
}
