#include "import/json/speedscope_tracks.h"

#include <math.h>

#include "base/quantity.h"

static const struct unit units[] = {
	{"none", MEASURE_SAMPLES, 1},	     {"bytes", MEASURE_BYTES, 1},
	{"nanoseconds", MEASURE_TIME, 1},    {"microseconds", MEASURE_TIME, 1e3},
	{"milliseconds", MEASURE_TIME, 1e6}, {"seconds", MEASURE_TIME, 1e9},
};

struct parser {
	struct speedscope_file *file;
	struct json *json;
	struct text_reader *text;

	/* Of the track being read. */
	struct idmap tally_places; /* by stack: the place in `tallies`, plus one */
	u32_vec stacks;
	VEC(double) weights;
	stack_id open_stack;
	double last_event_at;
};

static uint32_t read_position(struct json *json)
{
	int64_t position = 0;

	return json_integer(json, &position) && position > 0 && position <= INT32_MAX
		       ? (uint32_t)position
		       : 0;
}

static void read_frame(struct parser *parser)
{
	struct json *json = parser->json;
	struct listed_frame frame = {0};
	struct span key;

	if (!json_enter_object(json))
		json_fail_unless_cut(json, "a frame must be an object");
	while (json_next_key(json, &key)) {
		if (span_equal(key, SPAN("name")))
			frame.name = profile_intern(parser->text->profile, json_text(json));
		else if (span_equal(key, SPAN("file")))
			frame.file = profile_intern(parser->text->profile, json_text(json));
		else if (span_equal(key, SPAN("line")))
			frame.line = read_position(json);
		else if (span_equal(key, SPAN("col")))
			frame.column = read_position(json);
		else
			json_skip(json);
	}
	if (!json->is_cut_short)
		vec_push(&parser->file->frames, frame);
	json_limit_rows(json, parser->file->frames.count, "frames");
}

static void read_shared(struct parser *parser)
{
	struct json *json = parser->json;
	struct span key;

	if (!json_enter_object(json))
		return;
	while (json_next_key(json, &key)) {
		if (!span_equal(key, SPAN("frames")))
			json_skip(json);
		else if (json_enter_array(json))
			while (json_next_item(json))
				read_frame(parser);
	}
}

static uint32_t read_frame_number(struct json *json)
{
	int64_t number = 0;

	if (json_integer(json, &number) && number >= 0 && number < IMPORT_MAX_NODES)
		return (uint32_t)number;
	json_fail_unless_cut(json, "expected the number of a frame");
	return 0;
}

static stack_id push_frame(struct parser *parser, stack_id caller, uint32_t frame)
{
	if (parser->file->tree->nodes.items[caller].depth >= IMPORT_MAX_DEPTH)
		json_fail(parser->json, "a stack is deeper than the limit of %s frames",
			  format_count(IMPORT_MAX_DEPTH).text);
	json_limit_rows(parser->json, parser->file->tree->nodes.count, "nodes in the call tree");
	if (frame >= parser->file->frames_needed) {
		parser->file->frames_needed = (size_t)frame + 1;
		parser->file->needing_track = parser->file->tracks.count;
	}
	return profile_push(parser->file->tree, caller, frame);
}

static void add_weight(struct parser *parser, stack_id stack, double start, double weight)
{
	uint64_t *place = idmap_slot(&parser->tally_places, stack);

	if (!*place) {
		vec_push(&parser->file->tallies,
			 (struct tally){stack, (uint32_t)parser->file->tracks.count - 1});
		*place = parser->file->tallies.count;
	}
	parser->file->tallies.items[*place - 1].count++;
	parser->file->tallies.items[*place - 1].weight += weight;
	if (parser->text->job->options->keeps_times)
		vec_push(&parser->file->stretches,
			 (struct stretch){(uint32_t)*place - 1, start, weight});
	json_limit_rows(parser->json, parser->file->tallies.count, "stacks");
}

