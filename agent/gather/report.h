/* What became of each host, as a table or as JSON. */
#pragma once

#include "agent/gather/hosts.h"
#include "agent/gather/reply.h"

enum outcome { OUTCOME_COMPLETED, OUTCOME_INTERRUPTED, OUTCOME_FAILED, OUTCOME_COUNT };

struct host_result {
	const struct host *host;
	enum outcome outcome;
	char *cause; /* NULL if it has none */
	enum remote_tool tool;
	uint64_t elapsed_ns;

	char *pack_path; /* NULL without a pack; then the rest is 0 */
	uint64_t pack_bytes;
	uint64_t total, lost;
};

struct report {
	const char *folder;
	const char *merged_path; /* NULL when there is none */
	const struct host_result *results;
	size_t count;
};

void report_write_table(const struct report *report, struct buffer *out);
void report_write_json(const struct report *report, struct buffer *out);
