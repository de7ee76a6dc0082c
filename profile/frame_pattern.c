#include "profile/frame_pattern.h"

#include <regex.h>
#include <sys/param.h>

#include "profile/frame_name.h"

enum { MAX_EXPANDED_SIZE = 4096, MAX_NESTING = 32 };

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
			size_t copies = *at == '+' ? 2 : copies_of_interval(at);

			size += operand_size * (copies - 1);
			operand_size *= copies;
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

static struct error *compile(const char *pattern, regex_t *ret)
{
	struct span regex = span_of(pattern);
	int case_flag = span_drop_prefix(&regex, SPAN("(?i)")) ? REG_ICASE : 0;
	struct error *err = check_cost(regex.data);
	int code = err ? 0 : regcomp(ret, regex.data, REG_EXTENDED | REG_NOSUB | case_flag);

	if (code) {
		char reason[128];

		regerror(code, ret, reason, sizeof(reason));
		err = error_new("%s", reason);
	}
	return error_wrap(err, "bad regular expression '%.200s'", pattern);
}

struct error *frame_pattern_check(const char *pattern)
{
	regex_t regex;
	struct error *err = compile(pattern, &regex);

	if (!err)
		regfree(&regex);
	return err;
}

struct error *frame_pattern_mark(const struct profile *profile, const char *pattern, bool lines,
				 bool *marks)
{
	SCOPED(buffer_deinit) struct buffer name = {0};
	bool annotate = strstr(pattern, "_\\[");
	regex_t regex;

	struct error *err = compile(pattern, &regex);
	if (err)
		return err;

	for (frame_id id = 0; id < profile_frame_count(profile); id++) {
		const struct frame *frame = profile_frame(profile, id);

		name.size = 0;
		frame_add_name(profile, frame, lines, &name);
		if (annotate)
			buffer_add(&name, frame_annotation(frame->kind));
		marks[id] |= regexec(&regex, buffer_text(&name), 0, NULL, 0) == 0;

		/* An unnamed function has two spellings, and a view may show either. */
		for (int has_start = 0; frame->function_start && has_start <= 1; has_start++) {
			name.size = 0;
			frame_add_module_name(profile_string(profile, frame->module),
					      has_start ? frame->function_start : 0, &name);
			marks[id] |= regexec(&regex, buffer_text(&name), 0, NULL, 0) == 0;
		}
	}
	regfree(&regex);
	return NULL;
}
