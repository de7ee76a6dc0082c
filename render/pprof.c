/*
 * Tables come before samples, so a file that is cut short still reads. Samples come in the order
 * of a walk over the call tree: neighbours then share their callers, which suits gzip and our
 * reader. Locations come in the order of their addresses, for gzip's sake too.
 */
#include "render/pprof.h"

#include <inttypes.h>
#include <sys/param.h>
#define ZLIB_CONST
#include <zlib.h>

#include "base/protobuf.h"
#include "base/utf8.h"
#include "profile/frame_name.h"
#include "profile/pprof_fields.h"
#include "profile/summary.h"
#include "render/pprof_times.h"

enum { GZIP_WINDOW_BITS = 15 + 16, GZIP_MEMORY_LEVEL = 8, GZIP_STEP = 1 << 16 };

/* The higher level makes samples a tenth smaller, in twice the time. Tables gain nothing by it. */
enum { GZIP_LEVEL = 4, GZIP_FEW_SAMPLES_LEVEL = 6, FEW_SAMPLES = 1 << 15 };

enum { LONGEST_LOCATION_ID = 5 }; /* as a varint */

/* Modules lie this far apart, wherever they were loaded: some tools go by addresses alone. */
enum { MAPPING_SPACING_BITS = 40 };

struct encoded_mapping {
	struct mapping_key {
		uint64_t file, build_id, has_addresses;
		struct segment segment;
	} key;
	bool lacks_functions, lacks_lines;
};

struct encoder {
	struct interner strings;
	struct interner functions; /* messages that lack only their id: their number plus one */
	struct buffer locations;   /* finished fields */
	uint32_t location_count;

	/* A frame of one profile has one location. These may come again in other ways. */
	struct interner shared_locations;
	u32_vec shared_location_ids;
	bool has_several_profiles;

	struct interner mapping_keys;
	VEC(struct encoded_mapping) mappings;
	struct buffer head;
	struct buffer text, message, part; /* scratch */
	size_t column_count;

	struct buffer *out;
	z_stream *gzip;	     /* or NULL */
	struct buffer ready; /* on its way to `out` */
};

/* The location that ends at a node of the call tree, and the stack that calls it. */
struct place {
	uint32_t location;
	stack_id caller;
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
	const struct profile *profile;
	size_t first_column;
	uint32_t *strings;	      /* by string id: the index in the table, or 0 */
	uint32_t *plain_locations;    /* by frame id: the location of it alone, or 0 */
	bool *is_inlined;	      /* by frame id: quicker than looking at the frame */
	struct interner label_fields; /* by label set: its part of a sample */
};

static void encoder_deinit(struct encoder *encoder)
{
	interner_deinit(&encoder->strings);
	interner_deinit(&encoder->mapping_keys);
	vec_deinit(&encoder->mappings);
	interner_deinit(&encoder->functions);
	buffer_deinit(&encoder->locations);
	interner_deinit(&encoder->shared_locations);
	vec_deinit(&encoder->shared_location_ids);
	buffer_deinit(&encoder->head);
	buffer_deinit(&encoder->ready);
	buffer_deinit(&encoder->text);
	buffer_deinit(&encoder->message);
	buffer_deinit(&encoder->part);
}

static void source_deinit(struct source *source)
{
	free(source->strings);
	free(source->plain_locations);
	free(source->is_inlined);
	interner_deinit(&source->label_fields);
}

static uint32_t joined_index(struct encoder *encoder, struct span text, struct span ending)
{
	encoder->text.size = 0;
	utf8_add_valid(&encoder->text, text);
	buffer_add(&encoder->text, ending);
	return interner_add(&encoder->strings, buffer_span(&encoder->text));
}

static uint32_t text_index(struct encoder *encoder, struct span text)
{
	return joined_index(encoder, text, SPAN(""));
}

static uint32_t string_index(struct encoder *encoder, struct source *source, string_id id)
{
	if (id && !source->strings[id])
		source->strings[id] = text_index(encoder, profile_string(source->profile, id));
	return source->strings[id];
}

/* Adds a message of two numbers: a value type, a label or a line. */
static void add_pair(struct encoder *encoder, struct buffer *out, uint32_t field, uint64_t first,
		     uint64_t second)
{
	encoder->part.size = 0;
	protobuf_add_number(&encoder->part, 1, first);
	protobuf_add_number(&encoder->part, 2, second);
	protobuf_add_bytes(out, field, buffer_span(&encoder->part));
}

