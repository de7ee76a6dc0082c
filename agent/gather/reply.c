#include "agent/gather/reply.h"

#include "base/quantity.h"
#include "base/utf8.h"

enum { MAX_EXPLANATION = 240 };

const char *remote_tool_name(enum remote_tool tool)
{
	return (const char *[]){[TOOL_FLAMEAGENT] = "flameagent", [TOOL_PERF] = "perf"}[tool];
}

static void read_last_line(struct reply *reply)
{
	struct span line =
		span_slice(buffer_span(&reply->head), reply->scanned, reply->head.size - 1);

	if (span_equal(line, SPAN("@flameagent facts"))) {
		reply->facts_start = reply->head.size;
	} else if (reply->facts_start && span_drop_prefix(&line, SPAN("@flameagent profile "))) {
		for (enum remote_tool tool = TOOL_FLAMEAGENT; tool <= TOOL_PERF; tool++)
			if (span_equal(line, span_of(remote_tool_name(tool))))
				reply->tool = tool;
		reply->facts_end = reply->scanned;
	}
	reply->scanned = reply->head.size;
}

struct error *reply_take_head(struct reply *reply, struct span *bytes)
{
	while (!reply->tool && bytes->size) {
		const char *end = memchr(bytes->data, '\n', bytes->size);
		size_t size = end ? (size_t)(end + 1 - bytes->data) : bytes->size;

		if (size > REPLY_MAX_HEAD - reply->head.size)
			return error_new("sent over %s that is no profile",
					 format_size(REPLY_MAX_HEAD).text);
		buffer_add(&reply->head, span_slice(*bytes, 0, size));
		*bytes = span_skip(*bytes, size);
		if (end)
			read_last_line(reply);
	}
	return NULL;
}

void reply_add_messages(struct reply *reply, struct span bytes)
{
	struct buffer *kept = &reply->messages;

	buffer_add(kept, bytes);
	if (kept->size > REPLY_MAX_MESSAGES) {
		memmove(kept->data, kept->data + kept->size - REPLY_MAX_MESSAGES,
			REPLY_MAX_MESSAGES);
		kept->size = REPLY_MAX_MESSAGES;
	}
}

struct span reply_facts(const struct reply *reply)
{
	if (!reply->tool)
		return SPAN("");
	return span_trim(
		span_slice(buffer_span(&reply->head), reply->facts_start, reply->facts_end));
}

struct span reply_messages(const struct reply *reply)
{
	struct span all = buffer_span(&reply->messages);

	for (struct span rest = all; rest.size;)
		if (span_equal(span_cut(&rest, '\n'), SPAN("@flameagent messages")))
			return span_trim(rest);
	return span_trim(all);
}

/* Without the frame of @ that ssh draws around its gravest warnings. */
static struct span bare_line(struct span line)
{
	line = span_trim(line);
	while (span_drop_prefix(&line, SPAN("@")) || span_drop_suffix(&line, SPAN("@")))
		;
	return span_trim(line);
}

void reply_explain(const struct reply *reply, struct buffer *out)
{
	SCOPED(buffer_deinit) struct buffer text = {0};

	/* Our own tool ends with the one line that matters. Others start with theirs. */
	for (struct span rest = reply_messages(reply); rest.size;) {
		struct span line = bare_line(span_cut(&rest, '\n'));

		if (span_drop_prefix(&line, SPAN("flameagent: ")))
			text.size = 0;
		if (!line.size || span_equal(line, SPAN("Error:")))
			continue;
		if (text.size)
			buffer_add_char(&text, ' ');
		utf8_add_printable(&text, line);
	}

	struct span rest = buffer_span(&text);
	for (size_t i = 0; i < MAX_EXPLANATION && rest.size; i++)
		utf8_add_char(out, utf8_next(&rest));
	if (rest.size)
		buffer_add(out, SPAN("..."));
}

void reply_deinit(struct reply *reply)
{
	buffer_deinit(&reply->head);
	buffer_deinit(&reply->messages);
	*reply = (struct reply){0};
}
