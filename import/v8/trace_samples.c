#include "import/v8/trace_samples.h"

#include <math.h>

#include "base/log.h"
#include "base/quantity.h"
#include "symbolize/jit/jit_name.h"

enum { MOST_LISTED_EVENTS = 8 };

void trace_samples_deinit(struct trace_samples *samples)
{
	interner_deinit(&samples->ids);
	vec_deinit(&samples->entries);
	interner_deinit(&samples->keys);
	vec_deinit(&samples->tallies);
	vec_deinit(&samples->times);
}

static uint32_t number_of(struct trace_samples *samples, struct json *json, struct span id)
{
	uint32_t place = interner_add(&samples->ids, id);

	if (place == samples->entries.count)
		vec_push(&samples->entries, (struct trace_entry){0});
	json_limit_rows(json, samples->entries.count, "stack frames");
	return place + 1;
}

uint32_t trace_samples_read_id(struct trace_samples *samples, struct json *json)
{
	struct span id = json_text(json);

	return id.size ? number_of(samples, json, id) : 0;
}

static bool take_last_number(struct span *text, uint32_t *ret)
{
	const char *colon = text->size ? memrchr(text->data, ':', text->size) : NULL;
	uint64_t number = 0;

	if (!colon || !parse_decimal(span_skip(*text, (size_t)(colon + 1 - text->data)), &number))
		return false;
	text->size = (size_t)(colon - text->data);
	*ret = *ret ?: (uint32_t)number;
	return true;
}

/* Hermes writes "name(url:line:column)". That is the place within the function, so its start, in
 * `line` and `column`, is preferred. */
static frame_id javascript_frame(struct v8_reader *reader, struct span name, uint32_t line,
				 uint32_t column)
{
	struct named_frame frame = {.name = name, .kind = FRAME_JIT};
	struct span url = name;
	struct span function = span_cut(&url, '(');

	if (span_drop_suffix(&url, SPAN(")")) && take_last_number(&url, &column) &&
	    take_last_number(&url, &line))
		frame = jit_name_javascript(function, url, line, column, &reader->text.scratch);
	source_maps_apply(reader->source_maps, &frame);
	return text_reader_frame(&reader->text, frame);
}

static void read_entry(struct trace_samples *samples, struct v8_reader *reader, uint32_t number)
{
	struct json *json = &reader->json;
	struct profile *profile = reader->text.profile;
	struct trace_entry entry = {.is_defined = true};
	string_id name_id = 0, category_id = 0;
	int64_t line = 0, column = 0;
	struct span key;

	if (!json_enter_object(json))
		return;
	while (json_next_key(json, &key)) {
		if (span_equal(key, SPAN("name")))
			name_id = profile_intern(profile, json_text(json));
		else if (span_equal(key, SPAN("category")))
			category_id = profile_intern(profile, json_text(json));
		else if (span_equal(key, SPAN("parent")))
			entry.parent = trace_samples_read_id(samples, json);
		else if (span_equal(key, SPAN("funcLine")))
			json_integer(json, &line);
		else if (span_equal(key, SPAN("funcColumn")))
			json_integer(json, &column);
		else
			json_skip(json);
	}

	struct span name = profile_string(profile, name_id);
	struct span category = profile_string(profile, category_id);
	entry.is_root = !entry.parent && span_equal(name, SPAN("[root]"));
	entry.frame =
		span_equal(category, SPAN("JavaScript"))
			? javascript_frame(reader, name, (uint32_t)line, (uint32_t)column)
			: text_reader_symbol(&reader->text, (struct named_frame){name, category});
	if (!json->is_cut_short)
		samples->entries.items[number - 1] = entry;
}

void trace_samples_read_frames(struct trace_samples *samples, struct v8_reader *reader)
{
	struct json *json = &reader->json;
	struct span id;

	if (json_enter_object(json))
		while (json_next_key(json, &id))
			read_entry(samples, reader, number_of(samples, json, id));
}

void trace_samples_add(struct trace_samples *samples, struct v8_reader *reader,
		       struct trace_sample sample)
{
	uint32_t place = interner_add(&samples->keys, SPAN_OF_OBJECT(sample.key));

	if (place == samples->tallies.count)
		vec_push(&samples->tallies, (struct trace_tally){.sample = NO_SAMPLE});
	json_limit_rows(&reader->json, samples->tallies.count, "stacks");

	struct trace_tally *tally = &samples->tallies.items[place];
	reader->text.profile->overflowed |=
		__builtin_add_overflow(tally->weight, sample.weight, &tally->weight);
	tally->count++;
	samples->count++;
	if (reader->text.job->options->keeps_times && !isnan(sample.time_us))
		vec_push(&samples->times,
			 (struct trace_time){place, sample.weight, sample.time_us});
}

static uint64_t read_weight(struct json *json)
{
	int64_t weight = 0;

	if (json_integer(json, &weight) && weight >= 0)
		return (uint64_t)weight;
	json_fail_unless_cut(json, "a sample's weight must be a whole number, and not negative");
	return 0;
}

