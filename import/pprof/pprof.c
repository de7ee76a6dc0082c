/* Samples refer to tables that may come after them, so the message is held whole and read twice. */
#include "import/pprof/pprof.h"

#include <errno.h>
#include <inttypes.h>

#include "base/log.h"
#include "base/quantity.h"
#include "import/format.h"
#include "import/pprof/tables.h"
#include "import/pprof/times.h"
#include "profile/frame_name.h"
#include "profile/pprof_fields.h"
#include "profile/summary.h"
#include "symbolize/demangle.h"

enum {
	LARGEST_MESSAGE = 512 << 20,
	READ_STEP = 64 << 10,
	MOST_LABELS = 256,
	FRAME_ALLOWANCE = 1 << 24, /* beyond PPROF_FRAMES_PER_LOCATION for each byte */
	FIELDS_TO_DETECT = 64,
	FIRST_NUMBER_TAG = 0x08,
};

/* A location's frames, outermost first, within the decoder's `frames`. */
struct frame_run {
	uint32_t first, count;
};

/* A location of the previous sample, and the stack that ends with it. */
struct step {
	uint64_t location;
	stack_id stack;
};

struct decoder {
	const struct import_options *options;
	struct pprof_tables tables;
	struct profile *profile;
	size_t column;
	bool is_ours;
	uint64_t negative_count;
	uint64_t frames_left; /* a few bytes must not be able to ask for endless work */

	string_id *strings;	/* by index in the table; 0 until needed */
	string_id *names;	/* the same, demangled */
	struct frame_run *runs; /* by position of the location; empty until needed */
	u32_vec frames;
	VEC(struct step) path; /* outermost first */

	/* The sample being read. */
	u64_vec locations, values;
	VEC(struct label) labels;
	struct buffer scratch;
	struct cursor times; /* empty unless it has our field */

	timed_sample_vec timed; /* only if times are wanted, and the file is ours */

	/* Neighbours mostly end in the same labels: the last such bytes, and what they came to. */
	struct span label_bytes;
	labels_id label_set;
};

static void decoder_deinit(struct decoder *decoder)
{
	pprof_tables_deinit(&decoder->tables);
	profile_free(decoder->profile);
	free(decoder->strings);
	free(decoder->names);
	free(decoder->runs);
	vec_deinit(&decoder->frames);
	vec_deinit(&decoder->path);
	vec_deinit(&decoder->locations);
	vec_deinit(&decoder->values);
	vec_deinit(&decoder->labels);
	buffer_deinit(&decoder->scratch);
	vec_deinit(&decoder->timed);
}

static string_id string_at(struct decoder *decoder, uint64_t index)
{
	if (!decoder->strings[index])
		decoder->strings[index] =
			profile_intern(decoder->profile, decoder->tables.strings.items[index]);
	return decoder->strings[index];
}

static string_id string_of(struct decoder *decoder, const struct pprof_row *row, uint32_t field)
{
	return row ? string_at(decoder, row->fields[field]) : 0;
}

static struct span column_type(const struct pprof_tables *tables, size_t column)
{
	return pprof_row_string(tables, &tables->sample_types.items[column], PPROF_VALUE_TYPE);
}

static bool find_column(const struct pprof_tables *tables, struct span type, size_t *ret)
{
	for (size_t column = 0; type.size && column < tables->sample_types.count; column++) {
		if (span_equal(column_type(tables, column), type)) {
			*ret = column;
			return true;
		}
	}
	return false;
}

static struct error *no_such_column(const struct pprof_tables *tables, const char *wanted)
{
	SCOPED(buffer_deinit) struct buffer types = {0};

	for (size_t column = 0; column < tables->sample_types.count; column++)
		buffer_printf(&types, "%s%.*s", column ? ", " : "",
			      SPAN_ARG(column_type(tables, column)));

	struct error *err =
		error_new("it has no sample type '%s', only %s", wanted, buffer_text(&types));
	err->code = ENODATA;
	return err;
}

static struct error *choose_column(struct decoder *decoder)
{
	const struct pprof_tables *tables = &decoder->tables;
	const struct import_options *options = decoder->options;
	struct span event = pprof_row_string(tables, &tables->period_type, PPROF_VALUE_TYPE);
	size_t *column = &decoder->column;

