#include "base/options.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/buffer.h"
#include "base/quantity.h"

enum { HELP_COLUMN = 30, LONGEST_WORD = 32 };

#define options_foreach(binding, spec, bindings)                                                   \
	for (const struct option_binding *(binding) = (bindings); (binding)->table; (binding)++)   \
		for (const struct option_spec *(spec) = (binding)->table->specs; (spec)->name;     \
		     (spec)++)

/* An option together with the field that it sets. */
struct bound_option {
	const struct option_spec *spec;
	void *field;
	unsigned needs;
};

struct error *option_set_flag(void *field, const char *text)
{
	*(bool *)field = true;
	return NULL;
}

struct error *option_set_text(void *field, const char *text)
{
	*(const char **)field = text;
	return NULL;
}

struct error *option_add_text(void *field, const char *text)
{
	vec_push((text_vec *)field, text);
	return NULL;
}

struct error *option_set_count(void *field, const char *text)
{
	if (!parse_decimal(span_of(text), field) || !*(uint64_t *)field)
		return error_new("'%s' is not a whole number above 0", text);
	return NULL;
}

static struct error *refuse_zero(struct error *err, const uint64_t *value, const char *text)
{
	return err || *value ? err : error_new("'%s' must be more than 0", text);
}

struct error *option_set_duration(void *field, const char *text)
{
	return refuse_zero(parse_duration(text, field), field, text);
}

struct error *option_set_size(void *field, const char *text)
{
	return refuse_zero(parse_size(text, field), field, text);
}

struct error *option_set_percent(void *field, const char *text)
{
	char *end;
	double value = strtod(text, &end);

	if (end == text || (*end && strcmp(end, "%") != 0) || !(value >= 0 && value <= 100))
		return error_new("'%s' is not a percentage from 0 to 100", text);
	*(double *)field = value;
	return NULL;
}

struct error *option_parse_range(const char *text, uint64_t least, uint64_t most, uint64_t *ret)
{
	if (!parse_decimal(span_of(text), ret) || *ret < least || *ret > most)
		return error_new("'%s' is not a whole number from %" PRIu64 " to %" PRIu64, text,
				 least, most);
	return NULL;
}

struct error *option_parse_choice(const char *text, const char *const choices[], unsigned *ret)
{
	SCOPED(buffer_deinit) struct buffer list = {0};

	for (unsigned i = 0; choices[i]; i++) {
		if (!strcmp(text, choices[i])) {
			*ret = i;
			return NULL;
		}
		buffer_printf(&list, "%s%s", i ? ", " : "", choices[i]);
	}
	return error_new("'%s' is not one of %s", text, buffer_text(&list));
}

bool is_near_miss(const char *typed, const char *meant)
{
	size_t rows = strlen(typed);
	size_t columns = strlen(meant);

	if (rows >= LONGEST_WORD || columns >= LONGEST_WORD)
		return false;
	if (rows >= 3 && !strncmp(typed, meant, rows))
		return true;

	/* Edit distance, in which swapping two neighbours is one edit. */
	size_t edits[LONGEST_WORD][LONGEST_WORD] = {0};
	for (size_t r = 0; r <= rows; r++) {
		for (size_t c = 0; c <= columns; c++) {
			size_t best = r + c;

			if (r && c)
				best = MIN(MIN(edits[r - 1][c], edits[r][c - 1]) + 1,
					   edits[r - 1][c - 1] + (typed[r - 1] != meant[c - 1]));
			if (r > 1 && c > 1 && typed[r - 1] == meant[c - 2] &&
			    typed[r - 2] == meant[c - 1])
				best = MIN(best, edits[r - 2][c - 2] + 1);
			edits[r][c] = best;
		}
	}
	return edits[rows][columns] <= (columns > 5 ? 2U : 1U);
}

/* By long name, or with NULL for that, by letter. */
static struct bound_option find_option(const struct option_binding *bindings, const char *name,
				       char letter)
{
	options_foreach (binding, spec, bindings)
		if (name ? !strcmp(spec->name, name) : spec->letter == letter)
			return (struct bound_option){spec, (char *)binding->settings + spec->offset,
						     spec->needs | binding->table->needs};
	return (struct bound_option){0};
}