static uint32_t mapping_id(struct encoder *encoder, struct source *source,
			   const struct frame *frame)
{
	const struct segment *segment = profile_segment(source->profile, frame);

	if (!frame->module && !frame->build_id)
		return 0;

	struct mapping_key key = {string_index(encoder, source, frame->module),
				  string_index(encoder, source, frame->build_id), segment != NULL,
				  segment ? *segment : (struct segment){0}};
	uint32_t number = interner_add(&encoder->mapping_keys, SPAN_OF_OBJECT(key));
	if (number == encoder->mappings.count)
		vec_push(&encoder->mappings, (struct encoded_mapping){key});

	/* With no addresses, there is nothing that another tool could add. */
	encoder->mappings.items[number].lacks_functions |= frame_is_unnamed(source->profile, frame);
	encoder->mappings.items[number].lacks_lines |= segment && !frame->line;
	return number + 1;
}

/* None for the program: in Go 1.19, `go tool pprof -disasm` takes addresses as the file's. */
static uint64_t load_bias(uint32_t mapping)
{
	return (uint64_t)(mapping ? mapping - 1 : 0) << MAPPING_SPACING_BITS;
}

static void add_mapping(struct encoder *encoder, uint32_t id)
{
	const struct encoded_mapping *mapping = &encoder->mappings.items[id - 1];
	const struct segment *segment = &mapping->key.segment;
	struct buffer *message = &encoder->message;

	message->size = 0;
	protobuf_add_number(message, PPROF_ID, id);
	if (mapping->key.has_addresses) {
		protobuf_add_number(message, PPROF_MAPPING_START, load_bias(id) + segment->address);
		protobuf_add_number(message, PPROF_MAPPING_LIMIT,
				    load_bias(id) + segment->address + segment->size);
		protobuf_add_number(message, PPROF_MAPPING_OFFSET, segment->file_offset);
	}
	protobuf_add_number(message, PPROF_MAPPING_FILE, mapping->key.file);
	protobuf_add_number(message, PPROF_MAPPING_BUILD_ID, mapping->key.build_id);
	protobuf_add_number(message, PPROF_MAPPING_HAS_FUNCTIONS, !mapping->lacks_functions);
	for (uint32_t has = PPROF_MAPPING_HAS_FILES; has <= PPROF_MAPPING_HAS_INLINES; has++)
		protobuf_add_number(message, has, !mapping->lacks_lines);
	if (segment->level)
		protobuf_add_number(message, PPROF_MAPPING_ORIGIN,
				    segment->address + segment->level);
	protobuf_add_bytes(&encoder->ready, PPROF_MAPPING, buffer_span(message));
}

static bool is_in_a_program(const struct profile *profile, const struct frame *frame)
{
	struct span name = span_basename(profile_string(profile, frame->module));

	return frame->segment && !span_starts_with(name, SPAN("[")) &&
	       !span_contains(name, SPAN(".so"));
}

/* pprof takes the first mapping for the program: here, the one with most time in its own code. */
static void add_main_mapping(struct encoder *encoder, struct source *source)
{
	const struct profile *profile = source->profile;
	const struct stack_node *nodes = profile->nodes.items;
	AUTO(free) uint64_t *weights = xcalloc(interner_count(&profile->strings), sizeof(*weights));
	AUTO(free) bool *is_program = xcalloc(profile_frame_count(profile), sizeof(bool));
	AUTO(free) stack_id *innermost = xcalloc(profile->nodes.count, sizeof(*innermost));
	const struct frame *heaviest = NULL;

	for (frame_id id = 0; id < profile_frame_count(profile); id++)
		is_program[id] = is_in_a_program(profile, profile_frame(profile, id));
	for (stack_id id = 1; id < profile->nodes.count; id++)
		innermost[id] = is_program[nodes[id].frame] ? id : innermost[nodes[id].caller];
	vec_foreach (sample, &profile->samples) {
		if (innermost[sample->stack] == EMPTY_STACK)
			continue;

		const struct frame *frame =
			profile_frame(profile, nodes[innermost[sample->stack]].frame);
		weights[frame->module] += sample->value;
		if (!heaviest || weights[frame->module] > weights[heaviest->module])
			heaviest = frame;
	}
	if (heaviest)
		mapping_id(encoder, source, heaviest);
}

static uint32_t system_name_index(struct encoder *encoder, const struct profile *profile,
				  const struct frame *frame, enum frame_kind kind)
{
	return kind == FRAME_NATIVE ? 0
				    : joined_index(encoder, profile_string(profile, frame->name),
						   pprof_kind_ending(kind));
}

static uint32_t function_id(struct encoder *encoder, struct source *source,
			    const struct frame *frame, enum frame_kind kind)
{
	struct buffer *part = &encoder->part;

	part->size = 0;
	protobuf_add_number(part, PPROF_FUNCTION_NAME, string_index(encoder, source, frame->name));
	protobuf_add_number(part, PPROF_FUNCTION_SYSTEM_NAME,
			    system_name_index(encoder, source->profile, frame, kind));
	protobuf_add_number(part, PPROF_FUNCTION_FILE, string_index(encoder, source, frame->file));
	protobuf_add_number(part, PPROF_FUNCTION_START_LINE, frame->start_line);
	return interner_add(&encoder->functions, buffer_span(part)) + 1;
}