	if (options->event)
		return find_column(tables, span_of(options->event), column)
			       ? NULL
			       : no_such_column(tables, options->event);

	bool has_cpu = find_column(tables, SPAN(METRIC_CPU), column);
	if (options->weight == WEIGHT_PERIOD && (has_cpu || find_column(tables, event, column)))
		return NULL;
	if ((has_cpu || options->weight == WEIGHT_SAMPLES) &&
	    find_column(tables, SPAN(METRIC_SAMPLES), column))
		return NULL;
	if (!find_column(tables, tables->strings.items[tables->default_sample_type], column))
		*column = tables->sample_types.count - 1;
	return NULL;
}

static void read_metric(struct decoder *decoder)
{
	const struct pprof_tables *tables = &decoder->tables;
	const struct pprof_row *type = &tables->sample_types.items[decoder->column];
	struct span event = pprof_row_string(tables, &tables->period_type, PPROF_VALUE_TYPE);
	struct span unit = pprof_row_string(tables, &tables->period_type, PPROF_VALUE_UNIT);
	struct metric *metric = &decoder->profile->metric;

	if (column_type(tables, decoder->column).size)
		metric->type = string_of(decoder, type, PPROF_VALUE_TYPE);
	if (pprof_row_string(tables, type, PPROF_VALUE_UNIT).size)
		metric->unit = string_of(decoder, type, PPROF_VALUE_UNIT);
	if (!span_equal(column_type(tables, decoder->column), SPAN(METRIC_SAMPLES)) ||
	    !event.size || span_equal(event, SPAN(METRIC_SAMPLES)))
		return;

	metric->event = profile_intern(decoder->profile, event);
	if (!span_equal(event, SPAN(METRIC_CPU)) || span_equal(unit, SPAN(UNIT_NANOSECONDS)))
		metric->period = tables->period;
}

static void read_comment(struct decoder *decoder, struct span comment)
{
	struct profile *profile = decoder->profile;

	decoder->is_ours |= span_equal(comment, SPAN(PPROF_MARK));
	if (!span_drop_prefix(&comment, SPAN(PPROF_MARK ":")) ||
	    !span_drop_prefix(&comment, column_type(&decoder->tables, decoder->column)))
		return;
	if (span_drop_prefix(&comment, SPAN(":" PPROF_KEY_GROUP_BY "="))) {
		profile->group_by = profile_intern(profile, comment);
	} else if (span_drop_prefix(&comment, SPAN(":" PPROF_KEY_UNRECORDED "="))) {
		if (!parse_decimal(comment, &profile->unrecorded_ns))
			profile->unrecorded_ns = 0;
	} else if (span_drop_prefix(&comment, SPAN(":" PPROF_KEY_LOSS))) {
		struct span key = span_cut(&comment, '=');
		uint64_t count;

		for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
			if (span_equal(key, span_of(loss_key(loss))) &&
			    parse_decimal(comment, &count))
				profile->losses[loss] += count;
	} else if (span_drop_prefix(&comment, SPAN(":" PPROF_KEY_GRAIN "="))) {
		parse_decimal(comment, &profile->resolution.grain);
	} else if (span_drop_prefix(&comment, SPAN(":" PPROF_KEY_STEP "="))) {
		parse_decimal(comment, &profile->resolution.step_ns);
	} else if (span_drop_prefix(&comment, SPAN(":" PPROF_KEY_TIME_STEP "=")) &&
		   decoder->options->keeps_times) {
		parse_decimal(comment, &profile->resolution.time_step_ms);
	}
}

static void read_comments(struct decoder *decoder)
{
	const struct pprof_tables *tables = &decoder->tables;
	AUTO(free) bool *seen = xcalloc(tables->strings.count, sizeof(*seen));

	vec_foreach (index, &tables->comments) {
		if (!seen[*index])
			read_comment(decoder, tables->strings.items[*index]);
		seen[*index] = true;
	}
}

