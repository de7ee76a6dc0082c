#include "symbolize/source_maps/source_text.h"

#include "base/bisect.h"
#include "base/utf8.h"

enum { MARK_SPACING = 256, LINE_SEPARATOR = 0x2028, PARAGRAPH_SEPARATOR = 0x2029 };

/* Over one character. */
static void advance(const struct source_text *text, struct text_mark *mark)
{
	struct span rest = span_skip(text->bytes, mark->offset);
	int32_t c = span_drop_prefix(&rest, SPAN("\r\n")) ? '\n' : utf8_next(&rest);

	mark->offset = text->bytes.size - rest.size;
	if (c == '\n' || c == '\r' || c == LINE_SEPARATOR || c == PARAGRAPH_SEPARATOR)
		mark->position = text_position(position_line(mark->position) + 1, 0);
	else
		mark->position += c > 0xffff ? 2 : 1;
}

void source_text_init(struct source_text *text, struct span bytes)
{
	*text = (struct source_text){0};
	if (!bytes.size)
		return;
	text->bytes = (struct span){xmemdup(bytes.data, bytes.size), bytes.size};
	vec_reserve_table(&text->marks, bytes.size / MARK_SPACING + 1);
	for (struct text_mark mark = {0}; mark.offset < bytes.size; advance(text, &mark))
		if (mark.offset >= text->marks.count * MARK_SPACING)
			vec_push(&text->marks, mark);
}

void source_text_deinit(struct source_text *text)
{
	free((void *)text->bytes.data);
	vec_deinit(&text->marks);
	*text = (struct source_text){0};
}

size_t source_text_cost(size_t size)
{
	return size ? size + (size / MARK_SPACING + 4) * sizeof(struct text_mark) : 0;
}

bool source_text_offset(const struct source_text *text, uint64_t position, size_t *ret)
{
	const struct text_mark *nearest = vec_floor(&text->marks, position, position);
	struct text_mark mark = nearest ? *nearest : (struct text_mark){0};

	while (mark.position < position && mark.offset < text->bytes.size)
		advance(text, &mark);
	*ret = mark.offset;
	return mark.position == position && mark.offset < text->bytes.size;
}

uint64_t source_text_position(const struct source_text *text, size_t offset)
{
	const struct text_mark *nearest = vec_floor(&text->marks, offset, offset);
	struct text_mark mark = nearest ? *nearest : (struct text_mark){0};

	while (mark.offset < offset)
		advance(text, &mark);
	return mark.position;
}
