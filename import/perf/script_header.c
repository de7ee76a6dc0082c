/*
 * A thread's name may look like any other field, so we find a field that can be told by its shape
 * (the time, else the event, else a sampled address) and work outwards from there. Bare numbers
 * are told apart by the widths that perf pads them to.
 */
#include "import/perf/script_header.h"

#include "base/clock.h"
#include "base/quantity.h"
#include "base/words.h"
#include "import/text/text_reader.h"

enum {
	MICROSECOND_DIGITS = 6,
	NANOSECOND_DIGITS = 9,
	TID_WIDTH = 5,
	PERIOD_WIDTH = 10,
	ADDRESS_WIDTH = 16,
	SHORTEST_BARE_ADDRESS = 4,
};

/* A word of a line, and the room that it takes with its padding, less one blank that parts it. */
struct field {
	struct span word;
	size_t width;
	struct span before, after;
};

/* The first field of `rest`, which is the end of `line`. Past the last, its word is empty. */
static struct field field_at(struct span line, struct span rest)
{
	size_t start = 0;

	while (start < rest.size && is_blank(rest.data[start]))
		start++;

	size_t end = start;
	while (end < rest.size && !is_blank(rest.data[end]))
		end++;
	return (struct field){
		.word = span_slice(rest, start, end),
		.width = end ? end - 1 : 0,
		.before = span_slice(line, 0, (size_t)(rest.data - line.data)),
		.after = span_skip(rest, end),
	};
}

static struct field last_field(struct span line)
{
	struct span before = line;

	take_last_word(&before);
	return field_at(
		line, before.size ? span_skip(line, (size_t)(before.data - line.data) + before.size)
				  : line);
}

#define foreach_field(each, line)                                                                  \
	for (struct field each = field_at(line, line); (each).word.size;                           \
	     (each) = field_at(line, (each).after))

static bool is_number(struct span word)
{
	uint64_t number = 0;

	return span_equal(word, SPAN("-1")) || parse_decimal(word, &number);
}

static bool is_cpu(struct span word)
{
	return span_drop_prefix(&word, SPAN("[")) && span_drop_suffix(&word, SPAN("]")) &&
	       word.size >= 3 && is_number(word);
}

static bool is_pid_and_tid(struct span word)
{
	return is_number(span_cut(&word, '/')) && is_number(word);
}

static bool is_id_or_cpu(struct span word)
{
	return is_number(word) || is_pid_and_tid(word) || is_cpu(word);
}

/* "SECONDS.FRACTION:". Gives the number of decimals, or 0 if the field is no time. */
static size_t parse_time(struct field field, uint64_t *ret_ns)
{
	struct span word = field.word;
	uint64_t seconds = 0;
	uint64_t fraction = 0;

	if (!span_drop_suffix(&word, SPAN(":")) || !parse_decimal(span_cut(&word, '.'), &seconds) ||
	    word.size > NANOSECOND_DIGITS || !parse_decimal(word, &fraction))
		return 0;

	/* Older simpleperf, known by its tabs, drops the leading zeros of its microseconds. */
	size_t scale = word.size < MICROSECOND_DIGITS && span_starts_with(field.after, SPAN("\t"))
			       ? MICROSECOND_DIGITS
			       : word.size;
	for (; scale < NANOSECOND_DIGITS; scale++)
		fraction *= 10;
	*ret_ns = seconds * NS_PER_SECOND + fraction;
	return word.size;
}

static bool is_padded_address(struct field field)
{
	uint64_t address = 0;

	return field.width >= ADDRESS_WIDTH && parse_hex(field.word, &address);
}

/* What `-F +misc` and `-F +tod` put between the CPU and the time. */
static struct span without_extras(struct span left)
{
	struct field last = last_field(left);
	struct field date = last_field(last.before);

	if (date.word.size == sizeof("2020-01-31") - 1 && date.word.data[4] == '-' &&
	    consists_of(last.word, "0123456789:.")) {
		left = date.before;
		last = last_field(left);
	}
	if (last.word.size <= 3 && consists_of(last.word, "KUHGgMESp") &&
	    is_id_or_cpu(last_field(last.before).word))
		return last.before;
	return left;
}

/* "THREAD [PID/]TID [CPU]" */
static void parse_identity(struct span left, struct perf_header *header)
{
	struct field last = last_field(left = without_extras(left));
	bool has_cpu = is_cpu(last.word);

	if (has_cpu)
		last = last_field(left = last.before);
	header->thread = span_trim(last.before);
	if (is_pid_and_tid(last.word)) {
		header->pid = span_cut(&last.word, '/');
		header->tid = last.word;
	} else if (is_number(last.word) && (last.width >= TID_WIDTH || last.word.size > 2 ||
					    has_cpu || header->has_time || !last.before.size)) {
		header->tid = last.word;
	} else {
		header->thread = span_trim(left);
	}
}

