/*
 * The log that `node --prof` writes: records of code being created, moved and deleted, between
 * ticks that hold only addresses. It is replayed in order, so each tick meets the code of its time.
 *
 *     code-creation,TYPE[,KIND[,TIME]],ADDRESS,SIZE,NAME[,SHARED_INFO,TIER]
 *     tick,PC,TIME,IS_EXTERNAL,TOP_OR_CALLBACK,STATE[,overflow],CALLER...
 *
 * Up to node 8 names are quoted, and then escaped; newer versions write a function's name raw,
 * with its commas and line breaks. So fixed fields are taken from both ends, and the name is the
 * rest.
 */
#include <limits.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/quantity.h"
#include "base/utf16.h"
#include "base/utf8.h"
#include "import/v8/code_map.h"
#include "import/v8/libraries.h"
#include "symbolize/jit/jit_name.h"
#include "symbolize/source_maps/source_maps.h"

enum { STATE_GC = 1, MAX_TIER_SIZE = 3, MAX_BROKEN_NAME = 1 << 20 };

struct tick {
	uint64_t time_us;
	uint32_t sample;
};

struct v8_log_reader {
	struct text_reader text;
	struct v8_code_map *code;
	struct v8_libraries *libraries;
	struct source_maps *source_maps;
	struct buffer name;
	struct buffer broken; /* a code-creation record so far, whose name holds a line break */
	uint64_t first_time_us, last_time_us;
	VEC(struct tick) ticks; /* if times are kept */
};

struct creation {
	struct span type, name, tier;
	struct v8_code code;
};

static void v8_log_reader_deinit(struct v8_log_reader *reader)
{
	v8_libraries_free(reader->libraries);
	source_maps_free(reader->source_maps);
	v8_code_map_free(reader->code);
	text_reader_deinit(&reader->text);
	buffer_deinit(&reader->name);
	buffer_deinit(&reader->broken);
	vec_deinit(&reader->ticks);
}

static bool is_well_known_record(struct span line)
{
	return span_starts_with(line, SPAN("tick,0x")) ||
	       span_starts_with(line, SPAN("code-creation,")) ||
	       span_starts_with(line, SPAN("shared-library,")) ||
	       span_starts_with(line, SPAN("v8-version,"));
}

/* Most lines must be records, of whatever kind: other text may quote a few. */
static bool detect(struct span head)
{
	size_t records = 0;
	size_t others = 0;
	bool has_well_known = false;

	while (head.size) {
		struct span line = span_trim(span_cut(&head, '\n'));

		has_well_known |= is_well_known_record(line);
		if (!line.size)
			continue;
		if (consists_of(span_cut(&line, ','), "abcdefghijklmnopqrstuvwxyz8-") && line.size)
			records++;
		else
			others++;
	}
	return has_well_known && 3 * records >= others;
}

static bool parse_address(struct span field, uint64_t *ret)
{
	return span_starts_with(field, SPAN("0x")) && parse_hex(field, ret);
}

static struct span take_last_field(struct span *fields)
{
	const char *comma = fields->size ? memrchr(fields->data, ',', fields->size) : NULL;
	struct span field = span_skip(*fields, comma ? (size_t)(comma + 1 - fields->data) : 0);

	fields->size -= field.size + (comma != NULL);
	return field;
}

/* Takes `prefix` and so many hex digits off the front. */
static bool take_code_unit(struct span *text, struct span prefix, size_t digits, int32_t *ret)
{
	uint64_t unit = 0;

	if (!span_starts_with(*text, prefix) || text->size < prefix.size + digits ||
	    !parse_hex(span_slice(*text, prefix.size, prefix.size + digits), &unit))
		return false;
	*text = span_skip(*text, prefix.size + digits);
	*ret = (int32_t)unit;
	return true;
}

static void add_unescaped(struct buffer *out, struct span text)
{
	bool is_quoted = text.size > 1 && text.data[0] == '"' && text.data[text.size - 1] == '"';

	if (is_quoted)
		text = span_slice(text, 1, text.size - 1);
	while (text.size) {
		int32_t unit = 0;
		int32_t next = 0;

		if (take_code_unit(&text, SPAN("\\x"), 2, &unit) ||
		    take_code_unit(&text, SPAN("\\u"), 4, &unit)) {
			struct span after = text;

			if (take_code_unit(&after, SPAN("\\u"), 4, &next) &&
			    utf16_join(&unit, next))
				text = after;
			utf8_add_char(out, unit);
		} else if (span_drop_prefix(&text, SPAN("\\n"))) {
			buffer_add_char(out, '\n');
		} else {
			bool is_escaped = span_starts_with(text, SPAN("\\\\")) ||
					  (is_quoted && (span_starts_with(text, SPAN("\"\"")) ||
							 span_starts_with(text, SPAN("\\\"")) ||
							 span_starts_with(text, SPAN("\\,"))));

			buffer_add_char(out, text.data[is_escaped]);
			text = span_skip(text, is_escaped ? 2 : 1);
		}
	}
}