static enum frame_kind function_kind(const struct decoder *decoder,
				     const struct pprof_row *function, struct span module)
{
	if (!decoder->is_ours)
		return span_starts_with(module, SPAN("[kernel")) ? FRAME_KERNEL : FRAME_NATIVE;

	struct span name = pprof_row_string(&decoder->tables, function, PPROF_FUNCTION_SYSTEM_NAME);
	for (enum frame_kind kind = FRAME_NATIVE + 1; kind < FRAME_KIND_COUNT; kind++)
		if (span_ends_with(name, pprof_kind_ending(kind)))
			return kind;
	return FRAME_NATIVE;
}

static string_id function_name(struct decoder *decoder, const struct pprof_row *function)
{
	const struct pprof_tables *tables = &decoder->tables;
	uint32_t field = pprof_row_string(tables, function, PPROF_FUNCTION_NAME).size
				 ? PPROF_FUNCTION_NAME
				 : PPROF_FUNCTION_SYSTEM_NAME;

	if (!function || decoder->is_ours || decoder->options->naming.raw_names)
		return string_of(decoder, function, field);

	string_id *name = &decoder->names[function->fields[field]];
	if (!*name)
		*name = profile_intern(
			decoder->profile,
			demangle(pprof_row_string(tables, function, field), &decoder->scratch));
	return *name;
}

/* Of other tools' frames, only those with no name keep their address: nobody will ask for the rest.
 */
static void add_address(struct decoder *decoder, const struct pprof_row *mapping, uint64_t address,
			struct frame *frame)
{
	const uint64_t *fields = mapping->fields;
	uint64_t level = fields[PPROF_ROW_OURS] & PPROF_ORIGIN_LEVEL_MASK;
	uint64_t distance = address - fields[PPROF_MAPPING_START];
	struct segment segment = {fields[PPROF_ROW_OURS] - level,
				  fields[PPROF_MAPPING_LIMIT] - fields[PPROF_MAPPING_START],
				  fields[PPROF_MAPPING_OFFSET], level};

	if (address < fields[PPROF_MAPPING_START] || address >= fields[PPROF_MAPPING_LIMIT] ||
	    frame->kind == FRAME_KERNEL || level > NAMES_LINES ||
	    (level == NAMES_LINES && decoder->options->is_for_views))
		return;
	if (level == NAMES_UNREAD) {
		distance += segment.file_offset;
		segment = UNREAD_SEGMENT;
		if (distance >= segment.size ||
		    !span_starts_with(profile_string(decoder->profile, frame->name), SPAN("[")))
			return;
	}
	frame->segment = profile_intern(decoder->profile, SPAN_OF_OBJECT(segment));
	frame->address = segment.address + distance;
}

static void add_frame(struct decoder *decoder, const struct pprof_row *mapping,
		      const struct pprof_row *location, struct pprof_line line, bool is_inlined)
{
	const struct pprof_tables *tables = &decoder->tables;
	const struct pprof_row *function = pprof_table_find(&tables->functions, line.function);
	struct span module = pprof_row_string(tables, mapping, PPROF_MAPPING_FILE);
	struct frame frame = {
		.name = function_name(decoder, function),
		.module = string_of(decoder, mapping, PPROF_MAPPING_FILE),
		.build_id = string_of(decoder, mapping, PPROF_MAPPING_BUILD_ID),
		.file = string_of(decoder, function, PPROF_FUNCTION_FILE),
		.line = line.number,
		.kind = is_inlined ? FRAME_INLINED : function_kind(decoder, function, module),
		.start_line = function ? (uint32_t)function->fields[PPROF_FUNCTION_START_LINE] : 0,
		.function_start = decoder->is_ours ? location->fields[PPROF_ROW_OURS] : 0,
	};

	if (!frame.name) {
		decoder->scratch.size = 0;
		frame_add_module_name(module, 0, &decoder->scratch);
		frame.name = profile_intern(decoder->profile, buffer_span(&decoder->scratch));
	}
	if (mapping && frame.module)
		add_address(decoder, mapping, location->fields[PPROF_LOCATION_ADDRESS], &frame);
	vec_push(&decoder->frames, profile_intern_frame(decoder->profile, frame));
}

/* Empty if there is no such location. */
static struct frame_run frames_of(struct decoder *decoder, uint64_t id)
{
	const struct pprof_tables *tables = &decoder->tables;
	const struct pprof_table *locations = &tables->locations;

