/*
 * Folded stacks: "root;...;leaf COUNT".
 *
 * A diff has two counts on every line, but a name may end in a number too. So lines that could be
 * either are held back, until one that has a single count settles it or the file ends.
 */
#include <math.h>

#include "base/log.h"
#include "base/quantity.h"
#include "import/text/text_reader.h"
#include "symbolize/demangle.h"

enum { FRACTION_ONE = 1000000000, MAX_EXPONENT = 30, MOST_WORDS_IN_A_NAME = 4 };

/* Fractions are rounded if that moves no more than this share of the total. */
#define MAX_ROUNDING_SHARE 0.001

/* In billionths. */
typedef unsigned __int128 amount;

enum column { COLUMN_UNDECIDED, COLUMN_SINGLE, COLUMN_BEFORE, COLUMN_AFTER };

struct held_line {
	amount last_counts;
	uint64_t repeats;
};

/* A caller in the previous line. */
struct known_caller {
	size_t end; /* of its text, past the semicolon */
	stack_id stack;
};

struct folded_reader {
	struct text_reader text;
	enum column column;
	struct idmap fractions; /* by stack: billionths, which the profile cannot hold */

	struct interner held_keys; /* the caller's stack_id, then the text of the leaf */
	VEC(struct held_line) held;
	struct buffer key;

	/* Sorted lines mostly start as the one before did, and that part needs no look-ups. */
	struct buffer previous;
	VEC(struct known_caller) callers;
};

static void folded_reader_deinit(struct folded_reader *reader)
{
	text_reader_deinit(&reader->text);
	idmap_deinit(&reader->fractions);
	interner_deinit(&reader->held_keys);
	vec_deinit(&reader->held);
	buffer_deinit(&reader->key);
	buffer_deinit(&reader->previous);
	vec_deinit(&reader->callers);
}

/* awk and Python print large and small numbers as 1.5e+06. */
static bool apply_exponent(struct span text, amount *value)
{
	bool is_negative = span_drop_prefix(&text, SPAN("-"));
	uint64_t exponent = 0;

	if (!is_negative && !span_drop_prefix(&text, SPAN("+")))
		return false;
	if (!parse_decimal(text, &exponent) || exponent > MAX_EXPONENT)
		return false;
	for (; exponent && *value / FRACTION_ONE <= UINT64_MAX; exponent--)
		*value = is_negative ? *value / 10 : *value * 10;
	return true;
}

/* A count too large for 64 bits still parses, and comes out too large. */
static bool parse_amount(struct span text, amount *ret)
{
	amount value = 0;
	size_t at = 0;

	for (; at < text.size && is_digit(text.data[at]); at++)
		if (value <= UINT64_MAX)
			value = value * 10 + (unsigned)(text.data[at] - '0');
	if (!at)
		return false;

	value *= FRACTION_ONE;
	if (at < text.size && text.data[at] == '.') {
		unsigned worth = FRACTION_ONE;

		for (at++; at < text.size && is_digit(text.data[at]); at++) {
			worth /= 10;
			value += (amount)worth * (unsigned)(text.data[at] - '0');
		}
	}
	*ret = value;
	return at == text.size ||
	       ((text.data[at] | 0x20) == 'e' && apply_exponent(span_skip(text, at + 1), ret));
}

static bool take_count(struct span *line, amount *ret)
{
	struct span rest = *line;

	if (!parse_amount(take_last_word(&rest), ret))
		return false;
	*line = rest;
	return true;
}

/* In code and prose a blank follows a semicolon, and in a coloured log it is part of an escape. */
static bool has_callers(struct span stack)
{
	const char *semicolon = memchr(stack.data, ';', stack.size);

	return semicolon &&
	       !span_starts_with(span_skip(stack, (size_t)(semicolon - stack.data)), SPAN("; ")) &&
	       !span_contains(stack, SPAN("\033["));
}

/* Whether what stands before a count is the row of a table, a line of a log, or code. */
static bool is_other_text(struct span text)
{
	struct span rest = text;
	struct span first = take_first_word(&rest);

	if (span_contains(text, SPAN("\t")) || span_contains(text, SPAN("  ")) ||
	    span_contains(text, SPAN("; ")) || span_ends_with(text, SPAN(" =")))
		return true;
	return rest.size && consists_of(first, "0123456789+-/.,:[]TZ") && !consists_of(first, "TZ");
}

/* Parameter lists may have any number of words. */
static bool is_wordy(struct span name)
{
	name = span_cut(&name, '(');
	name = span_cut(&name, '<');
	for (int i = 0; i < MOST_WORDS_IN_A_NAME; i++)
		take_first_word(&name);
	return name.size;
}

/* A function may be called "7", "key:" or "two words", but that is no sign of a profile. */
static bool is_like_a_function(struct span name)
{
	amount before = 0;

	take_count(&name, &before);
	if (!name.size || span_ends_with(name, SPAN(":")))
		return false;
	for (size_t i = 0; i < name.size; i++)
		if (strchr("(<[/:", name.data[i]))
			return true;
	return !span_contains(name, SPAN(" "));
}