static void read_sample(struct parser *parser)
{
	struct json *json = parser->json;
	stack_id stack = EMPTY_STACK;

	if (!json_enter_array(json))
		json_fail_unless_cut(json, "a sample must be a list of frames");
	while (json_next_item(json))
		stack = push_frame(parser, stack, read_frame_number(json));
	if (!json->is_cut_short)
		vec_push(&parser->stacks, stack);
	json_limit_rows(json, parser->stacks.count, "samples in a profile");
}

static void read_weight(struct parser *parser)
{
	double weight = 0;

	if (json_number(parser->json, &weight) && weight >= 0)
		vec_push(&parser->weights, weight);
	else
		json_fail_unless_cut(parser->json, "a weight must be a number, and not negative");
	json_limit_rows(parser->json, parser->weights.count, "weights in a profile");
}

static void advance_to(struct parser *parser, double at)
{
	if (parser->open_stack != EMPTY_STACK && at > parser->last_event_at)
		add_weight(parser, parser->open_stack, parser->last_event_at,
			   at - parser->last_event_at);
	parser->last_event_at = at;
}

static void apply_event(struct parser *parser, bool opens, uint32_t frame, double at)
{
	struct stack_node top = parser->file->tree->nodes.items[parser->open_stack];

	if (at < parser->last_event_at) {
		json_fail(parser->json, "an event at %.15g follows one at %.15g", at,
			  parser->last_event_at);
		return;
	}
	advance_to(parser, at);
	if (opens)
		parser->open_stack = push_frame(parser, parser->open_stack, frame);
	else if (parser->open_stack != EMPTY_STACK && top.frame == frame)
		parser->open_stack = top.caller;
	else
		json_fail(parser->json, "frame %u is closed, but is not the innermost open one",
			  frame);
}

static void read_event(struct parser *parser)
{
	struct json *json = parser->json;
	bool opens = false, closes = false, has_time = false;
	uint32_t frame = UINT32_MAX;
	double at = 0;
	struct span key;

	for (bool is_object = json_enter_object(json); is_object && json_next_key(json, &key);) {
		if (span_equal(key, SPAN("type"))) {
			struct span type = json_text(json);

			opens = span_equal(type, SPAN("O"));
			closes = span_equal(type, SPAN("C"));
		} else if (span_equal(key, SPAN("frame"))) {
			frame = read_frame_number(json);
		} else if (span_equal(key, SPAN("at"))) {
			has_time = json_number(json, &at);
		} else {
			json_skip(json);
		}
	}
	if (json->is_cut_short)
		return;
	if ((opens || closes) && has_time && frame != UINT32_MAX)
		apply_event(parser, opens, frame, at);
	else
		json_fail(json, "an event needs a frame, a time and the type O or C");
}

static void read_each(struct parser *parser, void (*read)(struct parser *))
{
	if (json_enter_array(parser->json))
		while (json_next_item(parser->json))
			read(parser);
}

static const struct unit *read_unit(struct json *json)
{
	struct span name = json_text(json);

	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (span_equal(name, span_of(units[i].name)))
			return &units[i];
	json_fail_unless_cut(json, "the unit must be none, bytes, or seconds down to nanoseconds");
	return NULL;
}

/* py-spy's names are `Thread 42 "worker"`, after `Process 41 ` if it follows subprocesses. */
static labels_id labels_of(struct profile *profile, struct span name)
{
	struct span rest = name, pid = SPAN("");
	struct span word = take_first_word(&rest);
	labels_id labels = NO_LABELS;

	if (span_equal(word, SPAN("Process"))) {
		pid = take_first_word(&rest);
		word = take_first_word(&rest);
	}

	struct span tid = take_first_word(&rest);
	if (span_equal(word, SPAN("Thread")) && span_drop_prefix(&rest, SPAN("\"")) &&
	    span_drop_suffix(&rest, SPAN("\""))) {
		labels = profile_with_label(profile, labels, SPAN(LABEL_PID), pid);
		labels = profile_with_label(profile, labels, SPAN(LABEL_TID), tid);
		name = rest;
	}
	return profile_with_label(profile, labels, SPAN(LABEL_THREAD), name);
}