	/* Most writers count ids up from 1, and then the row need not be fetched. */
	if (!locations->index.count && id - 1 < locations->rows.count &&
	    decoder->runs[id - 1].count)
		return decoder->runs[id - 1];

	const struct pprof_row *location = pprof_table_find(locations, id);
	if (!location)
		return (struct frame_run){0};

	struct frame_run *run = &decoder->runs[location - locations->rows.items];
	if (run->count)
		return *run;

	const struct pprof_row *mapping =
		pprof_table_find(&tables->mappings, location->fields[PPROF_LOCATION_MAPPING]);
	uint64_t first = location->fields[PPROF_LOCATION_FIRST_LINE];
	uint64_t count = location->fields[PPROF_LOCATION_LINE_COUNT];

	run->first = (uint32_t)decoder->frames.count;
	if (!count)
		add_frame(decoder, mapping, location, (struct pprof_line){0}, false);
	for (uint64_t i = count; i > 0; i--)
		add_frame(decoder, mapping, location, tables->lines.items[first + i - 1],
			  i < count);
	run->count = (uint32_t)decoder->frames.count - run->first;
	return *run;
}

static struct error *push_location(struct decoder *decoder, uint64_t id, stack_id *stack)
{
	struct profile *profile = decoder->profile;
	struct frame_run run = frames_of(decoder, id);

	if (!run.count)
		return error_new("location %" PRIu64 " is not defined", id);
	if (profile->nodes.items[*stack].depth + run.count > IMPORT_MAX_DEPTH)
		return error_new("its stack is deeper than our limit of %s frames",
				 format_count(IMPORT_MAX_DEPTH).text);
	if (run.count > decoder->frames_left || profile->nodes.count > IMPORT_MAX_NODES)
		return error_new("the stacks so far have more frames than our limit");
	decoder->frames_left -= run.count;
	for (uint32_t i = 0; i < run.count; i++)
		*stack = profile_push(profile, *stack, decoder->frames.items[run.first + i]);
	vec_push(&decoder->path, (struct step){id, *stack});
	return NULL;
}

static struct error *build_stack(struct decoder *decoder, stack_id *ret)
{
	size_t left = decoder->locations.count;
	size_t shared = 0;

	for (; left && shared < decoder->path.count; left--, shared++)
		if (decoder->path.items[shared].location != decoder->locations.items[left - 1])
			break;
	decoder->path.count = shared;
	*ret = shared ? vec_last(&decoder->path).stack : EMPTY_STACK;

	struct error *err = NULL;
	while (left && !err)
		err = push_location(decoder, decoder->locations.items[--left], ret);
	return err;
}

static struct error *read_label(struct decoder *decoder, struct cursor message)
{
	struct pprof_row row;

	if (!pprof_row_read(message, &row))
		return error_new("a label is damaged");
	if (row.fields[PPROF_LABEL_KEY] >= decoder->tables.strings.count ||
	    row.fields[PPROF_LABEL_TEXT] >= decoder->tables.strings.count)
		return error_new("a label's string is not defined");
	if (decoder->labels.count == MOST_LABELS)
		return error_new("more than %d labels, which is our limit", MOST_LABELS);

	struct label label = {string_of(decoder, &row, PPROF_LABEL_KEY),
			      string_of(decoder, &row, PPROF_LABEL_TEXT)};
	if (decoder->options->is_for_views &&
	    label_is_task_id(profile_string(decoder->profile, label.key))) {
		label.value = 0; /* which is how a label is absent */
	} else if (!label.value && row.fields[PPROF_LABEL_NUMBER]) {
		decoder->scratch.size = 0;
		buffer_printf(&decoder->scratch, "%" PRId64,
			      (int64_t)row.fields[PPROF_LABEL_NUMBER]);
		label.value = profile_intern(decoder->profile, buffer_span(&decoder->scratch));
	}
	vec_push(&decoder->labels, label);
	return NULL;
}