const struct option_spec *options_find(const struct option_binding *bindings, const char *name)
{
	return find_option(bindings, name, 0).spec;
}

static struct error *unknown_option(const struct option_binding *bindings, const char *name)
{
	options_foreach (binding, spec, bindings)
		if (spec->help && is_near_miss(name, spec->name))
			return error_new("unknown option --%s; did you mean --%s?", name,
					 spec->name);
	return error_new("unknown option --%s", name);
}

static void note_given(given_option_vec *given, struct bound_option option)
{
	vec_foreach (earlier, given)
		if (earlier->name == option.spec->name)
			return;
	vec_push(given, (struct given_option){option.spec->name, option.needs});
}

static struct error *apply(struct bound_option option, const char *text, given_option_vec *given)
{
	const struct option_spec *spec = option.spec;

	if (given)
		note_given(given, option);
	if (spec->value && !text)
		return error_new("--%s needs a value: %s", spec->name, spec->value);
	if (!spec->value && text)
		return error_new("--%s takes no value", spec->name);
	return error_wrap(spec->set(option.field, text), "--%s", spec->name);
}

struct error *options_set(const struct option_binding *bindings, const char *name, const char *text)
{
	struct bound_option option = find_option(bindings, name, 0);

	return option.spec ? apply(option, text, NULL) : unknown_option(bindings, name);
}

static const char *take_argument(char *const **rest)
{
	return **rest ? *(*rest)++ : NULL;
}

static struct error *parse_long(const struct option_binding *bindings, const char *word,
				char *const **rest, given_option_vec *given)
{
	const char *equals = strchrnul(word, '=');
	AUTO(free) char *name = xasprintf("%.*s", (int)(equals - word), word);
	struct bound_option option = find_option(bindings, name, 0);

	if (!option.spec)
		return unknown_option(bindings, name);
	if (*equals)
		return apply(option, equals + 1, given);
	return apply(option, option.spec->value ? take_argument(rest) : NULL, given);
}

static struct error *parse_letters(const struct option_binding *bindings, const char *letters,
				   char *const **rest, given_option_vec *given)
{
	for (; *letters; letters++) {
		struct bound_option option = find_option(bindings, NULL, *letters);

		if (!option.spec)
			return error_new("unknown option -%c", *letters);
		if (option.spec->value)
			return apply(option, letters[1] ? letters + 1 : take_argument(rest), given);

		struct error *err = apply(option, NULL, given);
		if (err)
			return err;
	}
	return NULL;
}

struct error *options_parse(const struct option_binding *bindings, char *const arguments[],
			    bool stop_at_operand, text_vec *operands, given_option_vec *given)
{
	struct error *err = NULL;
	bool only_operands = false;

	for (const char *word; !err && (word = take_argument(&arguments));) {
		if (only_operands || word[0] != '-' || !word[1]) {
			vec_push(operands, word);
			only_operands |= stop_at_operand;
		} else if (word[1] != '-') {
			err = parse_letters(bindings, word + 1, &arguments, given);
		} else if (word[2]) {
			err = parse_long(bindings, word + 2, &arguments, given);
		} else {
			only_operands = true;
		}
	}
	return err;
}

void options_print_help(const struct option_binding *bindings, FILE *out)
{
	const char *title = "";

	options_foreach (binding, spec, bindings) {
		/* An earlier table may have taken the name for a meaning of its own. */
		if (!spec->help || options_find(bindings, spec->name) != spec)
			continue;
		if (strcmp(title, binding->table->title) != 0) {
			title = binding->table->title;
			fprintf(out, "\n%s:\n", title);
		}

		int width = spec->letter ? fprintf(out, "  -%c, ", spec->letter)
					 : fprintf(out, "      ");
		width += fprintf(out, "--%s %s", spec->name, spec->value ? spec->value : "");
		fprintf(out, "%*s%s\n", MAX(HELP_COLUMN - width, 2), "", spec->help);
	}
}
