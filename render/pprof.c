/*
 * Tables come before samples, so a file that is cut short still reads. Samples come in the order
 * of a walk over the call tree: neighbours then share their callers, which suits gzip and our
 * reader.
 */
#include "render/pprof.h"

#include <inttypes.h>
#include <sys/param.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/protobuf.h"
#include "profile/pprof_fields.h"
#include "profile/summary.h"
#include "render/pprof_dictionary.h"
#include "render/pprof_times.h"

enum { GZIP_WINDOW_BITS = 15 + 16, GZIP_MEMORY_LEVEL = 8, GZIP_STEP = 1 << 16 };

/* The higher level makes samples a tenth smaller, in twice the time. Tables gain nothing by it. */
enum { GZIP_LEVEL = 4, GZIP_FEW_SAMPLES_LEVEL = 6, FEW_SAMPLES = 1 << 15 };

enum { LONGEST_LOCATION_ID = 5 }; /* as a varint */

struct encoder {
	struct pprof_dictionary dictionary;
	struct buffer head;
	struct buffer message, part; /* scratch */
	size_t column_count;

	struct buffer *out;
	z_stream *gzip;	     /* or NULL */
	struct buffer ready; /* on its way to `out` */
};

/* The locations of the last sample. The next one shares most of them. */
struct path {
	VEC(struct path_step {
		stack_id stack;
		uint32_t number; /* of bytes up to the root; of its location while pending */
	}) steps,
		pending;
	char *bytes; /* packed, leaf first, and ending at `capacity` */
	size_t capacity;
};

/* One profile on its way in. */
struct source {
	struct dictionary_source entries;
	size_t first_column;
	struct interner label_fields; /* by label set: its part of a sample */
};

static void encoder_deinit(struct encoder *encoder)
{
	dictionary_deinit(&encoder->dictionary);
	buffer_deinit(&encoder->head);
	buffer_deinit(&encoder->ready);
	buffer_deinit(&encoder->message);
	buffer_deinit(&encoder->part);
}

static void source_deinit(struct source *source)
{
	dictionary_source_deinit(&source->entries);
	interner_deinit(&source->label_fields);
}

static void add_labels(struct encoder *encoder, struct source *source)
{
	const struct profile *profile = source->entries.profile;
	uint32_t count = interner_count(&profile->label_sets);
	AUTO(free) bool *is_used = xcalloc(count, sizeof(bool));

	vec_foreach (sample, &profile->samples)
		is_used[sample->labels] = true;
	for (labels_id id = 0; id < count; id++) {
		struct label_set labels = profile_labels(profile, id);

		encoder->message.size = 0;
		for (size_t i = 0; is_used[id] && i < labels.count; i++) {
			uint32_t key = dictionary_string(&encoder->dictionary, &source->entries,
							 labels.items[i].key);

			pprof_add_pair(&encoder->part, &encoder->message, PPROF_SAMPLE_LABEL, key,
				       dictionary_string(&encoder->dictionary, &source->entries,
							 labels.items[i].value));
		}
		interner_add_unindexed(&source->label_fields, buffer_span(&encoder->message));
	}
}

/* Puts all that its samples refer to in the tables. */
static struct source source_enter(struct encoder *encoder, const struct profile *profile,
				  size_t first_column)
{
	struct source source = {dictionary_enter(&encoder->dictionary, profile), first_column};

	add_labels(encoder, &source);
	return source;
}

/* Moves `ready` to the output, through gzip if there is one. `flush` is zlib's. */
static void pass_on(struct encoder *encoder, int flush)
{
	z_stream *gzip = encoder->gzip;

	if (gzip) {
		gzip->next_in = (const Bytef *)encoder->ready.data;
		gzip->avail_in = (uInt)encoder->ready.size;
		do {
			gzip->next_out = (Bytef *)buffer_reserve(encoder->out, GZIP_STEP);
			gzip->avail_out = GZIP_STEP;
			deflate(gzip, flush);
			encoder->out->size += GZIP_STEP - gzip->avail_out;
		} while (!gzip->avail_out);
	} else {
		buffer_add(encoder->out, buffer_span(&encoder->ready));
	}
	encoder->ready.size = 0;
}

