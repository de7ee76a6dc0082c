/*
 * Cuts a profile into what one request can carry: one series, within the server's limits. The same
 * profile always gives the same parts in the same order, so a number can say how far we got.
 */
#pragma once

#include "agent/push/protocol.h"
#include "profile/profile.h"

struct part {
	series_label_vec labels; /* sorted by name */
	struct buffer pprof;	 /* gzipped */
	uint64_t start_ns;
	uint64_t total; /* of its values */
};

struct parts_options {
	const struct push_settings *settings;
	struct push_limits limits;
	const char *default_service; /* for samples that name no unit, container or process */
};

struct parts;

/* The profile must be of CPU time, and outlive the parts. */
struct parts *parts_new(const struct profile *profile, const struct parts_options *options);

/* The next part, valid until the next call, or NULL at the end. */
const struct part *parts_next(struct parts *parts);

void parts_free(struct parts *parts);
DEFINE_AUTO(struct parts, parts_free)
