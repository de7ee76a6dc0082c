#include "profile/frame_name.h"

#include <ctype.h>
#include <inttypes.h>
#include <limits.h>

static bool drop_number(struct span *name)
{
	size_t size = name->size;

	while (name->size && isdigit((unsigned char)name->data[name->size - 1]))
		name->size--;
	return name->size < size && span_drop_suffix(name, SPAN(":"));
}

/* As Julia's "name path:line" does. JavaScript's "path:line:column" is a function's start. */
static bool ends_in_line(struct span name)
{
	span_drop_suffix(&name, SPAN(")"));
	return drop_number(&name) && !drop_number(&name);
}

void frame_add_name(const struct profile *profile, const struct frame *frame, bool lines,
		    struct buffer *out)
{
	struct span name = profile_string(profile, frame->name);

	if (!lines || !frame->line || ends_in_line(name)) {
		buffer_add(out, name.size ? name : SPAN(UNKNOWN_NAME));
		return;
	}
	if (frame->kind == FRAME_INTERPRETED && span_drop_suffix(&name, SPAN(")"))) {
		buffer_add(out, name);
	} else {
		buffer_add(out, name);
		buffer_add(out, SPAN(" ("));
		buffer_add(out, profile_string(profile, frame->file));
	}
	buffer_add_char(out, ':');
	buffer_add_u64(out, frame->line);
	buffer_add_char(out, ')');
}

struct span frame_annotation(enum frame_kind kind)
{
	switch (kind) {
	case FRAME_KERNEL:
		return SPAN("_[k]");
	case FRAME_JIT:
		return SPAN("_[j]");
	case FRAME_INLINED:
		return SPAN("_[i]");
	default:
		return SPAN("");
	}
}

void frame_add_module_name(struct span module, uint64_t function_start, struct buffer *out)
{
	/* No file's name is longer than NAME_MAX. */
	struct span base = span_basename(
		module.size > NAME_MAX ? span_skip(module, module.size - NAME_MAX) : module);

	if (span_starts_with(base, SPAN("[kernel")))
		base = SPAN("kernel");
	if (span_drop_prefix(&base, SPAN("[")))
		span_drop_suffix(&base, SPAN("]"));
	buffer_add_char(out, '[');
	buffer_add(out, base.size ? base : SPAN("unknown"));
	if (function_start)
		buffer_printf(out, "+%#" PRIx64, function_start);
	buffer_add_char(out, ']');
}

bool frame_is_unnamed(const struct profile *profile, const struct frame *frame)
{
	return frame->segment && span_starts_with(profile_string(profile, frame->name), SPAN("["));
}
