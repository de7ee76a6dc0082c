/* Makes a profile of a speedscope file: names its frames, and turns its weights into values. */
#include <math.h>

#include "base/clock.h"
#include "base/log.h"
#include "import/json/speedscope_tracks.h"
#include "profile/frame_name.h"
#include "symbolize/jit/jit_name.h"

#define MOST_ROUNDED_SHARE 0.001

static const char *const measure_names[] = {METRIC_SAMPLES, "time", "bytes"};

struct speedscope_reader {
	struct text_reader text;
	struct json json;
	struct speedscope_file file;
};

static void speedscope_reader_deinit(struct speedscope_reader *reader)
{
	text_reader_deinit(&reader->text);
	json_deinit(&reader->json);
	speedscope_file_deinit(&reader->file);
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
		reader->file.is_ours || (frame.file.size && frame.name.size > frame.file.size &&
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
	const struct profile *tree = reader->file.tree;
	stack_id *stacks = xcalloc(tree->nodes.count, sizeof(*stacks));
	AUTO(free) frame_id *frames = xcalloc(reader->file.frames.count + 1, sizeof(*frames));

	for (size_t i = 0; i < reader->file.frames.count; i++)
		frames[i] = name_frame(reader, &reader->file.frames.items[i]);
	for (size_t id = 1; id < tree->nodes.count; id++) {
		const struct stack_node *node = &tree->nodes.items[id];
		frame_id frame =
			node->frame < reader->file.frames.count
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
	vec_foreach (track, &reader->file.tracks) {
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
	vec_foreach (track, &reader->file.tracks) {
		if (!is_shown(track, ret))
			continue;
		is_all_seconds &= track->unit->scale == (double)NS_PER_SECOND;
		is_all_microseconds &= track->unit->scale == (double)NS_PER_US;
		has_events |= track->is_evented;
	}

	/* py-spy gives each sample its period, in seconds. */
	bool has_one_period = is_all_seconds && reader->file.common_weight > 0;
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

	vec_foreach (tally, &reader->file.tallies) {
		const struct track *track = &reader->file.tracks.items[tally->track];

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
	       (track->is_evented ||
		(reader->file.is_from_rbspy && reader->file.tracks.count == 1));
}

static uint64_t whole_ms(double ms)
{
	return (uint64_t)fmin(fmax(ms, 0), UINT32_MAX);
}

static void add_times(struct speedscope_reader *reader, const struct weighing *weighing)
{
	double zero_ns = INFINITY, end_ns = -INFINITY;

	vec_foreach (track, &reader->file.tracks) {
		if (is_shown(track, weighing) && has_clock(reader, track)) {
			zero_ns = fmin(zero_ns, track->start * track->unit->scale);
			if (track->is_evented)
				end_ns = fmax(end_ns, track->end * track->unit->scale);
		}
	}
	if (end_ns > zero_ns && end_ns - zero_ns < 0x1p63)
		reader->text.profile->duration_ns = (uint64_t)(end_ns - zero_ns);

	vec_foreach (stretch, &reader->file.stretches) {
		struct tally *tally = &reader->file.tallies.items[stretch->tally];
		const struct track *track = &reader->file.tracks.items[tally->track];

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

	if (reader->file.frames_needed > reader->file.frames.count && !reader->json.is_cut_short)
		return error_new("profile %zu: frame %zu is not defined; the file lists %zu",
				 reader->file.needing_track, reader->file.frames_needed - 1,
				 reader->file.frames.count);
	if (reader->file.frames_needed && !reader->file.frames.count) {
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
	SCOPED(speedscope_reader_deinit) struct speedscope_reader reader = {0};

	text_reader_init(&reader.text, job);
	json_init(&reader.json, job->in);
	speedscope_file_read(&reader.file, &reader.json, &reader.text);
	return json_check(&reader.json)
		       ?: fill_profile(&reader)
				  ?: json_finish_profile(&reader.json, &reader.text, "frame", ret);
}

const struct import_format import_format_speedscope = {
	.name = "speedscope",
	.detect = detect,
	.read = read_speedscope,
};
