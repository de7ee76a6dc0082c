/*
 * The Firefox Profiler's processed format, which samply writes. A sample names a stack, that a
 * frame and the stack before it, the frame a function, and that a string. Each thread has its own
 * tables, but from version 56 the strings are shared, and from 60 all but the samples.
 */
#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/quantity.h"
#include "import/json/firefox_tables.h"
#include "profile/frame_name.h"
#include "symbolize/jit/jit_name.h"

/* Version 71 keeps the frames' nulls in a column of flags. */
enum { NEWEST_VERSION = 70 };

/* Of the file's size. Many rows may refer to one long name. */
enum { MAX_EXPANSION = 64 };

#define NONE UINT32_MAX

struct firefox_reader {
	struct text_reader text;
	struct json json;
	struct firefox_file file;

	/* The tables that `stacks` was made of, and by their rows: the profile's, or NONE. */
	const struct firefox_tables *tables;
	u32_vec frames, stacks;

	double zero_ms, end_ms;
	uint64_t used_name_bytes;
	uint64_t negative_count, unlike_count;
};

static void firefox_reader_deinit(struct firefox_reader *reader)
{
	text_reader_deinit(&reader->text);
	json_deinit(&reader->json);
	firefox_file_deinit(&reader->file);
	vec_deinit(&reader->frames);
	vec_deinit(&reader->stacks);
}

static bool detect(struct span head)
{
	static const char *const keys[] = {"meta", "threads", "shared", NULL};

	return json_head_has_key(head, keys) &&
	       (span_contains(head, SPAN("\"preprocessedProfileVersion\"")) ||
		span_contains(head, SPAN("\"funcTable\"")) ||
		span_contains(head, SPAN("\"inlineDepth\"")));
}

/* NAN for null, and past the column's end. */
static double cell(const struct firefox_tables *tables, enum firefox_column column, uint32_t row)
{
	return row < tables->columns[column].count ? tables->columns[column].items[row] : NAN;
}

/* NONE for null and -1. A number that is too large for any table stays so. */
static uint32_t index_at(const struct firefox_tables *tables, enum firefox_column column,
			 uint32_t row)
{
	double value = cell(tables, column, row);

	return value >= 0 ? (uint32_t)fmin(value, NONE - 1) : NONE;
}

static uint32_t position_at(const struct firefox_tables *tables, enum firefox_column column,
			    uint32_t row)
{
	uint32_t position = index_at(tables, column, row);

	return position <= INT32_MAX ? position : 0;
}

static const u32_vec *strings_of(const struct firefox_reader *reader)
{
	return reader->tables->strings.count ? &reader->tables->strings
					     : &reader->file.shared.strings;
}

static struct span string_at(const struct firefox_reader *reader, uint32_t index)
{
	const u32_vec *strings = strings_of(reader);

	return index < strings->count ? interner_get(&reader->file.texts, strings->items[index])
				      : SPAN("");
}

/* Whether `index` is below `count`. If not, the reading fails, unless the file is cut short. */
static bool is_defined(struct firefox_reader *reader, const char *row_name, size_t row,
		       const char *name, uint32_t index, size_t count, size_t thread)
{
	if (index < count)
		return true;
	if (reader->json.is_cut_short || reader->text.failure)
		return false;

	struct error *err = index == NONE ? error_new("%s %zu has no %s", row_name, row, name)
					  : error_new("%s %zu: %s %u is not defined", row_name, row,
						      name, index);
	reader->text.failure = thread ? error_wrap(err, "thread %zu", thread) : err;
	return false;
}

static bool may_use_names(struct firefox_reader *reader, size_t size)
{
	reader->used_name_bytes += size;
	if (reader->used_name_bytes / MAX_EXPANSION > json_offset(&reader->json) &&
	    !reader->text.failure)
		reader->text.failure = error_new(
			"its names expand past the limit of %d times its size", MAX_EXPANSION);
	return !reader->text.failure;
}

static struct firefox_library library_of(const struct firefox_reader *reader, uint32_t row,
					 uint32_t function)
{
	const struct firefox_tables *tables = reader->tables;
	uint32_t library = index_at(tables, FIREFOX_FRAME_LIBRARY, row);

	if (library == NONE)
		library = index_at(tables, FIREFOX_RESOURCE_LIBRARY,
				   index_at(tables, FIREFOX_FUNCTION_RESOURCE, function));
	return library < reader->file.libraries.count ? reader->file.libraries.items[library]
						      : (struct firefox_library){0};
}

