#include "agent/explore/prompt.h"

#include "base/utf8.h"

enum { MOST_BYTES = 4096 };

void prompt_open(struct prompt *prompt, enum action purpose, const char *label, const char *text)
{
	prompt->purpose = purpose;
	prompt->label = label;
	prompt->text.size = 0;
	buffer_add(&prompt->text, span_of(text));
	prompt->caret = prompt->text.size;
}

/* Where the character before or after the caret starts or ends. */
static size_t beside_caret(const struct prompt *prompt, int step)
{
	size_t at = prompt->caret;

	if (step < 0 ? !at : at == prompt->text.size)
		return at;
	do
		at += (size_t)step;
	while (at && at < prompt->text.size && (prompt->text.data[at] & 0xc0) == 0x80);
	return at;
}

/* `key` is 0 to put nothing in their place. */
static void replace(struct prompt *prompt, size_t from, size_t to, int32_t key)
{
	struct span old = buffer_span(&prompt->text);
	struct buffer text = {0};

	buffer_add(&text, span_slice(old, 0, from));
	if (key)
		utf8_add_char(&text, key);
	prompt->caret = text.size;
	buffer_add(&text, span_skip(old, to));
	buffer_deinit(&prompt->text);
	prompt->text = text;
}

enum prompt_state prompt_type(struct prompt *prompt, int32_t key)
{
	switch (key) {
	case INPUT_ENTER:
		return PROMPT_ENTERED;
	case INPUT_ESCAPE:
	case CONTROL('g'):
		return PROMPT_CANCELLED;
	case INPUT_BACKSPACE:
		replace(prompt, beside_caret(prompt, -1), prompt->caret, 0);
		break;
	case INPUT_DELETE:
		replace(prompt, prompt->caret, beside_caret(prompt, 1), 0);
		break;
	case CONTROL('u'):
		replace(prompt, 0, prompt->caret, 0);
		break;
	case INPUT_LEFT:
	case INPUT_RIGHT:
		prompt->caret = beside_caret(prompt, key == INPUT_LEFT ? -1 : 1);
		break;
	case INPUT_HOME:
	case CONTROL('a'):
		prompt->caret = 0;
		break;
	case INPUT_END:
	case CONTROL('e'):
		prompt->caret = prompt->text.size;
		break;
	default:
		if (key >= ' ' && key < FIRST_NAMED_INPUT && prompt->text.size < MOST_BYTES)
			replace(prompt, prompt->caret, prompt->caret, key);
	}
	return PROMPT_GOES_ON;
}

void prompt_draw(const struct prompt *prompt, struct pen pen)
{
	struct span before = span_slice(buffer_span(&prompt->text), 0, prompt->caret);

	pen_text_as(&pen, ROLE_KEY, span_of(prompt->label));
	for (int excess = text_columns(before) + 1 - pen_room(&pen); excess > 0 && before.size;
	     excess--)
		utf8_next(&before);
	pen_text(&pen, before);

	struct pen caret = pen;
	pen_text(&pen, span_skip(buffer_span(&prompt->text), prompt->caret));
	canvas_set_caret(&caret);
}
