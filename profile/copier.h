/*
 * Carries strings, frames, stacks and label sets from one profile into another, each only once
 * and only if asked for. The source must not grow meanwhile.
 */
#pragma once

#include "profile/times.h"

struct copier;

/* Says what a frame of the source becomes: it returns `caller`, a stack of `to`, extended or not.
 */
typedef stack_id frame_rewriter(struct copier *copier, stack_id caller, frame_id frame);

struct copier {
	const struct profile *from;
	struct profile *to;
	frame_rewriter *rewrite; /* optional; set it after copier_init() */
	void *context;		 /* the rewriter's */
	uint64_t delay_ms;	 /* added to times; optional likewise */
	bool drops_times;	 /* likewise */

	/* By id in the source: the id in `to` plus one, or 0. */
	uint32_t *strings, *frames, *stacks, *label_sets;
	u32_vec pending;
	struct time_index times; /* of the source, once it is needed */
};

void copier_init(struct copier *copier, const struct profile *from, struct profile *to);

/* Starts `to` as an empty profile like `from`, and gives it. No frame may be changed. */
struct profile *copier_start(struct copier *copier, const struct profile *from);
void copier_deinit(struct copier *copier);

string_id copier_string(struct copier *copier, string_id id);
frame_id copier_frame(struct copier *copier, frame_id id);
stack_id copier_stack(struct copier *copier, stack_id id);
labels_id copier_labels(struct copier *copier, labels_id id);

/* From now on the frame `id` is copied as `frame`, whose strings are the source's. */
frame_id copier_changed_frame(struct copier *copier, frame_id id, struct frame frame);

/* Adds a sample of the source, with its times, under a stack and labels of `to`. */
void copier_add(struct copier *copier, const struct sample *sample, stack_id stack,
		labels_id labels);

/* Adds every sample of the source, with its value times `factor`. */
void copier_add_samples(struct copier *copier, uint64_t factor);