static struct span file_of(const struct firefox_reader *reader, uint32_t function)
{
	uint32_t file = index_at(reader->tables, FIREFOX_FUNCTION_FILE, function);

	if (file == NONE)
		file = index_at(&reader->file.shared, FIREFOX_SOURCE_FILE,
				index_at(reader->tables, FIREFOX_FUNCTION_SOURCE, function));
	return string_at(reader, file);
}

static enum frame_kind kind_of(const struct firefox_reader *reader, uint32_t row,
			       struct span module)
{
	const struct firefox_file *file = &reader->file;
	uint32_t index = index_at(reader->tables, FIREFOX_FRAME_CATEGORY, row);
	struct span category =
		profile_string(reader->text.profile,
			       index < file->categories.count ? file->categories.items[index] : 0);
	struct span base = span_basename(module);

	if (span_equal(category, SPAN("Kernel")))
		return FRAME_KERNEL;
	if ((span_starts_with(base, SPAN("jit-")) && span_ends_with(base, SPAN(".dump"))) ||
	    (span_starts_with(base, SPAN("perf-")) && span_ends_with(base, SPAN(".map"))))
		return FRAME_JIT;
	return cell(reader->tables, FIREFOX_FRAME_INLINE_DEPTH, row) > 0 ? FRAME_INLINED
									 : FRAME_NATIVE;
}

/* It keeps its address, so that it can be named from the file that has the library's build id. */
static frame_id unnamed_frame(struct firefox_reader *reader, struct firefox_library library,
			      enum frame_kind kind, double address)
{
	struct profile *profile = reader->text.profile;
	struct buffer *name = &reader->text.scratch;
	struct frame frame = {.module = library.path, .build_id = library.build_id, .kind = kind};
	const struct segment unread = UNREAD_SEGMENT;

	name->size = 0;
	frame_add_module_name(kind == FRAME_KERNEL ? SPAN("[kernel]")
			      : kind == FRAME_JIT  ? SPAN("[jit]")
						   : profile_string(profile, library.path),
			      0, name);
	frame.name = profile_intern(profile, buffer_span(name));
	if (kind == FRAME_NATIVE && library.path && address >= 0 &&
	    address < (double)FROM_LOAD_BASE) {
		frame.segment = profile_intern(profile, SPAN_OF_OBJECT(unread));
		frame.address = FROM_LOAD_BASE + (uint64_t)address;
	}
	return profile_intern_frame(profile, frame);
}

static frame_id make_frame(struct firefox_reader *reader, uint32_t row)
{
	const struct firefox_tables *tables = reader->tables;
	struct text_reader *text = &reader->text;
	uint32_t function = index_at(tables, FIREFOX_FRAME_FUNCTION, row);
	uint32_t name = index_at(tables, FIREFOX_FUNCTION_NAME, function);

	if (!is_defined(reader, "frame", row, "function", function,
			tables->columns[FIREFOX_FUNCTION_NAME].count, tables->number))
		return NONE;
	is_defined(reader, "function", function, "string", name, strings_of(reader)->count,
		   tables->number);

	struct firefox_library library = library_of(reader, row, function);
	struct named_frame frame = {
		.name = string_at(reader, name),
		.module = profile_string(text->profile, library.path),
		.file = file_of(reader, function),
		.line = position_at(tables, FIREFOX_FRAME_LINE, row),
		.start_line = position_at(tables, FIREFOX_FUNCTION_LINE, function),
	};
	uint64_t address = 0;

	if (!may_use_names(reader, frame.name.size + frame.module.size + frame.file.size))
		return NONE;
	frame.kind = kind_of(reader, row, frame.module);
	if (!frame.name.size ||
	    (span_starts_with(frame.name, SPAN("0x")) && parse_hex(frame.name, &address)))
		return unnamed_frame(reader, library, frame.kind,
				     cell(tables, FIREFOX_FRAME_ADDRESS, row));
	if (cell(tables, FIREFOX_FUNCTION_IS_JS, function) > 0 && frame.file.size)
		frame = jit_name_javascript(frame.name, frame.file, frame.start_line,
					    position_at(tables, FIREFOX_FUNCTION_COLUMN, function),
					    &text->scratch);
	else if (cell(tables, FIREFOX_FUNCTION_IS_JS, function) > 0)
		frame.kind = FRAME_JIT;
	else if (frame.kind == FRAME_JIT && !text->job->options->naming.raw_names)
		frame = jit_name_tidy(frame.name, &text->scratch);
	else
		return text_reader_symbol(text, frame);
	return text_reader_frame(text, frame);
}

