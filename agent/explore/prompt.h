/* A line of text that is being typed in the bottom row. */
#pragma once

#include "agent/explore/keys.h"
#include "agent/explore/terminal/canvas.h"
#include "base/buffer.h"

struct prompt {
	enum action purpose; /* NO_ACTION unless it is up */
	const char *label;
	struct buffer text;
	size_t caret; /* in bytes */
};

enum prompt_state { PROMPT_GOES_ON, PROMPT_ENTERED, PROMPT_CANCELLED };

void prompt_open(struct prompt *prompt, enum action purpose, const char *label, const char *text);
enum prompt_state prompt_type(struct prompt *prompt, int32_t key);
void prompt_draw(const struct prompt *prompt, struct pen pen);