/* Takes ",SHARED_INFO,TIER" off the end of a function's record. */
static bool take_tier(struct span *fields, struct span *ret)
{
	struct span rest = *fields;
	struct span tier = take_last_field(&rest);
	uint64_t shared_info = 0;

	if (tier.size > MAX_TIER_SIZE || !parse_address(take_last_field(&rest), &shared_info))
		return false;
	for (size_t i = 0; i < tier.size; i++)
		if (!strchr("~^+*o'", tier.data[i]))
			return false;
	*fields = rest;
	*ret = tier;
	return true;
}

static bool parse_creation(struct span fields, struct creation *ret)
{
	struct v8_code *code = &ret->code;
	uint64_t size = 0;

	*ret = (struct creation){.type = span_cut(&fields, ',')};
	while (!parse_address(span_cut(&fields, ','), &code->start))
		if (!fields.size)
			return false;
	if (!parse_decimal(span_cut(&fields, ','), &size) ||
	    __builtin_add_overflow(code->start, size, &code->end))
		return false;
	code->is_function = take_tier(&fields, &ret->tier);
	ret->name = fields;
	return true;
}

/* Spelled first as a perf map would have it, so that both sources give the same frame. */
static void add_code(struct v8_log_reader *reader, struct creation creation)
{
	struct text_reader *text = &reader->text;
	struct buffer *name = &reader->name;
	bool is_raw = text->job->options->naming.raw_names;

	name->size = 0;
	if (creation.code.is_function && !is_raw) {
		buffer_add(name, SPAN("JS:~"));
	} else {
		buffer_add(name, creation.type);
		buffer_add_char(name, ':');
		buffer_add(name, creation.tier);
	}
	add_unescaped(name, creation.name);

	struct named_frame frame = {.name = buffer_span(name), .kind = FRAME_JIT};
	if (!is_raw)
		frame = jit_name_tidy(frame.name, &text->scratch);
	source_maps_apply(reader->source_maps, &frame);
	creation.code.frame = text_reader_frame(text, frame);
	v8_code_map_add(reader->code, creation.code);
}

/* A function's record that lacks its last fields goes on in the next line. */
static bool is_broken_off(const struct creation *creation)
{
	return !creation->code.is_function && !span_starts_with(creation->name, SPAN("\"")) &&
	       (span_equal(creation->type, SPAN("JS")) ||
		span_equal(creation->type, SPAN("LazyCompile")) ||
		span_equal(creation->type, SPAN("Function")));
}

static bool read_creation(struct v8_log_reader *reader, struct span fields)
{
	struct creation creation;

	if (!parse_creation(fields, &creation))
		return false;
	if (is_broken_off(&creation))
		buffer_add(&reader->broken, fields);
	else
		add_code(reader, creation);
	return true;
}

/* Whether `line` belongs to the record that was broken off. WebAssembly's have no more to come. */
static bool continue_creation(struct v8_log_reader *reader, struct span line)
{
	struct buffer *broken = &reader->broken;
	struct creation creation;
	struct span rest = line;
	bool belongs = !is_well_known_record(line) && !span_starts_with(line, SPAN("code-")) &&
		       broken->size < MAX_BROKEN_NAME;

	if (belongs) {
		buffer_add_char(broken, '\n');
		buffer_add(broken, line);
		if (!take_tier(&rest, &creation.tier))
			return true;
	}

	struct span fields = buffer_span(broken);
	if (parse_creation(belongs ? fields : span_cut(&fields, '\n'), &creation))
		add_code(reader, creation);
	broken->size = 0;
	return belongs;
}

static bool read_library(struct v8_log_reader *reader, struct span fields)
{
	struct span last = take_last_field(&fields);
	uint64_t start = 0;
	uint64_t end = 0;

	/* Newer logs end with the slide of macOS, in decimal. */
	if (!parse_address(last, &end) && !parse_address(take_last_field(&fields), &end))
		return false;
	if (!parse_address(take_last_field(&fields), &start) || fields.size > PATH_MAX)
		return false;
	reader->name.size = 0;
	add_unescaped(&reader->name, fields);
	v8_libraries_add(reader->libraries, buffer_span(&reader->name), start, end);
	return true;
}

/* Builtins lie inside a library, so code comes first. */
static void add_address(struct v8_log_reader *reader, uint64_t address)
{
	const struct v8_code *code = v8_code_map_find(reader->code, address);

	if (code)
		text_reader_add_caller(&reader->text, code->frame);
	else
		v8_libraries_add_callers(reader->libraries, address);
}

static void add_leaf(struct v8_log_reader *reader, uint64_t pc, bool is_external, uint64_t top)
{
	if (is_external) {
		add_address(reader, top);
		return;
	}
	add_address(reader, pc);

	/* Code with no frame of its own has its caller at the top of the stack. */
	const struct v8_code *caller = top ? v8_code_map_find(reader->code, top) : NULL;
	if (caller && caller->is_function)
		text_reader_add_caller(&reader->text, caller->frame);
}

/*
 * A native caller is no return address, but the start of the runtime function that JavaScript
 * called. The leaf may be in that very function, which must not then seem to call itself.
 */
