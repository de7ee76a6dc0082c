/*
 * What a host writes back, none of which is trusted. Its standard output is:
 *
 *     whatever the user's login scripts print
 *     @flameagent facts
 *     lines for people to read
 *     @flameagent profile TOOL
 *     to the end: pprof if TOOL is flameagent, or `perf script` text if it is perf
 *
 * On standard error, a line "@flameagent messages" ends what the login scripts said.
 */
#pragma once

#include "base/buffer.h"

enum {
	REPLY_MAX_HEAD = 256 * 1024,
	REPLY_MAX_MESSAGES = 16 * 1024, /* the last so many bytes are kept */
};

enum remote_tool { TOOL_UNKNOWN, TOOL_FLAMEAGENT, TOOL_PERF };

/* All zeros is a reply of which nothing has come. */
struct reply {
	enum remote_tool tool; /* known once the head is complete */
	struct buffer head;
	size_t scanned; /* the head's whole lines end here */
	size_t facts_start, facts_end;
	struct buffer messages;
};

/* Takes what belongs to the head off `bytes`, the next of standard output. The rest is profile. */
struct error *reply_take_head(struct reply *reply, struct span *bytes);

void reply_add_messages(struct reply *reply, struct span bytes);

struct span reply_facts(const struct reply *reply);

/* What ssh and the tool said on standard error. */
struct span reply_messages(const struct reply *reply);

/* Appends the messages that explain a failure, as one short printable line; maybe nothing. */
void reply_explain(const struct reply *reply, struct buffer *out);

/* "flameagent" or "perf"; NULL when unknown. */
const char *remote_tool_name(enum remote_tool tool);

void reply_deinit(struct reply *reply);
