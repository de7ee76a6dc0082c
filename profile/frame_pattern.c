#include "profile/frame_pattern.h"

#include <regex.h>
#include <sys/param.h>

#include "profile/frame_name.h"

enum { MAX_EXPANDED_SIZE = 4096, MAX_NESTING = 32 };

#define SPECIAL "\\^$.|?*+()[{"

struct frame_pattern {
	bool ignores_case;
	bool has_regex;
	regex_t regex;

	/* Without one. */
	struct buffer literal;
	bool is_at_start, is_at_end;
};

/* The last byte of the bracket expression that opens at `at`, or of the pattern. */
static const char *skip_brackets(const char *at)
{
	at += at[1] == '^';
	at += at[1] == ']';
	while (at[1] && *++at != ']') {
		if (*at == '[' && at[1] && strchr(":.=", at[1])) {
			const char *end = strstr(at + 2, (char[]){at[1], ']', 0});

			at = end ? end + 1 : at;
		}
	}
	return at;
}

/* How many copies of its operand "{m,n}" makes. */
static size_t copies_of_interval(const char *at)
{
	char *end;
	size_t least = strtoul(at + 1, &end, 10);
	size_t most = *end == ',' ? strtoul(end + 1, NULL, 10) : 0;

	return MIN(MAX(least, most), MAX_EXPANDED_SIZE) + 1;
}

/*
 * regcomp() copies the operand of each repetition, so a short pattern can need gigabytes, and
 * back-references take exponential time. Patterns also arrive over HTTP.
 */
static struct error *check_cost(const char *pattern)
{
	size_t group_starts[MAX_NESTING];
	size_t nesting = 0;
	size_t size = 0;
	size_t operand_size = 0;

	for (const char *at = pattern; *at; at++) {
		if (*at == '(') {
			if (nesting == MAX_NESTING)
				return error_new("more than %d nested groups", MAX_NESTING);
			group_starts[nesting++] = size++;
		} else if (*at == ')' && nesting) {
			operand_size = size - group_starts[--nesting];
		} else if (*at == '+' || *at == '{') {
			bool is_plus = *at == '+';
			size_t copies = is_plus ? 2 : copies_of_interval(at);

			size += operand_size * (copies - 1);
			operand_size *= copies;

			/* The bounds are no operand: another repetition may follow them. */
			if (!is_plus)
				at += 1 + strspn(at + 1, "0123456789,");
			if (!is_plus && *at != '}')
				return error_new("a { must start a count, such as {2} or {2,5}");
		} else if (*at == '*' || *at == '?') {
			size++;
			operand_size++;
		} else if (*at == '\\' && at[1] >= '1' && at[1] <= '9') {
			return error_new("back-references are not supported");
		} else {
			at = *at == '[' ? skip_brackets(at) : at + (*at == '\\' && at[1]);
			size++;
			operand_size = 1;
		}
		if (size > MAX_EXPANDED_SIZE)
			return error_new("longer than %d characters with its repeats written out",
					 MAX_EXPANDED_SIZE);
	}
	return NULL;
}

/* Most patterns are plain text, which is found many times quicker without regexec(). */
static bool read_literal(const char *regex, struct frame_pattern *pattern)
{
	pattern->is_at_start = *regex == '^';
	for (const char *at = regex + pattern->is_at_start; *at; at++) {
		if (*at == '$' && !at[1]) {
			pattern->is_at_end = true;
			break;
		}
		if (*at == '\\' && at[1] && strchr(SPECIAL, at[1]))
			at++;
		else if (strchr(SPECIAL, *at))
			return false;
		buffer_add_char(&pattern->literal, *at);
	}
	buffer_text(&pattern->literal);
	return true;
}

struct error *frame_pattern_new(const char *text, struct frame_pattern **ret)
{
	AUTO(frame_pattern_free) struct frame_pattern *pattern = xcalloc(1, sizeof(*pattern));
	struct span regex = span_of(text);

	pattern->ignores_case = span_drop_prefix(&regex, SPAN("(?i)"));

	struct error *err = check_cost(regex.data);
	if (!err && !read_literal(regex.data, pattern)) {
		int code =
			regcomp(&pattern->regex, regex.data,
				REG_EXTENDED | REG_NOSUB | (pattern->ignores_case ? REG_ICASE : 0));
		char reason[128];

		pattern->has_regex = !code;
		if (code) {
			regerror(code, &pattern->regex, reason, sizeof(reason));
			err = error_new("%s", reason);
		}
	}
	if (!err)
		*ret = TAKE(pattern);
	return error_wrap(err, "bad regular expression '%.200s'", text);
}

bool frame_pattern_matches(const struct frame_pattern *pattern, const char *name)
{
	const char *literal = pattern->literal.data;
	size_t size = pattern->literal.size;

	if (pattern->has_regex)
		return regexec(&pattern->regex, name, 0, NULL, 0) == 0;
	if (!pattern->is_at_start && !pattern->is_at_end)
		return pattern->ignores_case ? strcasestr(name, literal) : strstr(name, literal);
	if (pattern->is_at_end) {
		size_t name_size = strlen(name);

		if (name_size < size || (pattern->is_at_start && name_size > size))
			return false;
		name += name_size - size;
	}
	return !(pattern->ignores_case ? strncasecmp(name, literal, size)
				       : strncmp(name, literal, size));
}

void frame_pattern_free(struct frame_pattern *pattern)
{
	if (!pattern)
		return;
	if (pattern->has_regex)
		regfree(&pattern->regex);
	buffer_deinit(&pattern->literal);
	free(pattern);
}

struct error *frame_pattern_check(const char *pattern)
{
	AUTO(frame_pattern_free) struct frame_pattern *compiled = NULL;

	return frame_pattern_new(pattern, &compiled);
}

char *frame_pattern_of_name(const char *name)
{
	struct buffer pattern = {0};

	buffer_add_char(&pattern, '^');
	for (; *name && pattern.size < MAX_EXPANDED_SIZE - 2; name++) {
		if (strchr(SPECIAL, *name))
			buffer_add_char(&pattern, '\\');
		buffer_add_char(&pattern, *name);
	}
	if (!*name)
		buffer_add_char(&pattern, '$');
	return buffer_take_text(&pattern);
}

struct error *frame_pattern_mark(const struct profile *profile, const char *pattern, bool lines,
				 bool *marks)
{
	SCOPED(buffer_deinit) struct buffer name = {0};
	bool annotate = strstr(pattern, "_\\[");
	AUTO(frame_pattern_free) struct frame_pattern *compiled = NULL;

	struct error *err = frame_pattern_new(pattern, &compiled);
	if (err)
		return err;

	for (frame_id id = 0; id < profile_frame_count(profile); id++) {
		const struct frame *frame = profile_frame(profile, id);

		name.size = 0;
		frame_add_name(profile, frame, lines, &name);
		if (annotate)
			buffer_add(&name, frame_annotation(frame->kind));
		marks[id] |= frame_pattern_matches(compiled, buffer_text(&name));

		/* An unnamed function has two spellings, and a view may show either. */
		for (int has_start = 0; frame->function_start && has_start <= 1; has_start++) {
			name.size = 0;
			frame_add_module_name(profile_string(profile, frame->module),
					      has_start ? frame->function_start : 0, &name);
			marks[id] |= frame_pattern_matches(compiled, buffer_text(&name));
		}
	}
	return NULL;
}