static struct error *read_sample_field(struct decoder *decoder, struct protobuf_field *field)
{
	if (field->number == PPROF_SAMPLE_LABEL)
		return read_label(decoder, field->bytes);
	if (field->number == PPROF_SAMPLE_TIMES && field->is_bytes)
		decoder->times = field->bytes;
	if (field->number == PPROF_SAMPLE_LOCATION &&
	    !protobuf_take_numbers(field, IMPORT_MAX_DEPTH, &decoder->locations))
		return error_new("its stack is damaged, or deeper than our limit of %s frames",
				 format_count(IMPORT_MAX_DEPTH).text);
	if (field->number == PPROF_SAMPLE_VALUE &&
	    !protobuf_take_numbers(field, PPROF_MOST_SAMPLE_TYPES, &decoder->values))
		return error_new("its values are damaged");
	return NULL;
}

/* Stops early at labels that are known. `*ret_labels` is the rest, if that has all the labels. */
static struct error *read_sample_fields(struct decoder *decoder, struct cursor in,
					struct span *ret_labels)
{
	struct error *err = NULL;
	struct protobuf_field field;

	decoder->locations.count = decoder->values.count = decoder->labels.count = 0;
	decoder->times = (struct cursor){0};
	*ret_labels = SPAN("");
	for (size_t at = in.at; !err && protobuf_next(&in, &field); at = in.at) {
		if (field.number != PPROF_SAMPLE_LABEL) {
			*ret_labels = SPAN("");
		} else if (!decoder->labels.count) {
			*ret_labels = (struct span){(const char *)in.data + at, in.size - at};
			if (span_equal(*ret_labels, decoder->label_bytes))
				return NULL;
		}
		err = read_sample_field(decoder, &field);
	}
	return err || !in.failed ? err : cursor_check(&in, "a field");
}

static labels_id intern_labels(struct decoder *decoder, struct span bytes)
{
	if (decoder->labels.count || !bytes.size) {
		decoder->label_bytes = bytes;
		decoder->label_set = profile_intern_labels(decoder->profile, decoder->labels.items,
							   decoder->labels.count);
	}
	return decoder->label_set;
}

static struct error *note_for_times(struct decoder *decoder, uint32_t sample)
{
	const uint64_t *value = &decoder->values.items[decoder->column];

	/* A column of what counted samples stand for follows that of their counts. */
	uint64_t first_value = decoder->column && value[-1] ? value[-1] : *value;
	vec_push(&decoder->timed, (struct timed_sample){sample, *value, first_value});
	if (!decoder->times.size)
		return NULL;

	struct error *err = pprof_times_read(decoder->times, &decoder->timed, decoder->profile);
	decoder->timed.count = 0;
	return err;
}

static struct error *read_sample(struct decoder *decoder, struct cursor in)
{
	struct span label_bytes;
	struct error *err = read_sample_fields(decoder, in, &label_bytes);

	if (err)
		return err;
	if (decoder->values.count != decoder->tables.sample_types.count)
		return error_new("it has %zu value%s, not %zu", decoder->values.count,
				 plural(decoder->values.count), decoder->tables.sample_types.count);

	int64_t value = (int64_t)decoder->values.items[decoder->column];
	decoder->negative_count += value < 0;
	if (value <= 0)
		return NULL;

	stack_id stack;
	err = build_stack(decoder, &stack);
	if (err)
		return err;

	uint32_t sample = profile_add(decoder->profile, stack, intern_labels(decoder, label_bytes),
				      (uint64_t)value);
	return decoder->is_ours && decoder->options->keeps_times ? note_for_times(decoder, sample)
								 : NULL;
}

static struct error *decode(struct decoder *decoder, struct span message)
{
	const struct pprof_tables *tables = &decoder->tables;
	struct error *err = pprof_tables_read(&decoder->tables, message);

	if (err || (err = choose_column(decoder)))
		return err;

	decoder->profile = profile_new();
	decoder->profile->start_ns = tables->time_ns;
	decoder->profile->duration_ns = tables->duration_ns;
	decoder->strings = xcalloc(tables->strings.count, sizeof(*decoder->strings));
	decoder->names = xcalloc(tables->strings.count, sizeof(*decoder->names));
	decoder->runs = xcalloc(tables->locations.rows.count, sizeof(*decoder->runs));
	vec_reserve(&decoder->frames, tables->lines.count);
	decoder->frames_left = FRAME_ALLOWANCE + message.size * PPROF_FRAMES_PER_LOCATION;
	read_metric(decoder);
	read_comments(decoder);