static void read_track_member(struct parser *parser, struct track *track, struct span key)
{
	struct json *json = parser->json;

	track->is_evented |= span_equal(key, SPAN("events"));
	if (span_equal(key, SPAN("name")))
		track->labels = labels_of(parser->text->profile, json_text(json));
	else if (span_equal(key, SPAN("unit")))
		track->unit = read_unit(json);
	else if (span_equal(key, SPAN("startValue")))
		json_number(json, &track->start);
	else if (span_equal(key, SPAN("endValue")))
		json_number(json, &track->end);
	else if (span_equal(key, SPAN("samples")))
		read_each(parser, read_sample);
	else if (span_equal(key, SPAN("weights")))
		read_each(parser, read_weight);
	else if (span_equal(key, SPAN("events")))
		read_each(parser, read_event);
	else
		json_skip(json);
}

static void weigh_samples(struct parser *parser, double start)
{
	if (parser->stacks.count != parser->weights.count && !parser->json->is_cut_short)
		json_fail(parser->json, "the profile has %zu sample%s, but %zu weight%s",
			  parser->stacks.count, plural(parser->stacks.count), parser->weights.count,
			  plural(parser->weights.count));
	for (size_t i = 0; i < parser->stacks.count && i < parser->weights.count; i++) {
		double weight = parser->weights.items[i];
		bool is_common =
			parser->file->common_weight == 0 || weight == parser->file->common_weight;

		parser->file->common_weight = is_common && weight > 0 ? weight : NAN;
		add_weight(parser, parser->stacks.items[i], start, weight);
		start += weight;
	}
}

static void read_track(struct parser *parser)
{
	struct json *json = parser->json;
	struct span key;

	if (!json_enter_object(json))
		json_fail_unless_cut(json, "a profile must be an object");
	vec_push(&parser->file->tracks, (struct track){0});
	json_limit_rows(json, parser->file->tracks.count, "profiles");
	idmap_deinit(&parser->tally_places);
	parser->stacks.count = parser->weights.count = 0;
	parser->open_stack = EMPTY_STACK;
	parser->last_event_at = -INFINITY;

	struct track *track = &vec_last(&parser->file->tracks);
	while (json_next_key(json, &key))
		read_track_member(parser, track, key);
	if (!track->unit)
		json_fail_unless_cut(json, "the profile has no unit");
	weigh_samples(parser, track->start);
	if (track->is_evented)
		parser->file->common_weight = NAN;
	if (!json->is_cut_short)
		advance_to(parser, track->end); /* frames that were left open last to the end */
}

static void read_exporter(struct parser *parser)
{
	struct span name = json_text(parser->json);

	parser->file->is_from_rbspy = span_starts_with(name, SPAN("rbspy"));
	parser->file->is_ours = span_equal(name, SPAN("flameagent"));
}

static void read_document(struct parser *parser)
{
	struct json *json = parser->json;
	struct span key;

	if (!json_enter_object(json))
		return;
	while (json_next_key(json, &key)) {
		if (span_equal(key, SPAN("shared")))
			read_shared(parser);
		else if (span_equal(key, SPAN("profiles")))
			read_each(parser, read_track);
		else if (span_equal(key, SPAN("exporter")))
			read_exporter(parser);
		else
			json_skip(json);
	}
}

void speedscope_file_read(struct speedscope_file *file, struct json *json, struct text_reader *text)
{
	struct parser parser = {.file = file, .json = json, .text = text};

	file->tree = profile_new();
	read_document(&parser);
	idmap_deinit(&parser.tally_places);
	vec_deinit(&parser.stacks);
	vec_deinit(&parser.weights);
}

void speedscope_file_deinit(struct speedscope_file *file)
{
	vec_deinit(&file->frames);
	profile_free(file->tree);
	vec_deinit(&file->tracks);
	vec_deinit(&file->tallies);
	vec_deinit(&file->stretches);
}