static void read_sample(struct trace_samples *samples, struct v8_reader *reader)
{
	struct json *json = &reader->json;
	struct trace_sample sample = {{TRACE_NO_PID}, .weight = 1, .time_us = NAN};
	struct span key;
	double us = 0;

	if (!json_enter_object(json))
		return;
	while (json_next_key(json, &key)) {
		if (span_equal(key, SPAN("sf")))
			sample.key.entry = trace_samples_read_id(samples, json);
		else if (span_equal(key, SPAN("name")))
			sample.key.event = profile_intern(reader->text.profile, json_text(json));
		else if (span_equal(key, SPAN("pid")))
			json_integer(json, &sample.key.pid);
		else if (span_equal(key, SPAN("tid")))
			json_integer(json, &sample.key.tid);
		else if (span_equal(key, SPAN("ts")))
			sample.time_us = json_number(json, &us) ? us : NAN;
		else if (span_equal(key, SPAN("weight")))
			sample.weight = read_weight(json);
		else
			json_skip(json);
	}
	if (!json->is_cut_short)
		trace_samples_add(samples, reader, sample);
}

void trace_samples_read_list(struct trace_samples *samples, struct v8_reader *reader)
{
	if (json_enter_array(&reader->json))
		while (json_next_item(&reader->json))
			read_sample(samples, reader);
}

static const struct trace_sample_key *key_at(const struct trace_samples *samples, size_t place)
{
	return (const struct trace_sample_key *)interner_get(&samples->keys, (uint32_t)place).data;
}

/* Unlike events are never added up. */
static struct error *choose_event(const struct trace_samples *samples,
				  const struct text_reader *text, string_id *ret)
{
	const char *wanted = text->job->options->event;
	SCOPED(idmap_deinit) struct idmap counts = {0};
	SCOPED(vec_deinit) u32_vec events = {0};
	SCOPED(buffer_deinit) struct buffer others = {0};
	uint64_t most = 0;
	size_t listed = 0;

	for (size_t i = 0; i < samples->tallies.count; i++) {
		uint64_t *count = idmap_slot(&counts, key_at(samples, i)->event);

		if (!*count)
			vec_push(&events, key_at(samples, i)->event);
		*count += samples->tallies.items[i].count;
	}
	vec_foreach (event, &events) {
		uint64_t count = *idmap_slot(&counts, *event);

		if (wanted ? span_equal(profile_string(text->profile, *event), span_of(wanted))
			   : count > most) {
			most = count;
			*ret = *event;
		}
	}
	vec_foreach (event, &events)
		if ((!most || *event != *ret) && listed++ < MOST_LISTED_EVENTS)
			buffer_printf(&others, "%s'%s'", others.size ? ", " : "",
				      profile_string(text->profile, *event).data);
	if (!most)
		return error_new("it has no samples of '%s', only of %s", wanted,
				 buffer_text(&others));
	if (others.size && !wanted)
		log_warning("%s: showing the samples of '%s', and leaving out those of %s; -e NAME "
			    "chooses",
			    text->job->name, profile_string(text->profile, *ret).data,
			    buffer_text(&others));
	return NULL;
}

/* A caller that is not defined becomes "[truncated]". */
static stack_id stack_of(struct trace_samples *samples, struct text_reader *text, uint32_t number)
{
	struct trace_entry *entries = samples->entries.items;
	u32_vec *path = &text->leaf_first;
	stack_id stack = EMPTY_STACK;

	for (; number; number = entries[number - 1].parent) {
		struct trace_entry *entry = &entries[number - 1];

		if (entry->has_stack || !entry->is_defined) {
			stack = entry->has_stack ? entry->stack
						 : profile_truncated_root(text->profile);
			break;
		}
		if (entry->is_on_path) {
			text_reader_fail(text, "stack frame %s is its own caller",
					 interner_get(&samples->ids, number - 1).data);
			break;
		}
		entry->is_on_path = true;
		vec_push(path, number);
	}
	while (path->count) {
		struct trace_entry *entry = &entries[path->items[--path->count] - 1];

		if (!entry->is_root)
			stack = text_reader_push(text, stack, entry->frame);
		entry->stack = stack;
		entry->has_stack = true;
	}
	return stack;
}

static void add_times(const struct trace_samples *samples, struct profile *profile)
{
	double zero_us = INFINITY;

	vec_foreach (time, &samples->times)
		zero_us = fmin(zero_us, time->us);
	vec_foreach (time, &samples->times)
		profile_add_time(profile, samples->tallies.items[time->tally].sample,
				 (uint64_t)fmin((time->us - zero_us) / 1000, UINT32_MAX), 0,
				 time->weight);
}

struct error *trace_samples_add_to_profile(struct trace_samples *samples, struct v8_reader *reader,
					   trace_labeller *labeller, void *context)
{
	struct text_reader *text = &reader->text;
	struct profile *profile = text->profile;
	string_id event = 0;

	struct error *err = choose_event(samples, text, &event);
	if (err)
		return err;
	for (size_t i = 0; i < samples->tallies.count && !text->failure; i++) {
		const struct trace_sample_key *key = key_at(samples, i);
		struct trace_tally *tally = &samples->tallies.items[i];

		if (key->event != event)
			continue;
		if (!key->entry || !samples->entries.items[key->entry - 1].is_defined) {
			profile->losses[LOSS_SKIPPED_INPUT] += tally->count;
			continue;
		}
		tally->sample = profile_add(profile, stack_of(samples, text, key->entry),
					    labeller(context, key->pid, key->tid), tally->weight);

		/* Weights other than 1 are periods, of the event that the samples name. */
		if (tally->weight != tally->count && event)
			profile->metric.type = event;
	}
	add_times(samples, profile);
	return NULL;
}
