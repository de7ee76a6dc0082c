/* Keys and mouse buttons. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#define CONTROL(letter) ((letter)&0x1f)

/* A key is a character, or one of these. */
enum {
	INPUT_TAB = '\t',
	INPUT_ENTER = '\r',
	INPUT_ESCAPE = 0x1b,
	INPUT_BACKSPACE = 0x7f,

	FIRST_NAMED_INPUT = 0x110000,
	INPUT_UP = FIRST_NAMED_INPUT,
	INPUT_DOWN,
	INPUT_LEFT,
	INPUT_RIGHT,
	INPUT_PAGE_UP,
	INPUT_PAGE_DOWN,
	INPUT_HOME,
	INPUT_END,
	INPUT_DELETE,
	INPUT_BACK_TAB,
	INPUT_CLICK,
	INPUT_RIGHT_CLICK,
	INPUT_WHEEL_UP,
	INPUT_WHEEL_DOWN,
	INPUT_F0,
};

struct input {
	int32_t key;
	int x, y; /* of a click */
};

/* False if none is waiting. */
bool input_read(struct input *ret);