/* samply puts a label, "f a.js:1:2", before the frame of generated code, "JS:*f a.js:1:2". */
static bool is_label_of(struct firefox_reader *reader, uint32_t label_row, uint32_t row)
{
	const struct firefox_tables *tables = reader->tables;
	uint32_t label = index_at(tables, FIREFOX_FRAME_FUNCTION, label_row);
	uint32_t function = index_at(tables, FIREFOX_FRAME_FUNCTION, row);
	struct span text = string_at(reader, index_at(tables, FIREFOX_FUNCTION_NAME, label));

	return cell(tables, FIREFOX_FUNCTION_IS_JS, label) > 0 &&
	       !(cell(tables, FIREFOX_FUNCTION_IS_JS, function) > 0) &&
	       profile_frame(reader->text.profile, reader->frames.items[row])->kind == FRAME_JIT &&
	       may_use_names(reader, text.size) &&
	       span_ends_with(string_at(reader, index_at(tables, FIREFOX_FUNCTION_NAME, function)),
			      text);
}

/* A stack's prefix comes before it. */
static stack_id caller_of(struct firefox_reader *reader, uint32_t row, uint32_t frame)
{
	const struct firefox_tables *tables = reader->tables;
	bool has_offsets = tables->columns[FIREFOX_STACK_PREFIX_OFFSET].count;
	enum firefox_column column =
		has_offsets ? FIREFOX_STACK_PREFIX_OFFSET : FIREFOX_STACK_PREFIX;
	uint32_t prefix = index_at(tables, column, row);

	if (row < tables->columns[column].count && prefix == (has_offsets ? 0 : NONE))
		return EMPTY_STACK;
	if (has_offsets)
		prefix = prefix <= row ? row - prefix : NONE;
	if (!is_defined(reader, "stack", row, "prefix", prefix, row, tables->number))
		return NONE;

	stack_id caller = reader->stacks.items[prefix];
	if (caller != NONE &&
	    is_label_of(reader, index_at(tables, FIREFOX_STACK_FRAME, prefix), frame))
		return reader->text.profile->nodes.items[caller].caller;
	return caller;
}

static stack_id make_stack(struct firefox_reader *reader, uint32_t row)
{
	const u32_vec *frames = &reader->frames;
	uint32_t frame = index_at(reader->tables, FIREFOX_STACK_FRAME, row);

	if (!is_defined(reader, "stack", row, "frame", frame, frames->count,
			reader->tables->number) ||
	    frames->items[frame] == NONE)
		return NONE;

	stack_id caller = caller_of(reader, row, frame);
	return caller == NONE ? NONE
			      : text_reader_push(&reader->text, caller, frames->items[frame]);
}

static void make_stacks(struct firefox_reader *reader, const struct firefox_tables *tables)
{
	reader->tables = tables;
	reader->frames.count = reader->stacks.count = 0;
	for (uint32_t row = 0; row < tables->columns[FIREFOX_FRAME_FUNCTION].count; row++)
		vec_push(&reader->frames, make_frame(reader, row));
	for (uint32_t row = 0; row < tables->columns[FIREFOX_STACK_FRAME].count; row++)
		vec_push(&reader->stacks, make_stack(reader, row));
}

static struct span weight_type_of(const struct firefox_reader *reader,
				  const struct firefox_tables *thread)
{
	return thread->weight_type ? profile_string(reader->text.profile, thread->weight_type)
				   : SPAN("samples");
}

static double time_of(const struct firefox_tables *thread, uint32_t row, double before_ms)
{
	return thread->columns[FIREFOX_SAMPLE_TIME].count
		       ? cell(thread, FIREFOX_SAMPLE_TIME, row)
		       : before_ms + cell(thread, FIREFOX_SAMPLE_TIME_DELTA, row);
}

static void add_sample(struct firefox_reader *reader, stack_id stack, labels_id labels,
		       double weight, double ms)
{
	struct profile *profile = reader->text.profile;

	reader->negative_count += weight < 0;
	profile->overflowed |= weight >= 0x1p64;
	if (weight < 0 || profile->overflowed)
		return;

	uint64_t value = (uint64_t)round(weight);
	uint32_t sample = profile_add(profile, stack, labels, value);
	reader->end_ms = fmax(reader->end_ms, ms);
	if (reader->text.job->options->keeps_times && !isnan(ms))
		profile_add_time(profile, sample,
				 (uint64_t)fmin(fmax(ms - reader->zero_ms, 0), UINT32_MAX), 0,
				 value);
}