/* Plain words make a profile only if each other line is a phrase, a function or a stack. */
static bool is_like_a_phrase(struct span name)
{
	char first = (char)(name.data[0] | 0x20);

	return first >= 'a' && first <= 'z' &&
	       (!span_contains(name, SPAN(":")) || span_contains(name, SPAN("::")));
}

/* Much text has lines that end in a number. Stacks may lie among other lines; names may not. */
static bool detect(struct span head)
{
	size_t stacks = 0;
	size_t names = 0;
	size_t others = 0;
	bool has_phrases = false;
	bool has_doubtful = false;

	for (struct span rest = head; rest.size;) {
		struct span written = span_cut(&rest, '\n');
		struct span line = span_trim(written);
		bool is_cut = !rest.size && head.size >= IMPORT_HEAD_SIZE;
		amount count = 0;

		if (!line.size || is_comment(line))
			continue;

		bool has_count = take_count(&line, &count) && line.size;
		if ((has_count || is_cut) && has_callers(line)) {
			stacks++;
		} else if (!has_count || line.data != written.data || is_other_text(line)) {
			others += !is_cut;
			has_doubtful |= !is_cut;
		} else if (!is_wordy(line) && is_like_a_function(line)) {
			names++;
		} else {
			others += is_wordy(line) && !is_cut;
			has_phrases |= is_like_a_phrase(line);
			has_doubtful |= !is_like_a_phrase(line);
		}
	}
	if (has_phrases && !has_doubtful)
		return true;
	return stacks + names > 4 * others || (stacks > 1 ? 3 * stacks : stacks) >= (others ?: 1);
}

/* "_[0]" and "_[1]" are async-profiler's, for the JVM's interpreter and its first compiler. */
static enum frame_kind take_kind_suffix(struct span *name)
{
	static const struct {
		const char *suffix;
		enum frame_kind kind;
	} marks[] = {
		{"_[k]", FRAME_KERNEL},	     {"_[j]", FRAME_JIT}, {"_[i]", FRAME_INLINED},
		{"_[0]", FRAME_INTERPRETED}, {"_[1]", FRAME_JIT},
	};

	if (span_ends_with(*name, SPAN("]")))
		for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
			if (span_drop_suffix(name, span_of(marks[i].suffix)))
				return marks[i].kind;
	return FRAME_NATIVE;
}

static frame_id frame_of(struct text_reader *text, struct span written)
{
	struct named_frame frame = {.name = written};
	bool is_worth_remembering = may_be_mangled(written);
	frame_id known = 0;

	if (is_worth_remembering && text_reader_recall(text, written, &known))
		return known;
	frame.kind = take_kind_suffix(&frame.name);
	frame.name = without_hex_offset(frame.name);

	frame_id id = text_reader_symbol(text, frame);
	return is_worth_remembering ? text_reader_remember(text, written, id) : id;
}

static void add_sample(struct folded_reader *reader, stack_id stack, struct span leaf, amount count)
{
	if (leaf.size)
		stack = text_reader_push(&reader->text, stack, frame_of(&reader->text, leaf));
	if (count % FRACTION_ONE) {
		uint64_t *fraction = idmap_slot(&reader->fractions, stack);

		count += *fraction;
		*fraction = (uint64_t)(count % FRACTION_ONE);
	}
	count /= FRACTION_ONE;
	if (count > UINT64_MAX)
		text_reader_fail(&reader->text, "a count is larger than 2^64 - 1");
	profile_add(reader->text.profile, stack, NO_LABELS, (uint64_t)count);
}

static void hold(struct folded_reader *reader, stack_id caller, struct span leaf, amount count)
{
	reader->key.size = 0;
	buffer_add(&reader->key, SPAN_OF_OBJECT(caller));
	buffer_add(&reader->key, leaf);

	uint32_t number = interner_add(&reader->held_keys, buffer_span(&reader->key));
	if (number == reader->held.count)
		vec_push(&reader->held, (struct held_line){0});
	reader->held.items[number].last_counts += count;
	reader->held.items[number].repeats++;
}

static void release_held(struct folded_reader *reader, enum column column)
{
	reader->column = column;
	for (uint32_t i = 0; i < reader->held.count; i++) {
		struct span key = interner_get(&reader->held_keys, i);
		struct span leaf = span_skip(key, sizeof(stack_id));
		struct held_line line = reader->held.items[i];
		stack_id caller = EMPTY_STACK;
		amount before = 0;

		memcpy(&caller, key.data, sizeof(caller));
		if (column != COLUMN_SINGLE)
			take_count(&leaf, &before);
		add_sample(reader, caller, leaf,
			   column == COLUMN_BEFORE ? before * line.repeats : line.last_counts);
	}
	reader->held.count = 0;
}