static void write_field(struct encoder *encoder, uint32_t field, struct span bytes)
{
	protobuf_add_bytes(&encoder->ready, field, bytes);
	if (encoder->ready.size >= GZIP_STEP)
		pass_on(encoder, Z_NO_FLUSH);
}

/* Counted samples bring a second column, with what they stand for. */
static bool has_weight_column(const struct profile *profile)
{
	return profile->metric.event && profile->metric.period;
}

static void path_init(struct path *path, const struct profile *profile)
{
	uint32_t depth = 0;

	vec_foreach (sample, &profile->samples)
		depth = MAX(depth, profile->nodes.items[sample->stack].depth);
	*path = (struct path){.capacity = (size_t)depth * LONGEST_LOCATION_ID};
	path->bytes = xmalloc(path->capacity);
	vec_push(&path->steps, (struct path_step){EMPTY_STACK, 0});
}

static void path_deinit(struct path *path)
{
	vec_deinit(&path->steps);
	vec_deinit(&path->pending);
	free(path->bytes);
}

/* Gives the stack's packed locations, which last until the next call. */
static struct span path_move(struct path *path, struct encoder *encoder, struct source *source,
			     stack_id stack)
{
	while (stack != vec_last(&path->steps).stack) {
		if (stack < vec_last(&path->steps).stack) {
			path->steps.count--;
			continue;
		}

		struct dictionary_place place =
			dictionary_place(&encoder->dictionary, &source->entries, stack);
		vec_push(&path->pending, (struct path_step){stack, place.location});
		stack = place.caller;
	}

	char *end = path->bytes + path->capacity;
	uint32_t size = vec_last(&path->steps).number;
	while (path->pending.count) {
		struct path_step step = path->pending.items[--path->pending.count];

		encoder->part.size = 0;
		protobuf_add_varint(&encoder->part, step.number);
		size += (uint32_t)encoder->part.size;
		memcpy(end - size, encoder->part.data, encoder->part.size);
		vec_push(&path->steps, (struct path_step){step.stack, size});
	}
	return (struct span){end - size, size};
}

static void add_sample(struct encoder *encoder, const struct source *source, struct sample sample,
		       struct span locations, struct span times)
{
	const struct profile *profile = source->entries.profile;
	struct buffer *message = &encoder->message, *list = &encoder->part;

	message->size = 0;
	if (locations.size)
		protobuf_add_bytes(message, PPROF_SAMPLE_LOCATION, locations);

	uint64_t weight = 0;
	if (has_weight_column(profile) &&
	    __builtin_mul_overflow(sample.value, profile->metric.period, &weight))
		weight = INT64_MAX;
	list->size = 0;
	for (size_t column = 0; column < encoder->column_count; column++)
		protobuf_add_varint(list, column == source->first_column ? sample.value
					  : column == source->first_column + 1
						  ? MIN(weight, INT64_MAX)
						  : 0);
	protobuf_add_bytes(message, PPROF_SAMPLE_VALUE, buffer_span(list));
	if (times.size)
		protobuf_add_bytes(message, PPROF_SAMPLE_TIMES, times);

	buffer_add(message, interner_get(&source->label_fields, sample.labels));
	write_field(encoder, PPROF_SAMPLE, buffer_span(message));
}

/* The samples' indexes, in the order in which a walk from the root meets their stacks. */
static uint32_t *samples_in_tree_order(const struct profile *profile)
{
	const struct stack_node *nodes = profile->nodes.items;
	AUTO(free) uint32_t *next = xcalloc(profile->nodes.count, sizeof(*next));
	uint32_t *order = xcalloc(profile->samples.count, sizeof(*order));

	/* `next` counts the samples below a node, until that has its run of positions. */
	vec_foreach (sample, &profile->samples)
		next[sample->stack]++;
	for (size_t id = profile->nodes.count - 1; id > 0; id--)
		next[nodes[id].caller] += next[id];
	/* Each callee takes a run from its caller's, whose own samples get the rest. */
	next[EMPTY_STACK] = 0;
	for (size_t id = 1; id < profile->nodes.count; id++) {
		uint32_t below = next[id];

		next[id] = next[nodes[id].caller];
		next[nodes[id].caller] += below;
	}
	for (uint32_t i = 0; i < profile->samples.count; i++)
		order[next[profile->samples.items[i].stack]++] = i;
	return order;
}

