/* What each server takes: its route, its limits and the shape of a request. */
#pragma once

#include "agent/push/settings.h"
#include "base/buffer.h"

struct series_label {
	struct span name, value;
};

typedef VEC(struct series_label) series_label_vec;

/* Of one profile. */
struct push_limits {
	uint32_t depth; /* at least 3 */
	size_t samples;
	size_t bytes; /* before compression */
};

struct protocol {
	const char *route;
	const char *content_type;
	struct push_limits limits;
	uint64_t max_age_ns; /* 0 for no limit */

	/* Appends a request with one series and one gzipped pprof. */
	void (*encode)(const series_label_vec *labels, struct span pprof, struct buffer *out);
};

const struct protocol *protocol_of(enum push_format format);
