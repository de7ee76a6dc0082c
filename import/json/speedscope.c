/*
 * speedscope's own format: a table of frames, and profiles that are lists of stacks with weights
 * ("sampled") or of frames being opened and closed ("evented"). py-spy and rbspy put the table
 * last, so stacks are first built of frame numbers, and named at the end.
 */
#include <math.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/quantity.h"
#include "import/json/document.h"
#include "profile/frame_name.h"
#include "symbolize/jit/jit_name.h"

#define MOST_ROUNDED_SHARE 0.001

enum measure { MEASURE_SAMPLES, MEASURE_TIME, MEASURE_BYTES, MEASURE_COUNT };

static const char *const measure_names[] = {METRIC_SAMPLES, "time", "bytes"};

static const struct unit {
	const char *name;
	enum measure measure;
	double scale; /* for time, to nanoseconds */
} units[] = {
	{"none", MEASURE_SAMPLES, 1},	     {"bytes", MEASURE_BYTES, 1},
	{"nanoseconds", MEASURE_TIME, 1},    {"microseconds", MEASURE_TIME, 1e3},
	{"milliseconds", MEASURE_TIME, 1e6}, {"seconds", MEASURE_TIME, 1e9},
};

/* One of the file's profiles. */
struct track {
	const struct unit *unit;
	labels_id labels;
	bool is_evented;
	double start, end;
};

/* All that a track has of one stack. */
struct tally {
	stack_id stack;
	uint32_t track;
	uint64_t count;
	double weight;

	/* Once it is in the profile. */
	uint32_t sample;
	uint64_t value, timed_value;
	double timed_weight;
};

/* A stretch of a track's timeline. A sampled track's are counted from its start. */
struct stretch {
	uint32_t tally;
	double start, weight;
};

struct listed_frame {
	string_id name, file;
	uint32_t line, column;
};

struct speedscope_reader {
	struct text_reader text;
	struct json json;
	bool is_from_rbspy, is_ours;

	VEC(struct listed_frame) frames;
	struct profile *tree; /* its frame ids are numbers in `frames` */
	VEC(struct track) tracks;
	VEC(struct tally) tallies;
	VEC(struct stretch) stretches; /* only if times are kept */

	double common_weight; /* of all samples: 0 before the first, NAN if they differ */

	/* One more than the highest frame number in use, and where it was first met. */
	size_t frames_needed, needing_track;

	/* Of the track being read. */
	struct idmap tally_places; /* by stack: the place in `tallies`, plus one */
	u32_vec stacks;
	VEC(double) weights;
	stack_id open_stack;
	double last_event_at;
};

static void speedscope_reader_deinit(struct speedscope_reader *reader)
{
	text_reader_deinit(&reader->text);
	json_deinit(&reader->json);
	vec_deinit(&reader->frames);
	profile_free(reader->tree);
	vec_deinit(&reader->tracks);
	vec_deinit(&reader->tallies);
	vec_deinit(&reader->stretches);
	idmap_deinit(&reader->tally_places);
	vec_deinit(&reader->stacks);
	vec_deinit(&reader->weights);
}

/* "$schema" may come last, behind more than the head holds. */
static bool detect(struct span head)
{
	static const char *const schema[] = {"$schema", NULL};
	static const char *const profiles[] = {"profiles", NULL};
	static const char *const shared[] = {"shared", NULL};

	return (json_head_has_key(head, schema) && span_contains(head, SPAN("speedscope.app"))) ||
	       (json_head_has_key(head, shared) && span_contains(head, SPAN("\"frames\""))) ||
	       (json_head_has_key(head, profiles) && (span_contains(head, SPAN("\"sampled\"")) ||
						      span_contains(head, SPAN("\"evented\"")) ||
						      span_contains(head, SPAN("\"endValue\""))));
}

static uint32_t read_position(struct json *json)
{
	int64_t position = 0;

	return json_integer(json, &position) && position > 0 && position <= INT32_MAX
		       ? (uint32_t)position
		       : 0;
}

static void read_frame(struct speedscope_reader *reader)
{
	struct json *json = &reader->json;
	struct listed_frame frame = {0};
	struct span key;

	if (!json_enter_object(json))
		json_fail_unless_cut(json, "a frame must be an object");
	while (json_next_key(json, &key)) {
		if (span_equal(key, SPAN("name")))
			frame.name = profile_intern(reader->text.profile, json_text(json));
		else if (span_equal(key, SPAN("file")))
			frame.file = profile_intern(reader->text.profile, json_text(json));
		else if (span_equal(key, SPAN("line")))
			frame.line = read_position(json);
		else if (span_equal(key, SPAN("col")))
			frame.column = read_position(json);
		else
			json_skip(json);
	}
	if (!json->is_cut_short)
		vec_push(&reader->frames, frame);
	json_limit_rows(json, reader->frames.count, "frames");
}

