#include "import/v8/tree.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "base/quantity.h"
#include "symbolize/jit/jit_name.h"

/* In place of a node's stack, while it is being worked out. */
#define UNVISITED UINT32_MAX
#define ON_PATH (UINT32_MAX - 1)

void v8_reader_init(struct v8_reader *reader, const struct import_job *job)
{
	text_reader_init(&reader->text, job);
	json_init(&reader->json, job->in);
	reader->source_maps = source_maps_of_recording(job->name, &job->options->naming);
}

void v8_reader_deinit(struct v8_reader *reader)
{
	text_reader_deinit(&reader->text);
	json_deinit(&reader->json);
	source_maps_free(reader->source_maps);
}

struct error *v8_reader_finish(struct v8_reader *reader, struct profile **ret)
{
	return json_finish_profile(&reader->json, &reader->text, "node", ret);
}

void v8_tree_deinit(struct v8_tree *tree)
{
	vec_deinit(&tree->nodes);
	vec_deinit(&tree->links);
	idmap_deinit(&tree->samples);
	vec_deinit(&tree->sample_ids);
	vec_deinit(&tree->times_us);
}

/* `first` is what the file calls the first line or column. */
static uint32_t read_position(struct json *json, int first)
{
	int64_t position = 0;

	if (!json_integer(json, &position) || position < first || position > INT32_MAX)
		return 0;
	return (uint32_t)(position + 1 - first);
}

static void read_frame_member(struct v8_reader *reader, struct v8_node *node, struct span key,
			      int first_position)
{
	struct json *json = &reader->json;

	if (span_equal(key, SPAN("functionName")))
		node->function = profile_intern(reader->text.profile, json_text(json));
	else if (span_equal(key, SPAN("url")))
		node->url = profile_intern(reader->text.profile, json_text(json));
	else if (span_equal(key, SPAN("lineNumber")))
		node->line = read_position(json, first_position);
	else if (span_equal(key, SPAN("columnNumber")))
		node->column = read_position(json, first_position);
	else
		json_skip(json);
}

static void read_self(struct v8_tree *tree, struct json *json, struct v8_node *node)
{
	int64_t self = 0;

	if (json_integer(json, &self) && self > 0) {
		node->self = (uint64_t)self;
		tree->self_total += node->self;
	}
}

static void read_node_member(struct v8_tree *tree, struct v8_reader *reader, struct v8_node *node,
			     struct span key)
{
	struct json *json = &reader->json;

	if (span_equal(key, SPAN("id"))) {
		node->has_id = json_integer(json, &node->id);
	} else if (span_equal(key, SPAN("parent"))) {
		node->has_parent_id = json_integer(json, &node->parent_id);
	} else if (span_equal(key, SPAN("hitCount"))) {
		read_self(tree, json, node);
	} else if (span_equal(key, SPAN("selfSize"))) {
		tree->holds_bytes = true;
		read_self(tree, json, node);
	} else if (!span_equal(key, SPAN("callFrame"))) {
		/* The old layout has these on the node itself, and counts from 1. */
		read_frame_member(reader, node, key, 1);
	} else if (json_enter_object(json)) {
		while (json_next_key(json, &key))
			read_frame_member(reader, node, key, 0);
	}
}

void v8_tree_check_size(const struct v8_tree *tree, struct json *json)
{
	if (tree->nodes.count > IMPORT_MAX_NODES || tree->links.count > IMPORT_MAX_NODES ||
	    tree->samples.count > IMPORT_MAX_NODES)
		json_fail(json, "the call tree is larger than the limit of %s nodes",
			  format_count(IMPORT_MAX_NODES).text);
}

/* Enters the next value as a node. Gives its place plus one, or 0 if it is no object. */
static uint32_t open_node(struct v8_tree *tree, struct json *json, uint32_t parent)
{
	if (!json_enter_object(json))
		return 0;
	vec_push(&tree->nodes, (struct v8_node){.parent = parent});
	v8_tree_check_size(tree, json);
	return (uint32_t)tree->nodes.count;
}

