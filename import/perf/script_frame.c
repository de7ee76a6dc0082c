#include "import/perf/script_frame.h"

#include "base/quantity.h"
#include "symbolize/jit/jit_name.h"

#define UNKNOWN SPAN(UNKNOWN_NAME)

/* Where the parenthesis opens that the last byte of `text` closes; 0 if nowhere. */
static size_t last_group_start(struct span text)
{
	size_t depth = 0;

	for (size_t at = text.size; at--;) {
		depth += text.data[at] == ')';
		if (text.data[at] == '(' && !--depth)
			return at;
	}
	return 0;
}

/* With no module field, a name may end in a group too: "RegExp: (a|b)". */
static bool is_module(struct span symbol, struct span group)
{
	return span_starts_with(group, SPAN("/")) || span_starts_with(group, SPAN("[")) ||
	       span_equal(group, SPAN("inlined")) || span_equal(group, SPAN("unknown")) ||
	       span_equal(symbol, UNKNOWN) || without_hex_offset(symbol).size < symbol.size ||
	       (!span_contains(group, SPAN(" ")) &&
		(!group.size || span_contains(group, SPAN("/")) ||
		 span_contains(group, SPAN(".so"))));
}

bool perf_frame_parse(struct span text, struct perf_frame *ret)
{
	if (!parse_hex(take_first_word(&text), &ret->address))
		return false;
	ret->symbol = text;
	ret->module = SPAN("");
	if (!span_ends_with(text, SPAN(")")))
		return true;

	size_t start = last_group_start(text);
	if (start ? !is_blank(text.data[start - 1]) : text.data[0] != '(')
		return true;

	struct span symbol = span_trim(span_slice(text, 0, start));
	struct span group = span_slice(text, start + 1, text.size - 1);
	if (is_module(symbol, group)) {
		ret->symbol = symbol;
		ret->module = without_hex_offset(group);
		span_drop_suffix(&ret->module, SPAN(" (deleted)"));
	}
	return true;
}

size_t perf_frame_address_end(struct span text)
{
	struct span rest = text;
	struct span word = take_first_word(&rest);
	uint64_t address = 0;

	if (word.data == text.data || span_starts_with(word, SPAN("0x")) ||
	    !parse_hex(word, &address))
		return 0;
	return (size_t)(word.data - text.data) + word.size;
}

static bool is_kernel_image(struct span module)
{
	return span_starts_with(module, SPAN("[kernel.")) ||
	       span_starts_with(module, SPAN("[guest.kernel")) ||
	       span_starts_with(span_basename(module), SPAN("vmlinux"));
}

static bool is_generated_code(struct perf_frame frame)
{
	struct span base = span_basename(frame.module);

	if (!frame.module.size)
		return span_starts_with(frame.symbol, SPAN("JS:")) ||
		       span_starts_with(frame.symbol, SPAN("LazyCompile:")) ||
		       span_starts_with(frame.symbol, SPAN("InterpretedFunction:")) ||
		       span_starts_with(frame.symbol, SPAN("Function:~")) ||
		       span_starts_with(frame.symbol, SPAN("Script:~")) ||
		       span_starts_with(frame.symbol, SPAN("Eval:~"));
	return (span_starts_with(base, SPAN("perf-")) && span_ends_with(base, SPAN(".map"))) ||
	       (span_starts_with(base, SPAN("jitted-")) && span_ends_with(base, SPAN(".so"))) ||
	       span_starts_with(frame.module, SPAN("[JIT]")) ||
	       span_equal(frame.module, SPAN("//anon"));
}

static frame_id nameless_frame(struct text_reader *reader, struct named_frame frame)
{
	if (frame.kind == FRAME_JIT)
		frame.name = SPAN("[jit]");
	else if (frame.kind == FRAME_KERNEL &&
		 (!frame.module.size || is_kernel_image(frame.module)))
		frame.name = SPAN("[kernel]");
	else
		return text_reader_module_frame(reader, frame.module, frame.kind);
	return text_reader_frame(reader, frame);
}

frame_id perf_frame_intern(struct text_reader *reader, struct perf_frame frame)
{
	struct named_frame named = {without_hex_offset(frame.symbol), frame.module};
	bool is_inlined = span_equal(frame.module, SPAN("inlined"));

	if (is_inlined || span_equal(frame.module, UNKNOWN) ||
	    span_equal(frame.module, SPAN("unknown")))
		named.module = SPAN("");
	if (is_inlined)
		named.kind = FRAME_INLINED;
	else if (is_generated_code(frame))
		named.kind = FRAME_JIT;
	else if (is_kernel_image(frame.module) || is_kernel_address(frame.address))
		named.kind = FRAME_KERNEL;

	if (named.kind == FRAME_JIT)
		named.module = SPAN(""); /* a map's name holds a pid, and so differs in every run */
	if (!named.name.size || span_equal(named.name, UNKNOWN))
		return nameless_frame(reader, named);
	if (named.kind == FRAME_JIT && !reader->job->options->naming.raw_names)
		return text_reader_frame(reader, jit_name_tidy(named.name, &reader->scratch));
	return text_reader_symbol(reader, named);
}