static void add_samples(struct firefox_reader *reader, const struct firefox_tables *thread,
			double scale)
{
	size_t count = thread->columns[FIREFOX_SAMPLE_STACK].count;
	size_t weight_count = thread->columns[FIREFOX_SAMPLE_WEIGHT].count;
	double ms = 0;

	for (uint32_t row = 0; row < count && !reader->text.failure; row++) {
		uint32_t index = index_at(thread, FIREFOX_SAMPLE_STACK, row);
		double weight = weight_count ? cell(thread, FIREFOX_SAMPLE_WEIGHT, row) : 1;
		stack_id stack = index == NONE ? EMPTY_STACK : NONE;

		ms = time_of(thread, row, ms);
		if (index != NONE && is_defined(reader, "sample", row, "stack", index,
						reader->stacks.count, thread->number))
			stack = reader->stacks.items[index];
		if (isnan(weight))
			is_defined(reader, "sample", row, "weight", NONE, 0, thread->number);
		if (stack == NONE || isnan(weight))
			reader->text.profile->losses[LOSS_SKIPPED_INPUT]++;
		else
			add_sample(reader, stack, thread->labels, weight * scale, ms);
	}
}

/* What a weight of 1 is in the profile's unit. */
static double set_metric(struct profile *profile, struct span weight_type)
{
	if (span_equal(weight_type, SPAN("tracing-ms"))) {
		profile_set_metric(profile, "time", UNIT_NANOSECONDS);
		return NS_PER_MS;
	}
	if (span_equal(weight_type, SPAN("bytes")))
		profile_set_metric(profile, "space", "bytes");
	return 1;
}

static void set_time_span(struct firefox_reader *reader)
{
	struct profile *profile = reader->text.profile;
	double start_ns = (reader->file.start_ms + reader->zero_ms) * NS_PER_MS;
	double duration_ns = (reader->end_ms - reader->zero_ms) * NS_PER_MS;

	if (reader->file.start_ms > 0 && start_ns > 0 && start_ns < 0x1p62)
		profile->start_ns = (uint64_t)start_ns;
	if (duration_ns > 0 && duration_ns < 0x1p62)
		profile->duration_ns = (uint64_t)duration_ns;
}

static void add_threads(struct firefox_reader *reader)
{
	const struct firefox_file *file = &reader->file;
	struct span weight_type = weight_type_of(reader, file->threads.items);
	double scale = set_metric(reader->text.profile, weight_type);
	bool shares_stacks = file->shared.columns[FIREFOX_STACK_FRAME].count;

	reader->zero_ms = INFINITY;
	reader->end_ms = -INFINITY;
	vec_foreach (thread, &file->threads)
		reader->zero_ms = fmin(reader->zero_ms, time_of(thread, 0, 0));
	if (shares_stacks)
		make_stacks(reader, &file->shared);
	vec_foreach (thread, &file->threads) {
		if (!span_equal(weight_type_of(reader, thread), weight_type)) {
			reader->unlike_count++;
			continue;
		}
		if (!shares_stacks)
			make_stacks(reader, thread);
		add_samples(reader, thread, scale);
	}
	set_time_span(reader);
}

static struct error *read_firefox(const struct import_job *job, struct profile **ret)
{
	SCOPED(firefox_reader_deinit) struct firefox_reader reader = {0};

	text_reader_init(&reader.text, job);
	json_init(&reader.json, job->in);
	firefox_file_read(&reader.file, &reader.json, reader.text.profile);
	if (reader.file.version > NEWEST_VERSION)
		return error_new("it has version %" PRId64
				 " of the Firefox Profiler's format, and we read those up to %d",
				 reader.file.version, NEWEST_VERSION);
	if (reader.file.threads.count && !reader.json.failure)
		add_threads(&reader);

	struct error *err = json_finish_profile(&reader.json, &reader.text, "stack", ret);
	if (err)
		return err;
	(*ret)->losses[LOSS_SKIPPED_INPUT] += reader.negative_count;
	if (reader.negative_count)
		log_warning("%s: skipped %s sample%s with a negative weight", job->name,
			    format_count(reader.negative_count).text,
			    plural(reader.negative_count));
	if (reader.unlike_count)
		log_warning(
			"%s: left out %s thread%s whose weights are not of the first one's type",
			job->name, format_count(reader.unlike_count).text,
			plural(reader.unlike_count));
	return NULL;
}

const struct import_format import_format_firefox = {
	.name = "firefox",
	.has_one_event = true,
	.detect = detect,
	.read = read_firefox,
};