static void read_shared(struct speedscope_reader *reader)
{
	struct json *json = &reader->json;
	struct span key;

	if (!json_enter_object(json))
		return;
	while (json_next_key(json, &key)) {
		if (!span_equal(key, SPAN("frames")))
			json_skip(json);
		else if (json_enter_array(json))
			while (json_next_item(json))
				read_frame(reader);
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

static stack_id push_frame(struct speedscope_reader *reader, stack_id caller, uint32_t frame)
{
	if (reader->tree->nodes.items[caller].depth >= IMPORT_MAX_DEPTH)
		json_fail(&reader->json, "a stack is deeper than the limit of %s frames",
			  format_count(IMPORT_MAX_DEPTH).text);
	json_limit_rows(&reader->json, reader->tree->nodes.count, "nodes in the call tree");
	if (frame >= reader->frames_needed) {
		reader->frames_needed = (size_t)frame + 1;
		reader->needing_track = reader->tracks.count;
	}
	return profile_push(reader->tree, caller, frame);
}

static void add_weight(struct speedscope_reader *reader, stack_id stack, double start,
		       double weight)
{
	uint64_t *place = idmap_slot(&reader->tally_places, stack);

	if (!*place) {
		vec_push(&reader->tallies,
			 (struct tally){stack, (uint32_t)reader->tracks.count - 1});
		*place = reader->tallies.count;
	}
	reader->tallies.items[*place - 1].count++;
	reader->tallies.items[*place - 1].weight += weight;
	if (reader->text.job->options->keeps_times)
		vec_push(&reader->stretches, (struct stretch){(uint32_t)*place - 1, start, weight});
	json_limit_rows(&reader->json, reader->tallies.count, "stacks");
}

static void read_sample(struct speedscope_reader *reader)
{
	struct json *json = &reader->json;
	stack_id stack = EMPTY_STACK;

	if (!json_enter_array(json))
		json_fail_unless_cut(json, "a sample must be a list of frames");
	while (json_next_item(json))
		stack = push_frame(reader, stack, read_frame_number(json));
	if (!json->is_cut_short)
		vec_push(&reader->stacks, stack);
	json_limit_rows(json, reader->stacks.count, "samples in a profile");
}

static void read_weight(struct speedscope_reader *reader)
{
	double weight = 0;

	if (json_number(&reader->json, &weight) && weight >= 0)
		vec_push(&reader->weights, weight);
	else
		json_fail_unless_cut(&reader->json, "a weight must be a number, and not negative");
	json_limit_rows(&reader->json, reader->weights.count, "weights in a profile");
}

static void advance_to(struct speedscope_reader *reader, double at)
{
	if (reader->open_stack != EMPTY_STACK && at > reader->last_event_at)
		add_weight(reader, reader->open_stack, reader->last_event_at,
			   at - reader->last_event_at);
	reader->last_event_at = at;
}

static void apply_event(struct speedscope_reader *reader, bool opens, uint32_t frame, double at)
{
	struct stack_node top = reader->tree->nodes.items[reader->open_stack];

	if (at < reader->last_event_at) {
		json_fail(&reader->json, "an event at %.15g follows one at %.15g", at,
			  reader->last_event_at);
		return;
	}
	advance_to(reader, at);
	if (opens)
		reader->open_stack = push_frame(reader, reader->open_stack, frame);
	else if (reader->open_stack != EMPTY_STACK && top.frame == frame)
		reader->open_stack = top.caller;
	else
		json_fail(&reader->json, "frame %u is closed, but is not the innermost open one",
			  frame);
}

static void read_event(struct speedscope_reader *reader)
{
	struct json *json = &reader->json;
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
		apply_event(reader, opens, frame, at);
	else
		json_fail(json, "an event needs a frame, a time and the type O or C");
}

static void read_each(struct speedscope_reader *reader, void (*read)(struct speedscope_reader *))
{
	if (json_enter_array(&reader->json))
		while (json_next_item(&reader->json))
			read(reader);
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

static void read_track_member(struct speedscope_reader *reader, struct track *track,
			      struct span key)
{
	struct json *json = &reader->json;

	track->is_evented |= span_equal(key, SPAN("events"));
	if (span_equal(key, SPAN("name")))
		track->labels = labels_of(reader->text.profile, json_text(json));
	else if (span_equal(key, SPAN("unit")))
		track->unit = read_unit(json);
	else if (span_equal(key, SPAN("startValue")))
		json_number(json, &track->start);
	else if (span_equal(key, SPAN("endValue")))
		json_number(json, &track->end);
	else if (span_equal(key, SPAN("samples")))
		read_each(reader, read_sample);
	else if (span_equal(key, SPAN("weights")))
		read_each(reader, read_weight);
	else if (span_equal(key, SPAN("events")))
		read_each(reader, read_event);
	else
		json_skip(json);
}

static void weigh_samples(struct speedscope_reader *reader, double start)
{
	if (reader->stacks.count != reader->weights.count && !reader->json.is_cut_short)
		json_fail(&reader->json, "the profile has %zu sample%s, but %zu weight%s",
			  reader->stacks.count, plural(reader->stacks.count), reader->weights.count,
			  plural(reader->weights.count));
	for (size_t i = 0; i < reader->stacks.count && i < reader->weights.count; i++) {
		double weight = reader->weights.items[i];
		bool is_common = reader->common_weight == 0 || weight == reader->common_weight;

		reader->common_weight = is_common && weight > 0 ? weight : NAN;
		add_weight(reader, reader->stacks.items[i], start, weight);
		start += weight;
	}
}

static void read_track(struct speedscope_reader *reader)
{
	struct json *json = &reader->json;
	struct span key;

	if (!json_enter_object(json))
		json_fail_unless_cut(json, "a profile must be an object");
	vec_push(&reader->tracks, (struct track){0});
	json_limit_rows(json, reader->tracks.count, "profiles");
	idmap_deinit(&reader->tally_places);
	reader->stacks.count = reader->weights.count = 0;
	reader->open_stack = EMPTY_STACK;
	reader->last_event_at = -INFINITY;

	struct track *track = &vec_last(&reader->tracks);
	while (json_next_key(json, &key))
		read_track_member(reader, track, key);
	if (!track->unit)
		json_fail_unless_cut(json, "the profile has no unit");
	weigh_samples(reader, track->start);
	if (track->is_evented)
		reader->common_weight = NAN;
	if (!json->is_cut_short)
		advance_to(reader, track->end); /* frames that were left open last to the end */
}

static void read_exporter(struct speedscope_reader *reader)
{
	struct span name = json_text(&reader->json);

	reader->is_from_rbspy = span_starts_with(name, SPAN("rbspy"));
	reader->is_ours = span_equal(name, SPAN("flameagent"));
}

static void read_document(struct speedscope_reader *reader)
{
	struct json *json = &reader->json;
	struct span key;

	if (!json_enter_object(json))
		return;
	while (json_next_key(json, &key)) {
		if (span_equal(key, SPAN("shared")))
			read_shared(reader);
		else if (span_equal(key, SPAN("profiles")))
			read_each(reader, read_track);
		else if (span_equal(key, SPAN("exporter")))
			read_exporter(reader);
		else
			json_skip(json);
	}
}

static bool has_ending(struct span path, const char *const *endings)
{
	for (; *endings; endings++)
		if (span_ends_with(path, span_of(*endings)))
			return true;
	return false;
}

/* Scripts' frames are spelled as in our own captures. A file may be "<frozen os>". */
static frame_id name_frame(struct speedscope_reader *reader, const struct listed_frame *listed)
{
	struct text_reader *text = &reader->text;
	static const char *const javascript[] = {".js", ".mjs", ".cjs", ".ts", NULL};
	static const char *const scripts[] = {".py", ".rb", ".php", ".pl", ".pm", ">", NULL};
	struct named_frame frame = {.name = profile_string(text->profile, listed->name),
				    .file = profile_string(text->profile, listed->file),
				    .line = listed->line};
	bool is_spelled =
		reader->is_ours || (frame.file.size && frame.name.size > frame.file.size &&
				    span_contains(frame.name, frame.file));

	if (span_drop_suffix(&frame.name, frame_annotation(FRAME_KERNEL))) {
		frame.kind = FRAME_KERNEL;
	} else if (has_ending(frame.file, javascript)) {
		frame.kind = FRAME_JIT;
		if (!is_spelled)
			frame = jit_name_javascript(frame.name, frame.file, listed->line,
						    listed->column, &text->scratch);
	} else if (has_ending(frame.file, scripts)) {
		frame.kind = FRAME_INTERPRETED;
		text->scratch.size = 0;
		buffer_add(&text->scratch, frame.name);
		if (!is_spelled)
			buffer_printf(&text->scratch, " (%.*s)", SPAN_ARG(frame.file));
		frame.name = buffer_span(&text->scratch);
	} else {
		return text_reader_symbol(text, frame);
	}
	return text_reader_frame(text, frame);
}

/* The profile's stack for each of the tree's. A frame that a cut took is "[unknown]". */
static stack_id *name_stacks(struct speedscope_reader *reader)
{
	const struct profile *tree = reader->tree;
	stack_id *stacks = xcalloc(tree->nodes.count, sizeof(*stacks));
	AUTO(free) frame_id *frames = xcalloc(reader->frames.count + 1, sizeof(*frames));

	for (size_t i = 0; i < reader->frames.count; i++)
		frames[i] = name_frame(reader, &reader->frames.items[i]);
	for (size_t id = 1; id < tree->nodes.count; id++) {
		const struct stack_node *node = &tree->nodes.items[id];
		frame_id frame =
			node->frame < reader->frames.count
				? frames[node->frame]
				: text_reader_frame(&reader->text, (struct named_frame){0});

		stacks[id] = profile_push(reader->text.profile, stacks[node->caller], frame);
	}
	return stacks;
}

/* How weights become the profile's values. */
struct weighing {
	enum measure measure;
	bool counts_samples; /* each is 1, whatever its weight */
	double unit_scale;   /* of the profile's unit */
};

static struct error *choose_measure(const struct speedscope_reader *reader, enum measure *ret)
{
	const struct import_job *job = reader->text.job;
	const char *wanted = job->options->event;
	SCOPED(buffer_deinit) struct buffer others = {0};
	bool is_seen[MEASURE_COUNT] = {0};

	*ret = MEASURE_COUNT;
	vec_foreach (track, &reader->tracks) {
		if (!track->unit || is_seen[track->unit->measure])
			continue;

		const char *name = measure_names[track->unit->measure];
		is_seen[track->unit->measure] = true;
		if (wanted ? !strcmp(wanted, name) : *ret == MEASURE_COUNT)
			*ret = track->unit->measure;
		else
			buffer_printf(&others, "%s%s", others.size ? ", " : "", name);
	}
	if (others.size && *ret == MEASURE_COUNT)
		return error_new("it has no profile of '%s', only of %s", wanted,
				 buffer_text(&others));
	if (others.size && !wanted)
		log_warning("%s: showing the profiles of %s, and leaving out those of %s; -e NAME "
			    "chooses",
			    job->name, measure_names[*ret], buffer_text(&others));
	return NULL;
}

static bool is_shown(const struct track *track, const struct weighing *weighing)
{
	return track->unit && track->unit->measure == weighing->measure;
}

static struct error *choose_weighing(struct speedscope_reader *reader, struct weighing *ret)
{
	enum import_weight weight = reader->text.job->options->weight;
	bool is_all_seconds = true, is_all_microseconds = true, has_events = false;

	struct error *err = choose_measure(reader, &ret->measure);
	if (err)
		return err;
	vec_foreach (track, &reader->tracks) {
		if (!is_shown(track, ret))
			continue;
		is_all_seconds &= track->unit->scale == (double)NS_PER_SECOND;
		is_all_microseconds &= track->unit->scale == (double)NS_PER_US;
		has_events |= track->is_evented;
	}

	/* py-spy gives each sample its period, in seconds. */
	bool has_one_period = is_all_seconds && reader->common_weight > 0;
	ret->counts_samples = ret->measure == MEASURE_TIME && !has_events &&
			      (weight == WEIGHT_AUTO ? has_one_period : weight == WEIGHT_SAMPLES);
	ret->unit_scale = is_all_microseconds ? (double)NS_PER_US : 1;
	if (ret->measure == MEASURE_BYTES)
		profile_set_metric(reader->text.profile, "space", "bytes");
	else if (ret->measure == MEASURE_TIME && !ret->counts_samples)
		profile_set_metric(reader->text.profile, "time",
				   is_all_microseconds ? UNIT_MICROSECONDS : UNIT_NANOSECONDS);
	return NULL;
}

/* What one stack loses to rounding goes to the next, so the total stays. */
static void add_tallies(struct speedscope_reader *reader, const struct weighing *weighing)
{
	struct profile *profile = reader->text.profile;
	AUTO(free) stack_id *stacks = name_stacks(reader);
	double carried = 0, moved = 0;

	vec_foreach (tally, &reader->tallies) {
		const struct track *track = &reader->tracks.items[tally->track];

		if (!is_shown(track, weighing))
			continue;

		double exact =
			weighing->counts_samples
				? (double)tally->count
				: tally->weight * (track->unit->scale / weighing->unit_scale);
		double rounded = fmax(round(exact + carried), 0);
		if (!(exact + carried < 0x1p64)) {
			profile->overflowed = true;
			return;
		}
		carried += exact - rounded;
		moved += fabs(exact - rounded);
		tally->value = (uint64_t)rounded;
		tally->sample =
			profile_add(profile, stacks[tally->stack], track->labels, tally->value);
	}
	if (moved > MOST_ROUNDED_SHARE * (double)profile->total && profile->total)
		log_warning("%s: the weights have fractions, and were rounded",
			    reader->text.job->name);
}

/*
 * Events say when they happened. Samples have only an order, with idle time left out, except that
 * rbspy's weight is the time since the sample before, of any process.
 */
static bool has_clock(const struct speedscope_reader *reader, const struct track *track)
{
	return track->unit && track->unit->measure == MEASURE_TIME &&
	       (track->is_evented || (reader->is_from_rbspy && reader->tracks.count == 1));
}

static uint64_t whole_ms(double ms)
{
	return (uint64_t)fmin(fmax(ms, 0), UINT32_MAX);
}

static void add_times(struct speedscope_reader *reader, const struct weighing *weighing)
{
	double zero_ns = INFINITY, end_ns = -INFINITY;

	vec_foreach (track, &reader->tracks) {
		if (is_shown(track, weighing) && has_clock(reader, track)) {
			zero_ns = fmin(zero_ns, track->start * track->unit->scale);
			if (track->is_evented)
				end_ns = fmax(end_ns, track->end * track->unit->scale);
		}
	}
	if (end_ns > zero_ns && end_ns - zero_ns < 0x1p63)
		reader->text.profile->duration_ns = (uint64_t)(end_ns - zero_ns);

	vec_foreach (stretch, &reader->stretches) {
		struct tally *tally = &reader->tallies.items[stretch->tally];
		const struct track *track = &reader->tracks.items[tally->track];

		if (!tally->value || !has_clock(reader, track))
			continue;

		double from_ms = (stretch->start * track->unit->scale - zero_ns) / NS_PER_MS;
		double to_ms = from_ms + stretch->weight * track->unit->scale / NS_PER_MS;
		uint64_t first = whole_ms(from_ms), last = whole_ms(ceil(to_ms) - 1);
		uint64_t before = tally->timed_value;

		tally->timed_weight += stretch->weight;
		if (weighing->counts_samples)
			tally->timed_value++;
		else if (tally->timed_weight < tally->weight)
			tally->timed_value = (uint64_t)round((double)tally->value *
							     (tally->timed_weight / tally->weight));
		else
			tally->timed_value = tally->value;
		profile_add_time(reader->text.profile, tally->sample, first,
				 last > first ? last - first : 0, tally->timed_value - before);
	}
}

static struct error *fill_profile(struct speedscope_reader *reader)
{
	struct weighing weighing = {0};

	if (reader->frames_needed > reader->frames.count && !reader->json.is_cut_short)
		return error_new("profile %zu: frame %zu is not defined; the file lists %zu",
				 reader->needing_track, reader->frames_needed - 1,
				 reader->frames.count);
	if (reader->frames_needed && !reader->frames.count) {
		json_fail(&reader->json, "cut short before the names of its frames");
		return NULL;
	}

	struct error *err = choose_weighing(reader, &weighing);
	if (err)
		return err;
	add_tallies(reader, &weighing);
	add_times(reader, &weighing);
	return NULL;
}

static struct error *read_speedscope(const struct import_job *job, struct profile **ret)
{
	SCOPED(speedscope_reader_deinit) struct speedscope_reader reader = {.tree = profile_new()};

	text_reader_init(&reader.text, job);
	json_init(&reader.json, job->in);
	read_document(&reader);
	return json_check(&reader.json)
		       ?: fill_profile(&reader)
				  ?: json_finish_profile(&reader.json, &reader.text, "frame", ret);
}

const struct import_format import_format_speedscope = {
	.name = "speedscope",
	.detect = detect,
	.read = read_speedscope,
};
