#include "agent/explore/selection.h"

#include "profile/code_kind.h"
#include "profile/frame_pattern.h"
#include "render/label.h"

enum { LONGEST_NAME_COLUMNS = 40 };

static void own_texts(text_vec *texts)
{
	text_vec borrowed = *texts;

	*texts = (text_vec){0};
	vec_foreach (text, &borrowed)
		vec_push(texts, *text);
}

static struct view_settings *add_step(struct selection *selection, struct view_settings step)
{
	own_texts(&step.where);
	own_texts(&step.focus);
	own_texts(&step.ignore);
	own_texts(&step.hide);
	vec_push(&selection->steps, step);
	return &vec_last(&selection->steps);
}

void selection_init(struct selection *selection, const struct view_settings *given)
{
	*selection = (struct selection){0};

	struct view_settings *first = add_step(selection, *given);
	first->reverse |= first->icicle;
	first->drawing.inverted |= first->icicle;
	first->icicle = false;
}

void selection_deinit(struct selection *selection)
{
	vec_foreach (step, &selection->steps)
		view_settings_deinit(step);
	vec_deinit(&selection->steps);
	interner_deinit(&selection->texts);
}

struct view_settings *selection_change(struct selection *selection)
{
	return add_step(selection, *selection_now(selection));
}

bool selection_undo(struct selection *selection)
{
	if (selection->steps.count == 1)
		return false;
	view_settings_deinit(&selection->steps.items[--selection->steps.count]);
	return true;
}

const char *selection_keep(struct selection *selection, const char *text)
{
	return interner_get(&selection->texts, interner_add(&selection->texts, span_of(text))).data;
}

void selection_clear(struct view_settings *step)
{
	step->where.count = step->focus.count = step->ignore.count = step->hide.count = 0;
	step->root_at = NULL;
	step->only = 0;
	step->reverse = step->fold_recursion = step->no_idle = false;
}

void selection_drop_label(struct view_settings *step, const char *key)
{
	size_t kept = 0;

	vec_foreach (condition, &step->where) {
		struct span rest = span_of(*condition);

		if (!span_equal(span_cut(&rest, '='), span_of(key)))
			step->where.items[kept++] = *condition;
	}
	step->where.count = kept;
}

static void add_part(struct buffer *out, const char *words)
{
	buffer_printf(out, "%s%s", out->size ? " · " : "", words);
}

/* The pattern for one name reads as that name. */
static void add_pattern(struct buffer *out, const char *words, const char *pattern)
{
	SCOPED(buffer_deinit) struct buffer name = {0};
	struct span inner = span_of(pattern);

	if (span_drop_prefix(&inner, SPAN("^")) && span_drop_suffix(&inner, SPAN("$")))
		for (size_t at = 0; at < inner.size; at++) {
			at += inner.data[at] == '\\';
			buffer_add_char(&name, inner.data[at]);
		}

	AUTO(free) char *of_name = frame_pattern_of_name(buffer_text(&name));
	add_part(out, words);
	if (strcmp(of_name, pattern) != 0)
		buffer_printf(out, "/%s/", pattern);
	else
		label_add_name(out, TERMINAL_FONT, buffer_span(&name), LONGEST_NAME_COLUMNS);
}

void selection_describe(const struct view_settings *step, struct buffer *out)
{
	vec_foreach (condition, &step->where)
		add_part(out, *condition);
	vec_foreach (pattern, &step->focus)
		add_pattern(out, "focus ", *pattern);
	vec_foreach (pattern, &step->ignore)
		add_pattern(out, "ignore ", *pattern);
	vec_foreach (pattern, &step->hide)
		add_pattern(out, "hide ", *pattern);
	if (step->root_at)
		add_pattern(out, "root at ", step->root_at);
	if (step->only)
		add_part(out, "only");
	for (unsigned kind = 0; kind < CODE_KIND_COUNT; kind++)
		if (step->only & 1U << kind)
			buffer_printf(out, " %s", code_kind_names[kind]);
	if (step->no_idle)
		add_part(out, "no idle");
	if (step->fold_recursion)
		add_part(out, "recursion folded");
	if (step->reverse)
		add_part(out, "reversed");
}
