/* Samples refer to tables that may come after them, so the message is held whole and read twice. */
#include "import/pprof/pprof.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/quantity.h"
#include "import/format.h"
#include "import/pprof/facts.h"
#include "import/pprof/locations.h"
#include "import/pprof/times.h"
#include "profile/pprof_fields.h"

enum {
	LARGEST_MESSAGE = 512 << 20,
	READ_STEP = 64 << 10,
	MOST_LABELS = 256,
	FRAME_ALLOWANCE = 1 << 24, /* beyond PPROF_FRAMES_PER_LOCATION for each byte */
	FIELDS_TO_DETECT = 64,
	FIRST_NUMBER_TAG = 0x08,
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

	struct pprof_locations known;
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
	pprof_locations_deinit(&decoder->known);
	vec_deinit(&decoder->path);
	vec_deinit(&decoder->locations);
	vec_deinit(&decoder->values);
	vec_deinit(&decoder->labels);
	buffer_deinit(&decoder->scratch);
	vec_deinit(&decoder->timed);
}

static struct error *push_location(struct decoder *decoder, uint64_t id, stack_id *stack)
{
	struct profile *profile = decoder->profile;
	struct frame_run run = pprof_location_frames(&decoder->known, id);

	if (!run.count)
		return error_new("location %" PRIu64 " is not defined", id);
	if (profile->nodes.items[*stack].depth + run.count > IMPORT_MAX_DEPTH)
		return error_new("its stack is deeper than our limit of %s frames",
				 format_count(IMPORT_MAX_DEPTH).text);
	if (run.count > decoder->frames_left || profile->nodes.count > IMPORT_MAX_NODES)
		return error_new("the stacks so far have more frames than our limit");
	decoder->frames_left -= run.count;
	for (uint32_t i = 0; i < run.count; i++)
		*stack = profile_push(profile, *stack, decoder->known.frames.items[run.first + i]);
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

	struct label label = {pprof_intern_string(&decoder->known, &row, PPROF_LABEL_KEY),
			      pprof_intern_string(&decoder->known, &row, PPROF_LABEL_TEXT)};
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

	/* Times are stored in the unit of a counts column, which precedes its weights column. */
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

	if (err || (err = pprof_choose_column(tables, decoder->options, &decoder->column)))
		return err;

	decoder->profile = profile_new();
	decoder->is_ours = pprof_is_ours(tables);
	pprof_read_facts(tables, decoder->column, decoder->options->keeps_times, decoder->profile);
	pprof_locations_init(&decoder->known, tables, decoder->options, decoder->is_ours,
			     decoder->profile);
	decoder->frames_left = FRAME_ALLOWANCE + message.size * PPROF_FRAMES_PER_LOCATION;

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