static void add_samples(struct encoder *encoder, struct source *source)
{
	const struct profile *profile = source->entries.profile;
	AUTO(free) uint32_t *order = samples_in_tree_order(profile);
	SCOPED(path_deinit) struct path path;
	SCOPED(buffer_deinit) struct buffer times = {0};

	path_init(&path, profile);
	for (size_t i = 0; i < profile->samples.count; i++) {
		struct sample sample = profile->samples.items[order[i]];
		struct span locations = path_move(&path, encoder, source, sample.stack);

		if (i + 1 == profile->samples.count && profile->times.count &&
		    profile->total <= INT64_MAX)
			pprof_times_encode(profile, order, &times);

		/* pprof's values are signed, so the very largest go in pieces. */
		for (uint64_t left = sample.value; left; left -= sample.value) {
			sample.value = MIN(left, INT64_MAX);
			add_sample(encoder, source, sample, locations, buffer_span(&times));
		}
	}
}

static void add_value_type(struct encoder *encoder, uint32_t field, struct span type,
			   struct span unit)
{
	uint32_t type_index = dictionary_text(&encoder->dictionary, type);

	pprof_add_pair(&encoder->part, &encoder->head, field, type_index,
		       dictionary_text(&encoder->dictionary, unit));
}

PRINTF_LIKE(2, 3) static void add_comment(struct encoder *encoder, const char *format, ...)
{
	AUTO(free) char *text = FORMATTED(format);

	protobuf_add_number(&encoder->head, PPROF_COMMENT,
			    dictionary_text(&encoder->dictionary, span_of(text)));
}

static void add_number_comment(struct encoder *encoder, struct span type, const char *key,
			       uint64_t number)
{
	if (number)
		add_comment(encoder, PPROF_MARK ":%s:%s=%" PRIu64, type.data, key, number);
}

static void add_column(struct encoder *encoder, const struct profile *profile, string_id type_id,
		       struct span unit)
{
	struct span type = profile_string(profile, type_id);

	add_value_type(encoder, PPROF_SAMPLE_TYPE, type, unit);
	encoder->column_count++;
	if (profile->group_by)
		add_comment(encoder, PPROF_MARK ":%s:" PPROF_KEY_GROUP_BY "=%s", type.data,
			    profile_string(profile, profile->group_by).data);
	add_number_comment(encoder, type, PPROF_KEY_UNRECORDED, profile->unrecorded_ns);
	for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
		if (profile->losses[loss])
			add_comment(encoder, PPROF_MARK ":%s:" PPROF_KEY_LOSS "%s=%" PRIu64,
				    type.data, loss_key(loss), profile->losses[loss]);
	add_number_comment(encoder, type, PPROF_KEY_GRAIN,
			   profile->resolution.grain *
				   (type_id == profile->metric.type ? 1 : profile->metric.period));
	add_number_comment(encoder, type, PPROF_KEY_STEP, profile->resolution.step_ns);
	add_number_comment(encoder, type, PPROF_KEY_TIME_STEP, profile->resolution.time_step_ms);
}

static bool counts_cpu_time(const struct profile *profile)
{
	return span_equal(profile_string(profile, profile->metric.event), SPAN(METRIC_CPU));
}

static struct span event_unit(const struct profile *profile)
{
	return counts_cpu_time(profile) ? SPAN(UNIT_NANOSECONDS) : SPAN(UNIT_COUNT);
}

