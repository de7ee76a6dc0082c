#include "import/text/text_reader.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/quantity.h"
#include "profile/waits.h"
#include "symbolize/demangle.h"

/* Texts hold addresses, so there can be far more of them than frames. */
enum { MAX_REMEMBERED_BYTES = 32 << 20, MAX_REMEMBERED_TEXTS = 1 << 19 };

void text_reader_init(struct text_reader *reader, const struct import_job *job)
{
	*reader = (struct text_reader){.job = job, .profile = profile_new()};
}

void text_reader_deinit(struct text_reader *reader)
{
	profile_free(reader->profile);
	error_free(reader->failure);
	interner_deinit(&reader->texts);
	vec_deinit(&reader->frame_of_text);
	buffer_deinit(&reader->scratch);
	vec_deinit(&reader->leaf_first);
}

void text_reader_fail(struct text_reader *reader, const char *format, ...)
{
	if (reader->failure)
		return;

	AUTO(free) char *text = FORMATTED(format);
	uint64_t line = stream_line_number(reader->job->in);
	reader->failure =
		line ? error_new("line %" PRIu64 ": %s", line, text) : error_new("%s", text);
}

void text_reader_skip_line_at(struct text_reader *reader, uint64_t line_number)
{
	if (!reader->profile->losses[LOSS_SKIPPED_INPUT]++)
		reader->first_skipped_line = line_number;
}

void text_reader_skip_line(struct text_reader *reader)
{
	text_reader_skip_line_at(reader, stream_line_number(reader->job->in));
}

bool text_reader_recall(const struct text_reader *reader, struct span text, frame_id *ret)
{
	uint32_t number = 0;

	if (!interner_find(&reader->texts, text, &number))
		return false;
	*ret = reader->frame_of_text.items[number];
	return true;
}

frame_id text_reader_remember(struct text_reader *reader, struct span text, frame_id frame)
{
	if (reader->texts.byte_count > MAX_REMEMBERED_BYTES ||
	    reader->frame_of_text.count > MAX_REMEMBERED_TEXTS) {
		interner_deinit(&reader->texts);
		reader->frame_of_text.count = 0;
	}
	if (interner_add(&reader->texts, text) == reader->frame_of_text.count)
		vec_push(&reader->frame_of_text, frame);
	return frame;
}

frame_id text_reader_frame(struct text_reader *reader, struct named_frame frame)
{
	struct profile *profile = reader->profile;

	if (!frame.name.size)
		frame.name = SPAN(UNKNOWN_NAME);
	else if (span_equal(frame.name, SPAN("[truncated]")))
		frame.kind = FRAME_TRUNCATED;
	else if (span_equal(frame.name, SPAN("(garbage collector)")))
		frame.kind = FRAME_GC;
	else if (is_mark_name(frame.name))
		frame.kind = FRAME_MARK;

	struct frame interned = {
		.line = frame.line, .kind = frame.kind, .start_line = frame.start_line};
	interned.name = profile_intern(profile, frame.name);
	interned.module = profile_intern(profile, frame.module);
	interned.file = profile_intern(profile, frame.file);
	return profile_intern_frame(profile, interned);
}

frame_id text_reader_symbol(struct text_reader *reader, struct named_frame frame)
{
	if (!reader->job->options->naming.raw_names)
		frame.name = demangle(frame.name, &reader->scratch);
	return text_reader_frame(reader, frame);
}

frame_id text_reader_module_frame(struct text_reader *reader, struct span module,
				  enum frame_kind kind)
{
	struct named_frame frame = {.name = module, .module = module, .kind = kind};

	if (module.size && !span_starts_with(module, SPAN("["))) {
		reader->scratch.size = 0;
		buffer_printf(&reader->scratch, "[%.*s]", SPAN_ARG(span_basename(module)));
		frame.name = buffer_span(&reader->scratch);
	}
	return text_reader_frame(reader, frame);
}

static void fail_for_depth(struct text_reader *reader)
{
	text_reader_fail(reader, "a stack is deeper than the limit of %s frames",
			 format_count(IMPORT_MAX_DEPTH).text);
}

stack_id text_reader_push(struct text_reader *reader, stack_id caller, frame_id frame)
{
	struct profile *profile = reader->profile;

	if (profile->nodes.items[caller].depth >= IMPORT_MAX_DEPTH)
		fail_for_depth(reader);
	else if (profile->nodes.count > IMPORT_MAX_NODES)
		text_reader_fail(reader, "the call tree is larger than the limit of %s nodes",
				 format_count(IMPORT_MAX_NODES).text);
	return reader->failure ? caller : profile_push(profile, caller, frame);
}

void text_reader_add_caller(struct text_reader *reader, frame_id frame)
{
	if (reader->leaf_first.count < IMPORT_MAX_DEPTH)
		vec_push(&reader->leaf_first, frame);
	else
		fail_for_depth(reader);
}

void text_reader_add_truncation(struct text_reader *reader)
{
	text_reader_add_caller(
		reader, profile_named_frame(reader->profile, SPAN("[truncated]"), FRAME_TRUNCATED));
}

stack_id text_reader_take_stack(struct text_reader *reader)
{
	u32_vec *frames = &reader->leaf_first;
	stack_id stack = EMPTY_STACK;

	while (frames->count)
		stack = text_reader_push(reader, stack, frames->items[--frames->count]);
	return stack;
}

struct error *text_reader_finish(struct text_reader *reader, struct profile **ret)
{
	const struct import_job *job = reader->job;
	uint64_t skipped = reader->profile->losses[LOSS_SKIPPED_INPUT];
	uint64_t first = reader->first_skipped_line;
	struct error *err = reader->failure ? TAKE(reader->failure) : stream_check(job->in);

	if (err)
		return err;
	if (first && !reader->profile->total && !job->options->allow_empty)
		return error_new("no samples, and line %" PRIu64 " cannot be read", first);

	if (first && first == stream_line_number(job->in) && stream_line_is_unfinished(job->in))
		log_warning("%s: cut short in line %" PRIu64 "; using what comes before", job->name,
			    first);
	else if (first)
		log_warning("%s: skipped %s unreadable line%s, %s line %" PRIu64, job->name,
			    format_count(skipped).text, plural(skipped),
			    skipped == 1 ? "at" : "starting with", first);
	*ret = TAKE(reader->profile);
	return NULL;
}

struct span without_hex_offset(struct span name)
{
	const char *plus = name.size ? memrchr(name.data, '+', name.size) : NULL;
	uint64_t offset = 0;

	if (!plus || plus == name.data)
		return name;

	struct span tail = span_skip(name, (size_t)(plus + 1 - name.data));
	if (span_starts_with(tail, SPAN("0x")) && parse_hex(tail, &offset))
		name.size -= tail.size + 1;
	return name;
}