/* One node, and those nested in it. */
static void read_nodes(struct v8_tree *tree, struct v8_reader *reader)
{
	struct json *json = &reader->json;
	bool is_in_children = false;

	for (uint32_t open = open_node(tree, json, 0); open;) {
		struct v8_link link = {.parent = open};
		struct span key;

		if (!is_in_children) {
			if (!json_next_key(json, &key)) {
				open = tree->nodes.items[open - 1].parent;
				is_in_children = true;
			} else if (span_equal(key, SPAN("children"))) {
				is_in_children = json_enter_array(json);
			} else {
				read_node_member(tree, reader, &tree->nodes.items[open - 1], key);
			}
		} else if (!json_next_item(json)) {
			is_in_children = false;
		} else if (json_peek(json) == JSON_OBJECT) {
			open = open_node(tree, json, open);
			is_in_children = false;
		} else if (json_integer(json, &link.child_id)) {
			vec_push(&tree->links, link);
			v8_tree_check_size(tree, json);
		}
	}
}

/* A heap profile has objects here, which only repeat its nodes' sizes. */
static void read_sample(struct v8_tree *tree, struct json *json, bool keeps_times)
{
	int64_t id = 0;

	if (json_integer(json, &id)) {
		++*idmap_slot(&tree->samples, (uint64_t)id);
		tree->sample_count++;
		if (keeps_times)
			vec_push(&tree->sample_ids, (uint64_t)id);
		v8_tree_check_size(tree, json);
	}
}

static void read_times(struct v8_tree *tree, struct json *json, bool are_deltas)
{
	tree->has_deltas = are_deltas;
	if (!json_enter_array(json))
		return;
	for (double us = 0; json_next_item(json);)
		if (json_number(json, &us))
			vec_push(&tree->times_us, us);
}

bool v8_tree_read_member(struct v8_tree *tree, struct v8_reader *reader, struct span key)
{
	struct json *json = &reader->json;
	bool keeps_times = reader->text.job->options->keeps_times;

	if (keeps_times &&
	    (span_equal(key, SPAN("timeDeltas")) || span_equal(key, SPAN("timestamps")))) {
		read_times(tree, json, span_equal(key, SPAN("timeDeltas")));
	} else if (span_equal(key, SPAN("head"))) {
		read_nodes(tree, reader);
	} else if (span_equal(key, SPAN("nodes"))) {
		if (json_enter_array(json))
			while (json_next_item(json))
				read_nodes(tree, reader);
	} else if (span_equal(key, SPAN("samples"))) {
		if (json_enter_array(json))
			while (json_next_item(json))
				read_sample(tree, json, keeps_times);
	} else {
		return false;
	}
	return true;
}

void v8_tree_append(struct v8_tree *tree, const struct v8_tree *more)
{
	uint32_t shift = (uint32_t)tree->nodes.count;

	vec_foreach (node, &more->nodes) {
		vec_push(&tree->nodes, *node);
		if (node->parent)
			vec_last(&tree->nodes).parent += shift;
	}
	vec_foreach (link, &more->links)
		vec_push(&tree->links, (struct v8_link){link->child_id, link->parent + shift});
	idmap_foreach (entry, &more->samples)
		*idmap_slot(&tree->samples, entry->key) += entry->value;
	vec_foreach (id, &more->sample_ids)
		vec_push(&tree->sample_ids, *id);
	vec_foreach (us, &more->times_us)
		vec_push(&tree->times_us, *us);
	tree->has_deltas |= more->has_deltas;
	tree->start_us = more->start_us > 0 ? more->start_us : tree->start_us;
	tree->sample_count += more->sample_count;
	tree->self_total += more->self_total;
}

static uint32_t place_of(const struct idmap *places, int64_t id)
{
	const uint64_t *place = idmap_find(places, (uint64_t)id);

	return place ? (uint32_t)*place : 0;
}

/* Turns every kind of link into `parent`, and fills `places` with each id's place plus one. */
static void join_nodes(struct v8_tree *tree, struct idmap *places)
{
	for (size_t i = 0; i < tree->nodes.count; i++)
		if (tree->nodes.items[i].has_id)
			*idmap_slot(places, (uint64_t)tree->nodes.items[i].id) = i + 1;
	vec_foreach (node, &tree->nodes)
		if (node->has_parent_id && !node->parent)
			node->parent = place_of(places, node->parent_id);
	vec_foreach (link, &tree->links) {
		uint32_t child = place_of(places, link->child_id);

		if (child)
			tree->nodes.items[child - 1].parent = link->parent;
	}
}

