/*
 * The samples that the trace format itself defines: each names an entry of "stackFrames", which
 * names its caller's. Hermes and Chrome's own sampler write them. The entries may come last.
 */
#pragma once

#include "import/v8/tree.h"

/* It has no padding. */
struct trace_sample_key {
	int64_t pid, tid;
	string_id event;
	uint32_t entry; /* from trace_samples_read_id() */
};

#define TRACE_NO_PID INT64_MIN

struct trace_sample {
	struct trace_sample_key key;
	uint64_t weight;
	double time_us; /* NAN if it has none */
};

struct trace_entry {
	bool is_defined, is_root, is_on_path, has_stack;
	frame_id frame;
	uint32_t parent; /* its number; 0 for none */
	stack_id stack;
};

struct trace_tally {
	uint64_t count, weight;
	uint32_t sample; /* in the profile */
};

struct trace_time {
	uint32_t tally;
	uint64_t weight;
	double us;
};

/* All zeros is an empty one. */
struct trace_samples {
	struct interner ids; /* of the entries, which are numbers or strings */
	VEC(struct trace_entry) entries;
	struct interner keys;
	VEC(struct trace_tally) tallies; /* by key */
	VEC(struct trace_time) times;	 /* only if they are kept */
	uint64_t count;
};

void trace_samples_deinit(struct trace_samples *samples);

/* Takes the id of an entry, and gives its number, from 1; or 0 if the value is no id. */
uint32_t trace_samples_read_id(struct trace_samples *samples, struct json *json);

/* Take the values of "stackFrames" and of "samples". */
void trace_samples_read_frames(struct trace_samples *samples, struct v8_reader *reader);
void trace_samples_read_list(struct trace_samples *samples, struct v8_reader *reader);

void trace_samples_add(struct trace_samples *samples, struct v8_reader *reader,
		       struct trace_sample sample);

typedef labels_id trace_labeller(void *context, int64_t pid, int64_t tid);

/* Adds the samples of one event to the reader's profile: the chosen one, or that with most. */
struct error *trace_samples_add_to_profile(struct trace_samples *samples, struct v8_reader *reader,
					   trace_labeller *labeller, void *context);