static void add_facts(struct encoder *encoder, const struct profile *profile)
{
	const struct metric *metric = &profile->metric;
	struct span type = profile_string(profile, metric->type);
	struct span event = profile_string(profile, metric->event);
	bool shows_time = has_weight_column(profile) && counts_cpu_time(profile);

	protobuf_add_number(&encoder->head, PPROF_TIME_NANOS, profile->start_ns);
	protobuf_add_number(&encoder->head, PPROF_DURATION_NANOS, profile->duration_ns);
	protobuf_add_number(&encoder->head, PPROF_DEFAULT_SAMPLE_TYPE,
			    dictionary_text(&encoder->dictionary, shows_time ? event : type));
	if (metric->event) {
		add_value_type(encoder, PPROF_PERIOD_TYPE, event, event_unit(profile));
		protobuf_add_number(&encoder->head, PPROF_PERIOD, metric->period);
	} else if (!span_equal(type, SPAN(METRIC_SAMPLES))) {
		add_value_type(encoder, PPROF_PERIOD_TYPE, type,
			       profile_string(profile, metric->unit));
		protobuf_add_number(&encoder->head, PPROF_PERIOD, 1);
	}
}

static void add_functions(struct encoder *encoder)
{
	for (uint32_t i = 0; i < interner_count(&encoder->dictionary.functions); i++) {
		encoder->message.size = 0;
		protobuf_add_number(&encoder->message, PPROF_ID, i + 1);
		buffer_add(&encoder->message, interner_get(&encoder->dictionary.functions, i));
		write_field(encoder, PPROF_FUNCTION, buffer_span(&encoder->message));
	}
}

/* The locations are encoded already, so their buffer is passed on without a copy. */
static void pass_on_locations(struct encoder *encoder)
{
	pass_on(encoder, Z_BLOCK);
	buffer_deinit(&encoder->ready);
	encoder->ready = encoder->dictionary.locations;
	encoder->dictionary.locations = (struct buffer){0};
	pass_on(encoder, Z_BLOCK);
	buffer_deinit(&encoder->ready);
}

static void add_head(struct encoder *encoder, const struct profile *const *profiles, size_t count)
{
	dictionary_text(&encoder->dictionary, SPAN(""));
	add_comment(encoder, PPROF_MARK);
	for (size_t i = 0; i < count; i++) {
		const struct profile *profile = profiles[i];

		add_column(encoder, profile, profile->metric.type,
			   profile_string(profile, profile->metric.unit));
		if (has_weight_column(profile))
			add_column(encoder, profile, profile->metric.event, event_unit(profile));
	}
	add_facts(encoder, profiles[0]);
	buffer_add(&encoder->ready, buffer_span(&encoder->head));
}

static void encode(const struct profile *const *profiles, size_t count, z_stream *gzip,
		   struct buffer *out)
{
	SCOPED(encoder_deinit)
	struct encoder encoder = {
		.dictionary.has_several_profiles = count > 1, .out = out, .gzip = gzip};
	AUTO(free) struct source *sources = xcalloc(count, sizeof(*sources));

	add_head(&encoder, profiles, count);
	for (size_t i = 0, column = 0; i < count; column += 1 + has_weight_column(profiles[i++]))
		sources[i] = source_enter(&encoder, profiles[i], column);

	vec_foreach (text, &encoder.dictionary.strings.entries)
		write_field(&encoder, PPROF_STRING, *text);
	dictionary_add_mappings(&encoder.dictionary, &encoder.ready);
	add_functions(&encoder);
	pass_on_locations(&encoder);
	/* With nothing pending, deflateParams() writes nothing. */
	if (gzip && profiles[0]->samples.count <= FEW_SAMPLES)
		deflateParams(gzip, GZIP_FEW_SAMPLES_LEVEL, Z_DEFAULT_STRATEGY);
	for (size_t i = 0; i < count; i++) {
		add_samples(&encoder, &sources[i]);
		source_deinit(&sources[i]);
	}
	pass_on(&encoder, Z_FINISH);
}

void pprof_encode(const struct profile *const *profiles, size_t count, struct buffer *out)
{
	encode(profiles, count, NULL, out);
}

void pprof_encode_gzipped(const struct profile *const *profiles, size_t count, struct buffer *out)
{
	z_stream gzip = {0};

	if (deflateInit2(&gzip, GZIP_LEVEL, Z_DEFLATED, GZIP_WINDOW_BITS, GZIP_MEMORY_LEVEL,
			 Z_DEFAULT_STRATEGY) != Z_OK)
		out_of_memory();
	encode(profiles, count, &gzip, out);
	deflateEnd(&gzip);
}