	struct cursor in = cursor_over(message);
	size_t number = 0;
	for (struct protobuf_field field; protobuf_next(&in, &field);) {
		if (field.number != PPROF_SAMPLE)
			continue;
		number++;
		err = read_sample(decoder, field.bytes);
		if (err)
			return error_wrap(err, "sample %zu", number);
	}
	decoder->profile->losses[LOSS_SKIPPED_INPUT] += decoder->negative_count;
	return NULL;
}

static struct error *read_message(struct stream *in, struct buffer *ret)
{
	for (struct span part; (part = stream_peek(in, READ_STEP)).size;) {
		if (part.size > LARGEST_MESSAGE - ret->size)
			return error_new("it holds more than %s of pprof, which is our limit",
					 format_size(LARGEST_MESSAGE).text);
		buffer_add(ret, part);
		stream_skip(in, part.size);
	}
	return NULL;
}

static struct error *cut_short(const struct pprof_tables *tables)
{
	return error_new("offset %zu: the file is cut short or damaged", tables->whole_size);
}

struct error *pprof_read_whole(struct stream *in, const struct import_options *options,
			       struct profile **ret)
{
	SCOPED(buffer_deinit) struct buffer message = {0};
	SCOPED(decoder_deinit) struct decoder decoder = {.options = options};
	struct error *err = read_message(in, &message);

	if (err || (err = stream_check(in)))
		return err;
	err = decode(&decoder, buffer_span(&message));
	if (decoder.tables.whole_size < message.size || stream_is_cut_short(in)) {
		error_free(err);
		return cut_short(&decoder.tables);
	}
	if (err)
		return err;
	*ret = TAKE(decoder.profile);
	return NULL;
}

static struct error *read_pprof(const struct import_job *job, struct profile **ret)
{
	SCOPED(buffer_deinit) struct buffer message = {0};
	SCOPED(decoder_deinit) struct decoder decoder = {.options = job->options};
	struct error *err = read_message(job->in, &message);

	if (err)
		return err;
	err = decode(&decoder, buffer_span(&message));

	bool is_cut = decoder.tables.whole_size < message.size;
	if (is_cut && (err || !decoder.profile->total)) {
		error_free(err);
		return cut_short(&decoder.tables);
	}
	if (err)
		return err;
	if (is_cut) {
		log_warning("%s: the file is cut short or damaged; using its first %s bytes",
			    job->name, format_count(decoder.tables.whole_size).text);
		decoder.profile->losses[LOSS_SKIPPED_INPUT]++;
	}
	if (decoder.negative_count)
		log_warning("%s: skipped %s sample%s with a negative value", job->name,
			    format_count(decoder.negative_count).text,
			    plural(decoder.negative_count));
	*ret = TAKE(decoder.profile);
	return NULL;
}

static bool is_plausible(const struct protobuf_field *field)
{
	struct pprof_row row;

	if (field->number == PPROF_STRING || field->number == PPROF_COMMENT)
		return field->is_bytes || field->number == PPROF_COMMENT;
	if (field->number <= PPROF_FUNCTION || field->number == PPROF_PERIOD_TYPE)
		return field->is_bytes && pprof_row_read(field->bytes, &row);
	return !field->is_bytes && field->number <= PPROF_LAST_FIELD;
}

/* pprof has no magic number. Text can pass for protobuf, but lacks the small bytes of its tags. */
static bool detect_pprof(struct span head)
{
	struct cursor in = cursor_over(head);
	struct protobuf_field field;
	size_t count = 0;
	bool has_empty_string = false;

	for (; count < FIELDS_TO_DETECT && protobuf_next(&in, &field); count++) {
		if (!is_plausible(&field))
			return false;
		has_empty_string |= field.number == PPROF_STRING && !field.bytes.size;
	}
	return count > 1 && (has_empty_string || memchr(head.data, FIRST_NUMBER_TAG, head.size));
}

const struct import_format import_format_pprof = {
	.name = "pprof",
	.detect = detect_pprof,
	.read = read_pprof,
};
