#include "import/text/thread_dump.h"

#include <inttypes.h>

#include "base/log.h"
#include "base/quantity.h"

void thread_dump_label(struct thread_dump *dump, const char *key, struct span value)
{
	dump->labels = profile_with_label(dump->text.profile, dump->labels, span_of(key), value);
}

void thread_dump_skip_frame(struct thread_dump *dump, uint64_t line_number)
{
	text_reader_skip_line_at(&dump->text, line_number);
	text_reader_add_caller(&dump->text,
			       text_reader_frame(&dump->text, (struct named_frame){0}));
}

void thread_dump_mark_inlined(struct thread_dump *dump, size_t index)
{
	frame_id *id = &dump->text.leaf_first.items[index];
	struct frame frame = *profile_frame(dump->text.profile, *id);

	frame.kind = FRAME_INLINED;
	*id = profile_intern_frame(dump->text.profile, frame);
}

bool thread_dump_reaches_start(const struct thread_dump *dump)
{
	static const char *const starts[] = {
		"main",	   "_start",   "clone",	       "clone3",
		"__clone", "__clone3", "thread_start", "java.lang.Thread.run"};
	const struct profile *profile = dump->text.profile;

	if (!dump->text.leaf_first.count)
		return false;

	const struct frame *frame = profile_frame(profile, vec_last(&dump->text.leaf_first));
	struct span name = profile_string(profile, frame->name);

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (span_equal(name, span_of(starts[i])))
			return true;
	return frame->kind == FRAME_INTERPRETED && span_ends_with(name, SPAN(".main"));
}

void thread_dump_cut_short(struct thread_dump *dump)
{
	const struct import_job *job = dump->text.job;
	uint64_t line = stream_line_number(job->in);

	if (!dump->text.leaf_first.count || dump->text.failure || thread_dump_reaches_start(dump))
		return;
	dump->is_truncated = true;

	/* If that line was skipped, text_reader_finish() warns of the cut. */
	if (dump->text.first_skipped_line != line)
		log_warning("%s: cut short in line %" PRIu64 "; the last stack lacks its root",
			    job->name, line);
}

struct sample thread_dump_take(struct thread_dump *dump)
{
	struct sample sample = {.labels = dump->labels, .value = dump->text.leaf_first.count > 0};

	if (sample.value && dump->is_truncated)
		text_reader_add_truncation(&dump->text);
	sample.stack = text_reader_take_stack(&dump->text);
	dump->labels = NO_LABELS;
	dump->is_truncated = false;
	return sample;
}

void thread_dump_add(struct thread_dump *dump)
{
	struct sample sample = thread_dump_take(dump);

	profile_add(dump->text.profile, sample.stack, sample.labels, sample.value);
}

bool take_frame_number(struct span *line, uint64_t *ret)
{
	struct span rest = *line;
	struct span word = take_first_word(&rest);

	if (!span_drop_prefix(&word, SPAN("#")) || !parse_decimal(word, ret))
		return false;
	*line = rest;
	return true;
}

bool take_address(struct span *text, uint64_t *ret)
{
	struct span rest = *text;
	struct span word = take_first_word(&rest);

	if (!span_starts_with(word, SPAN("0x")) || !parse_hex(word, ret))
		return false;
	*text = rest;
	return true;
}

bool take_line_number(struct span *text, uint32_t *ret)
{
	struct span rest = *text;
	uint64_t number = 0;

	while (rest.size && is_digit(rest.data[rest.size - 1]))
		rest.size--;
	if (!parse_decimal(span_skip(*text, rest.size), &number) || number > UINT32_MAX ||
	    !span_drop_suffix(&rest, SPAN(":")))
		return false;
	*text = rest;
	*ret = (uint32_t)number;
	return true;
}