/* Replaces the nodes' own counts with those of the samples, and gives how many found no node. */
static uint64_t count_samples(struct v8_tree *tree, const struct idmap *places)
{
	uint64_t orphans = 0;

	vec_foreach (node, &tree->nodes)
		node->self = 0;
	idmap_foreach (entry, &tree->samples) {
		uint32_t place = place_of(places, (int64_t)entry->key);

		if (place)
			tree->nodes.items[place - 1].self = entry->value;
		else
			orphans += entry->value;
	}
	return orphans;
}

static stack_id push_node(struct v8_reader *reader, stack_id caller, const struct v8_node *node)
{
	struct text_reader *text = &reader->text;
	struct span function = span_trim(profile_string(text->profile, node->function));
	struct span url = span_trim(profile_string(text->profile, node->url));
	struct named_frame frame = {.name = function};

	if (!node->parent && span_equal(function, SPAN("(root)")))
		return EMPTY_STACK;
	if (!node->parent && node->has_parent_id)
		caller = profile_truncated_root(text->profile);

	/* The likes of "(program)" and "(idle)" are states of V8, and no JavaScript. */
	if (url.size || !span_starts_with(function, SPAN("(")))
		frame = jit_name_javascript(function, url, node->line, node->column,
					    &text->scratch);
	source_maps_apply(reader->source_maps, &frame);
	return text_reader_push(text, caller, text_reader_frame(text, frame));
}

/* Works out `stacks[place]`, and on the way those of its callers. Places count from 1. */
static void find_stack(const struct v8_tree *tree, struct v8_reader *reader, uint32_t place,
		       stack_id *stacks)
{
	struct text_reader *text = &reader->text;
	u32_vec *path = &text->leaf_first;

	for (; stacks[place] == UNVISITED; place = tree->nodes.items[place - 1].parent) {
		stacks[place] = ON_PATH;
		vec_push(path, place);
	}
	if (stacks[place] == ON_PATH) {
		text_reader_fail(text, "node %" PRId64 " is its own caller",
				 tree->nodes.items[place - 1].id);
		return;
	}
	for (stack_id stack = stacks[place]; path->count;) {
		place = path->items[--path->count];
		stack = stacks[place] = push_node(reader, stack, &tree->nodes.items[place - 1]);
	}
}

/* `samples` has the profile's sample for each place. V8's deltas can be negative. */
static void add_times(const struct v8_tree *tree, const struct idmap *places,
		      const uint32_t *samples, double zero_us, struct profile *profile)
{
	size_t count = MIN(tree->sample_ids.count, tree->times_us.count);
	double us = tree->start_us;

	for (size_t i = 0; i < count; i++) {
		uint32_t place = place_of(places, (int64_t)tree->sample_ids.items[i]);

		us = tree->times_us.items[i] + (tree->has_deltas ? us : 0);

		double ms = fmin(fmax((us - zero_us) / 1000, 0), UINT32_MAX);
		if (place)
			profile_add_time(profile, samples[place], (uint64_t)ms, 0, 1);
	}
	if (count)
		profile->losses[LOSS_TIMES] += tree->sample_ids.count - count;
}

void v8_tree_add_to_profile(struct v8_tree *tree, struct v8_reader *reader, labels_id labels,
			    double zero_us)
{
	struct text_reader *text = &reader->text;
	SCOPED(idmap_deinit) struct idmap places = {0};

	if (reader->json.failure)
		return;
	join_nodes(tree, &places);

	/* Samples are the better count, unless the cut took most of them. */
	bool has_lost_samples = reader->json.is_cut_short && tree->self_total > tree->sample_count;
	if (tree->sample_count && !has_lost_samples)
		text->profile->losses[LOSS_SKIPPED_INPUT] += count_samples(tree, &places);

	AUTO(free) uint32_t *samples = xcalloc(tree->nodes.count + 1, sizeof(*samples));
	AUTO(free) stack_id *stacks = xcalloc(tree->nodes.count + 1, sizeof(*stacks));
	for (uint32_t place = 1; place <= tree->nodes.count; place++)
		stacks[place] = UNVISITED;
	for (uint32_t place = 1; place <= tree->nodes.count && !text->failure; place++) {
		uint64_t self = tree->nodes.items[place - 1].self;

		if (!self)
			continue;
		find_stack(tree, reader, place, stacks);
		if (!text->failure)
			samples[place] = profile_add(text->profile, stacks[place], labels, self);
	}
	if (!text->failure && !has_lost_samples)
		add_times(tree, &places, samples, zero_us, text->profile);
}