/* The stack of all frames of `line` but the last, which goes to `ret_leaf`. */
static stack_id read_callers(struct folded_reader *reader, struct span line, struct span *ret_leaf)
{
	struct text_reader *text = &reader->text;
	size_t shared = span_common_prefix_size(line, buffer_span(&reader->previous));

	reader->previous.size = shared;
	buffer_add(&reader->previous, span_skip(line, shared));
	while (reader->callers.count && (vec_last(&reader->callers).end > shared ||
					 vec_last(&reader->callers).end == line.size))
		reader->callers.count--;

	struct known_caller caller =
		reader->callers.count ? vec_last(&reader->callers) : (struct known_caller){0};
	struct span rest = span_skip(line, caller.end);
	struct span leaf = span_cut(&rest, ';');
	for (; rest.size && !text->failure; leaf = span_cut(&rest, ';')) {
		caller.stack = text_reader_push(text, caller.stack, frame_of(text, leaf));
		caller.end = line.size - rest.size;
		vec_push(&reader->callers, caller);
	}
	*ret_leaf = leaf;
	return caller.stack;
}

static void read_line(struct folded_reader *reader, struct span line)
{
	struct text_reader *text = &reader->text;
	amount count = 0;

	if (!take_count(&line, &count)) {
		text_reader_skip_line(text);
		return;
	}

	struct span leaf;
	stack_id caller = read_callers(reader, line, &leaf);

	if (reader->column == COLUMN_UNDECIDED) {
		struct span name = leaf;
		amount before = 0;
		string_id known = 0;

		/* A leaf that is also a caller, number and all, is a name. */
		if (take_count(&name, &before) && name.size &&
		    !interner_find(&text->profile->strings, leaf, &known)) {
			hold(reader, caller, leaf, count);
			return;
		}
		release_held(reader, COLUMN_SINGLE);
	}
	add_sample(reader, caller, leaf, count);
}

/* Every line had two counts. */
static void choose_column(struct folded_reader *reader)
{
	const struct import_job *job = reader->text.job;
	struct span wanted = span_of(job->options->event);

	if (span_equal(wanted, SPAN("before"))) {
		release_held(reader, COLUMN_BEFORE);
	} else if (span_equal(wanted, SPAN("single"))) {
		release_held(reader, COLUMN_SINGLE);
	} else {
		release_held(reader, COLUMN_AFTER);
		if (!span_equal(wanted, SPAN("after")) && reader->text.profile->total)
			log_warning(
				"%s: every line ends in two numbers, as in a diff; using the last. "
				"`--event before` takes the first, and `--event single` reads it "
				"as part of the name",
				job->name);
	}
}

static double scaled_fraction(uint64_t billionths, uint64_t scale)
{
	return (double)billionths * (double)scale / FRACTION_ONE;
}

/* The least power of ten at which rounding hardly shows. */
static uint64_t choose_scale(const struct folded_reader *reader)
{
	uint64_t scale = 1;

	for (; scale < FRACTION_ONE; scale *= 10) {
		double total = (double)reader->text.profile->total * (double)scale;
		double moved = 0;

		idmap_foreach (entry, &reader->fractions) {
			double part = scaled_fraction(entry->value, scale);

			total += part;
			moved += fabs(part - round(part));
		}
		if (moved <= total * MAX_ROUNDING_SHARE)
			break;
	}
	return scale;
}

static void add_fractions(struct folded_reader *reader)
{
	struct profile *profile = reader->text.profile;
	uint64_t scale = choose_scale(reader);
	bool has_rounded = false;

	/* A scale above 1 means a small total, so this cannot overflow. */
	for (size_t i = 0; i < profile->samples.count; i++) {
		struct sample sample = profile->samples.items[i];

		profile_add(profile, sample.stack, NO_LABELS, sample.value * (scale - 1));
	}
	for (stack_id stack = 0; stack < profile->nodes.count; stack++) {
		const uint64_t *fraction = idmap_find(&reader->fractions, stack);

		if (!fraction || !*fraction)
			continue;
		has_rounded = true;
		profile_add(profile, stack, NO_LABELS,
			    (uint64_t)round(scaled_fraction(*fraction, scale)));
	}
	if (scale > 1)
		log_warning("%s: the counts have fractions, so all are multiplied by %s",
			    reader->text.job->name, format_count(scale).text);
	else if (has_rounded)
		log_warning("%s: the counts have fractions, which are rounded",
			    reader->text.job->name);
}

static struct error *read_folded(const struct import_job *job, struct profile **ret)
{
	SCOPED(folded_reader_deinit) struct folded_reader reader = {0};
	struct span line;

	text_reader_init(&reader.text, job);
	while (text_reader_line(&reader.text, &line)) {
		line = span_trim(line);
		if (line.size && !is_comment(line))
			read_line(&reader, line);
	}
	if (reader.held.count && !reader.text.failure)
		choose_column(&reader);
	else if (!span_equal(span_of(job->options->event), SPAN("single")))
		import_ignore_event(job);
	if (reader.fractions.count || reader.fractions.has_zero)
		add_fractions(&reader);
	return text_reader_finish(&reader.text, ret);
}

const struct import_format import_format_folded = {
	.name = "folded",
	.detect = detect,
	.read = read_folded,
};