static void add_caller(struct v8_log_reader *reader, uint64_t address)
{
	u32_vec *frames = &reader->text.leaf_first;
	size_t count = frames->count;
	frame_id callee = vec_last(frames);

	add_address(reader, address);

	const struct frame *below = profile_frame(reader->text.profile, callee);
	const struct frame *above = profile_frame(reader->text.profile, vec_last(frames));
	if (above->kind == FRAME_NATIVE && above->module && above->name == below->name)
		frames->count = count;
}

/* The oldest logs have the stack pointer in the place of the time. */
static void note_time(struct v8_log_reader *reader, struct span field, uint32_t sample)
{
	uint64_t time_us = 0;

	if (!parse_decimal(field, &time_us))
		return;
	if (reader->text.job->options->keeps_times)
		vec_push(&reader->ticks, (struct tick){time_us, sample});
	if (!reader->last_time_us || time_us < reader->first_time_us)
		reader->first_time_us = time_us;
	if (time_us > reader->last_time_us)
		reader->last_time_us = time_us;
}

static bool read_tick(struct v8_log_reader *reader, struct span fields)
{
	struct text_reader *text = &reader->text;
	uint64_t pc = 0, is_external = 0, top = 0, state = 0;

	if (!parse_hex(span_cut(&fields, ','), &pc))
		return false;

	struct span time = span_cut(&fields, ',');
	if (!parse_decimal(span_cut(&fields, ','), &is_external) ||
	    !parse_hex(span_cut(&fields, ','), &top) ||
	    !parse_decimal(span_cut(&fields, ','), &state))
		return false;

	text->leaf_first.count = 0;
	if (state == STATE_GC)
		text_reader_add_caller(
			text,
			text_reader_frame(text, (struct named_frame){SPAN("(garbage collector)")}));
	else
		add_leaf(reader, pc, is_external, top);
	while (fields.size && !text->failure) {
		struct span field = span_cut(&fields, ',');
		uint64_t address = 0;

		if (parse_hex(field, &address))
			add_caller(reader, address);
		else if (span_equal(field, SPAN("overflow")))
			text->profile->losses[LOSS_RECORDER]++;
		else
			return false;
	}
	note_time(reader, time,
		  profile_add(text->profile, text_reader_take_stack(text), NO_LABELS, 1));
	return true;
}

/* False if it is damaged. Records of other kinds say nothing about stacks. */
static bool read_record(struct v8_log_reader *reader, struct span fields)
{
	struct span kind = span_cut(&fields, ',');
	uint64_t from = 0;
	uint64_t to = 0;

	/* Any address of a last line with no end may have lost digits. */
	if (span_equal(kind, SPAN("tick")))
		return !stream_line_is_unfinished(reader->text.job->in) &&
		       read_tick(reader, fields);
	if (span_equal(kind, SPAN("code-creation")))
		return read_creation(reader, fields);
	if (span_equal(kind, SPAN("shared-library")))
		return read_library(reader, fields);
	if (span_equal(kind, SPAN("code-move"))) {
		if (!parse_hex(span_cut(&fields, ','), &from) || !parse_hex(fields, &to))
			return false;
		v8_code_map_move(reader->code, from, to);
	} else if (span_equal(kind, SPAN("code-delete"))) {
		if (!parse_hex(fields, &from))
			return false;
		v8_code_map_delete(reader->code, from);
	}
	return true;
}

static struct error *read_v8_log(const struct import_job *job, struct profile **ret)
{
	SCOPED(v8_log_reader_deinit) struct v8_log_reader reader = {.code = v8_code_map_new()};
	struct span line;

	text_reader_init(&reader.text, job);
	reader.libraries = v8_libraries_new(&reader.text);
	reader.source_maps = source_maps_of_recording(job->name, &job->options->naming);
	while (text_reader_line(&reader.text, &line)) {
		line = span_trim(line);
		if (reader.broken.size && continue_creation(&reader, line))
			continue;
		if (!read_record(&reader, line))
			text_reader_skip_line(&reader.text);
	}

	struct profile *profile = reader.text.profile;
	if (!profile->total && !reader.text.failure && !job->options->allow_empty)
		return error_new("the log has no ticks, so no samples; `node --prof` records them");
	profile->duration_ns = (reader.last_time_us - reader.first_time_us) * NS_PER_US;
	vec_foreach (tick, &reader.ticks)
		profile_add_time(profile, tick->sample,
				 (tick->time_us - reader.first_time_us) / (NS_PER_MS / NS_PER_US),
				 0, 1);

	struct error *err = text_reader_finish(&reader.text, ret);
	if (err)
		return err;
	v8_libraries_warn(reader.libraries);
	if (profile->losses[LOSS_RECORDER])
		log_warning("%s: V8 dropped ticks %s time%s, when its buffer was full", job->name,
			    format_count(profile->losses[LOSS_RECORDER]).text,
			    plural(profile->losses[LOSS_RECORDER]));
	return NULL;
}

const struct import_format import_format_v8_log = {
	.name = "v8-log",
	.has_one_event = true,
	.detect = detect,
	.read = read_v8_log,
};