/* Whether the stack's last frame can share a location with its caller. */
static bool joins_caller(const struct profile *profile, stack_id stack)
{
	const struct stack_node *node = &profile->nodes.items[stack];
	const struct frame *frame = profile_frame(profile, node->frame);

	if (frame->kind != FRAME_INLINED || node->caller == EMPTY_STACK)
		return false;

	const struct frame *caller =
		profile_frame(profile, profile->nodes.items[node->caller].frame);
	return caller->module == frame->module && caller->build_id == frame->build_id &&
	       caller->address == frame->address;
}

/* Of the one in `message`, which lacks only that. */
static uint32_t location_id(struct encoder *encoder, bool is_shared)
{
	struct span message = buffer_span(&encoder->message);

	if (is_shared) {
		uint32_t number = interner_add(&encoder->shared_locations, message);

		if (number < encoder->shared_location_ids.count)
			return encoder->shared_location_ids.items[number];
		vec_push(&encoder->shared_location_ids, encoder->location_count + 1);
	}
	encoder->part.size = 0;
	protobuf_add_number(&encoder->part, PPROF_ID, ++encoder->location_count);
	buffer_add(&encoder->part, message);
	protobuf_add_bytes(&encoder->locations, PPROF_LOCATION, buffer_span(&encoder->part));
	return encoder->location_count;
}

static struct place make_place(struct encoder *encoder, struct source *source, stack_id stack)
{
	const struct profile *profile = source->profile;
	const struct stack_node *node = &profile->nodes.items[stack];
	struct buffer *message = &encoder->message;

	const struct frame *innermost = profile_frame(profile, node->frame);
	uint32_t mapping = mapping_id(encoder, source, innermost);
	bool is_shared = encoder->has_several_profiles || joins_caller(profile, stack);

	message->size = 0;
	protobuf_add_number(message, PPROF_LOCATION_MAPPING, mapping);
	if (innermost->segment)
		protobuf_add_number(message, PPROF_LOCATION_ADDRESS,
				    load_bias(mapping) + innermost->address);
	for (size_t count = 1;; count++) {
		const struct frame *frame = profile_frame(profile, node->frame);
		bool is_joined = count < PPROF_FRAMES_PER_LOCATION && joins_caller(profile, stack);

		/* Its position in the location says that a frame is inlined. */
		add_pair(
			encoder, message, PPROF_LOCATION_LINE,
			function_id(encoder, source, frame, is_joined ? FRAME_NATIVE : frame->kind),
			frame->line);
		if (!is_joined)
			break;
		stack = node->caller;
		node = &profile->nodes.items[stack];
	}
	protobuf_add_number(message, PPROF_LOCATION_FUNCTION_START, innermost->function_start);
	return (struct place){location_id(encoder, is_shared), node->caller};
}

static struct place place_of(struct encoder *encoder, struct source *source, stack_id stack)
{
	const struct stack_node *node = &source->profile->nodes.items[stack];
	uint32_t *location = &source->plain_locations[node->frame];

	if (source->is_inlined[node->frame] && joins_caller(source->profile, stack))
		return make_place(encoder, source, stack);
	if (!*location)
		*location = make_place(encoder, source, stack).location;
	return (struct place){*location, node->caller};
}

/* A stack that ends in a frame, with that frame's place. */
struct site {
	uint64_t address;
	string_id module;
	stack_id stack;
};

static int compare_sites(const void *left, const void *right)
{
	const struct site *a = left, *b = right;

	return COMPARE(a->module, b->module) ?: COMPARE(a->address, b->address) ?: COMPARE(a->stack, b->stack);
}

/* By stack: whether a sample needs a location that ends there. The caller frees it. */
static bool *find_location_ends(const struct source *source)
{
	const struct profile *profile = source->profile;
	bool *is_end = xcalloc(profile->nodes.count, sizeof(bool));
	AUTO(free) bool *is_reached = xcalloc(profile->nodes.count, sizeof(bool));

	vec_foreach (sample, &profile->samples)
		is_end[sample->stack] = is_reached[sample->stack] = true;
	for (stack_id id = (stack_id)profile->nodes.count - 1; id != EMPTY_STACK; id--) {
		if (!is_reached[id])
			continue;
		is_reached[profile->nodes.items[id].caller] = true;
		is_end[profile->nodes.items[id].caller] |=
			!source->is_inlined[profile->nodes.items[id].frame] ||
			!joins_caller(profile, id);
	}
	return is_end;
}