/* The same with no time, so that a period may come next. */
static void parse_identity_and_period(struct span left, struct perf_header *header)
{
	struct field last = last_field(left);

	if (last.width + !last.before.size >= PERIOD_WIDTH &&
	    parse_decimal(last.word, &header->period))
		left = last.before;
	parse_identity(left, header);
}

/* A data address (-F +addr) may come before the sampled one, so the last wins. */
static struct span find_leaf(struct span rest)
{
	struct field first = field_at(rest, rest);
	struct span leaf = SPAN("");
	uint64_t address = 0;

	if (first.word.size >= SHORTEST_BARE_ADDRESS && parse_hex(first.word, &address))
		leaf = rest;
	foreach_field(field, rest)
	{
		if (leaf.size && (span_equal(field.word, SPAN("ilen:")) ||
				  span_equal(field.word, SPAN("insn:")) ||
				  span_starts_with(field.word, SPAN("ABI:"))))
			return span_slice(leaf, 0, leaf.size - (rest.size - field.before.size));
		if (is_padded_address(field))
			leaf = span_skip(rest, field.before.size);
	}
	return leaf;
}

static void parse_after_time(struct span rest, struct perf_header *header)
{
	struct field field = field_at(rest, rest);
	bool ends_event = span_ends_with(field_at(rest, field.after).word, SPAN(":"));

	if ((ends_event || !is_padded_address(field)) && parse_decimal(field.word, &header->period))
		field = field_at(rest, field.after);
	if (span_drop_suffix(&field.word, SPAN(":")) ||
	    span_starts_with(field.word, SPAN("PERF_RECORD_"))) {
		header->event = field.word;
		header->leaf = find_leaf(field.after);
	} else {
		header->leaf = find_leaf(span_skip(rest, field.before.size));
	}
}

/* A thread's name may hold a colon too, as "tmux: server" does. */
static bool is_event(struct span line, struct field field, struct span previous_word)
{
	struct field next = field_at(line, field.after);

	if (span_starts_with(field.word, SPAN("PERF_RECORD_")))
		return true;
	if (field.word.size < 2 || !span_ends_with(field.word, SPAN(":")))
		return false;
	return !next.word.size || is_id_or_cpu(previous_word) || is_padded_address(next) ||
	       span_contains(span_slice(field.word, 0, field.word.size - 1), SPAN(":"));
}

static void parse_without_time(struct span line, struct perf_header *header)
{
	struct span previous_word = SPAN("");

	foreach_field(field, line)
	{
		if (is_padded_address(field)) {
			header->leaf = find_leaf(span_skip(line, field.before.size));
		} else if (is_event(line, field, previous_word)) {
			span_drop_suffix(&field.word, SPAN(":"));
			header->event = field.word;
			header->leaf = find_leaf(field.after);
		} else {
			previous_word = field.word;
			continue;
		}
		line = field.before;
		break;
	}
	parse_identity_and_period(line, header);
}

static bool may_follow_time(struct field field)
{
	uint64_t period = 0;

	return !field.word.size || parse_decimal(field.word, &period) ||
	       span_ends_with(field.word, SPAN(":")) || is_padded_address(field) ||
	       span_starts_with(field.word, SPAN("PERF_RECORD_"));
}

/*
 * perf prints six or nine decimals, and other writers fewer. But "1.5:" may be part of a thread's
 * name too, so such a field counts only where the next one fits, and yields to a later one.
 */
static bool find_time(struct span line, struct field *ret, uint64_t *ret_ns)
{
	bool is_found = false;

	foreach_field(field, line)
	{
		uint64_t time_ns = 0;
		size_t decimals = parse_time(field, &time_ns);
		bool is_full = decimals == MICROSECOND_DIGITS || decimals == NANOSECOND_DIGITS;

		if (is_full || (decimals && may_follow_time(field_at(line, field.after)))) {
			*ret = field;
			*ret_ns = time_ns;
			is_found = true;
		}
		if (is_full || (is_found && span_ends_with(field.word, SPAN(":")) && !decimals))
			break;
	}
	return is_found;
}

struct perf_header perf_header_parse(struct span line)
{
	struct perf_header header = {SPAN(""), SPAN(""), SPAN(""), SPAN(""), .leaf = SPAN("")};
	struct field time = {0};

	header.has_time = find_time(line, &time, &header.time_ns);
	if (header.has_time) {
		parse_identity(time.before, &header);
		parse_after_time(time.after, &header);
	} else {
		parse_without_time(line, &header);
	}
	return header;
}

bool perf_header_is_certain(const struct perf_header *header)
{
	return header->has_time || (header->event.size && (header->tid.size || header->period));
}

bool perf_header_is_side_band(const struct perf_header *header)
{
	return span_starts_with(header->event, SPAN("PERF_RECORD_"));
}
