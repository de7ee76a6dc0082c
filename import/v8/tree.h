/*
 * V8's call tree in JSON, as .cpuprofile, .heapprofile and traces hold it. Nodes may be nested or
 * flat, linked from either end, and in any order, so they are collected first and joined last.
 */
#pragma once

#include "import/json/document.h"
#include "symbolize/source_maps/source_maps.h"

/* A text reader whose input is JSON. */
struct v8_reader {
	struct text_reader text;
	struct json json;
	struct source_maps *source_maps;
};

struct v8_node {
	int64_t id, parent_id;
	uint64_t self;	 /* hitCount, or selfSize */
	uint32_t parent; /* its place in the nodes, plus one; 0 when not known */
	string_id function, url;
	uint32_t line, column; /* from 1; 0 when not known */
	bool has_id, has_parent_id;
};

struct v8_link {
	int64_t child_id;
	uint32_t parent;
};

/* All zeros is an empty one. */
struct v8_tree {
	VEC(struct v8_node) nodes;
	VEC(struct v8_link) links;
	struct idmap samples; /* by node id */
	uint64_t sample_count, self_total;
	bool holds_bytes;

	/* If times are kept: each sample's node id, and its time in microseconds. */
	u64_vec sample_ids;
	VEC(double) times_us;
	bool has_deltas; /* each time counts from the one before, and the first from the start */
	double start_us;
};

void v8_reader_init(struct v8_reader *reader, const struct import_job *job);
void v8_reader_deinit(struct v8_reader *reader);

/* Hands over the profile or the failure, and warns of what was cut or left out. */
struct error *v8_reader_finish(struct v8_reader *reader, struct profile **ret);

/* Reads the value of `key` if it is "head", "nodes", "samples", "timeDeltas" or "timestamps"; else
 * leaves it and gives false.
 */
bool v8_tree_read_member(struct v8_tree *tree, struct v8_reader *reader, struct span key);

void v8_tree_append(struct v8_tree *tree, const struct v8_tree *more);

/* Fails the reading if the tree has outgrown our limit. */
void v8_tree_check_size(const struct v8_tree *tree, struct json *json);

/* Adds the tree's stacks to the reader's profile, which starts at `zero_us` on the tree's clock. */
void v8_tree_add_to_profile(struct v8_tree *tree, struct v8_reader *reader, labels_id labels,
			    double zero_us);

void v8_tree_deinit(struct v8_tree *tree);