static void add_locations(struct encoder *encoder, struct source *source)
{
	const struct profile *profile = source->profile;
	AUTO(free) bool *is_end = find_location_ends(source);
	AUTO(free) bool *is_listed = xcalloc(profile_frame_count(profile), sizeof(bool));
	SCOPED(vec_deinit) VEC(struct site) sites = {0};

	for (stack_id id = 1; id < profile->nodes.count; id++) {
		frame_id frame = profile->nodes.items[id].frame;

		if (!is_end[id] || is_listed[frame])
			continue;
		is_listed[frame] = true;
		vec_push(&sites, (struct site){profile_frame(profile, frame)->address,
					       profile_frame(profile, frame)->module, id});
	}
	vec_sort(&sites, compare_sites);
	vec_foreach (site, &sites)
		place_of(encoder, source, site->stack);
	for (stack_id id = (stack_id)profile->nodes.count - 1; id != EMPTY_STACK; id--)
		if (is_end[id])
			is_end[place_of(encoder, source, id).caller] = true;
}

static void add_labels(struct encoder *encoder, struct source *source)
{
	const struct profile *profile = source->profile;
	uint32_t count = interner_count(&profile->label_sets);
	AUTO(free) bool *is_used = xcalloc(count, sizeof(bool));

	vec_foreach (sample, &profile->samples)
		is_used[sample->labels] = true;
	for (labels_id id = 0; id < count; id++) {
		struct label_set labels = profile_labels(profile, id);

		encoder->message.size = 0;
		for (size_t i = 0; is_used[id] && i < labels.count; i++) {
			uint32_t key = string_index(encoder, source, labels.items[i].key);

			add_pair(encoder, &encoder->message, PPROF_SAMPLE_LABEL, key,
				 string_index(encoder, source, labels.items[i].value));
		}
		interner_add_unindexed(&source->label_fields, buffer_span(&encoder->message));
	}
}

/* Puts all that its samples refer to in the tables. */
static struct source source_enter(struct encoder *encoder, const struct profile *profile,
				  size_t first_column)
{
	struct source source = {
		.profile = profile,
		.first_column = first_column,
		.strings = xcalloc(interner_count(&profile->strings), sizeof(uint32_t)),
		.plain_locations = xcalloc(profile_frame_count(profile), sizeof(uint32_t)),
		.is_inlined = xcalloc(profile_frame_count(profile), sizeof(bool)),
	};

	for (frame_id id = 0; id < profile_frame_count(profile); id++)
		source.is_inlined[id] = profile_frame(profile, id)->kind == FRAME_INLINED;
	add_main_mapping(encoder, &source);
	add_locations(encoder, &source);
	add_labels(encoder, &source);
	return source;
}

/* Passes on what is ready. `flush` is zlib's. */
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

		struct place place = place_of(encoder, source, stack);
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
	const struct profile *profile = source->profile;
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
	const struct profile *profile = source->profile;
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
	uint32_t type_index = text_index(encoder, type);

	add_pair(encoder, &encoder->head, field, type_index, text_index(encoder, unit));
}

PRINTF_LIKE(2, 3) static void add_comment(struct encoder *encoder, const char *format, ...)
{
	AUTO(free) char *text = FORMATTED(format);

	protobuf_add_number(&encoder->head, PPROF_COMMENT, text_index(encoder, span_of(text)));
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
			    text_index(encoder, shows_time ? event : type));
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
	for (uint32_t i = 0; i < interner_count(&encoder->functions); i++) {
		encoder->message.size = 0;
		protobuf_add_number(&encoder->message, PPROF_ID, i + 1);
		buffer_add(&encoder->message, interner_get(&encoder->functions, i));
		write_field(encoder, PPROF_FUNCTION, buffer_span(&encoder->message));
	}
}

/* They are finished, and take the place of what was ready. */
static void pass_on_locations(struct encoder *encoder)
{
	pass_on(encoder, Z_BLOCK);
	buffer_deinit(&encoder->ready);
	encoder->ready = encoder->locations;
	encoder->locations = (struct buffer){0};
	pass_on(encoder, Z_BLOCK);
	buffer_deinit(&encoder->ready);
}

static void add_head(struct encoder *encoder, const struct profile *const *profiles, size_t count)
{
	text_index(encoder, SPAN(""));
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
	struct encoder encoder = {.has_several_profiles = count > 1, .out = out, .gzip = gzip};
	AUTO(free) struct source *sources = xcalloc(count, sizeof(*sources));

	add_head(&encoder, profiles, count);
	for (size_t i = 0, column = 0; i < count; column += 1 + has_weight_column(profiles[i++]))
		sources[i] = source_enter(&encoder, profiles[i], column);

	vec_foreach (text, &encoder.strings.entries)
		write_field(&encoder, PPROF_STRING, *text);
	for (uint32_t id = 1; id <= encoder.mappings.count; id++)
		add_mapping(&encoder, id);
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
