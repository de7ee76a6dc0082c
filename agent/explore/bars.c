#include "agent/explore/bars.h"

#include <math.h>
#include <sys/param.h>

#include "agent/explore/panes/figures.h"
#include "agent/explore/terminal/messages.h"
#include "agent/explore/terminal/terminal.h"
#include "profile/code_kind.h"
#include "render/caption.h"

#define SEPARATOR SPAN(" · ")

enum { TAB_ROW, TOTAL_ROW, FILTER_ROW };

/* Draws it at the right of what `row` has left. */
static void add_right_button(struct pen *row, enum role role, struct span text, enum action action,
			     button_vec *buttons)
{
	struct pen pen = pen_take_right(row, text_columns(text));

	vec_push(buttons, (struct button){pen, action});
	pen_text_as(&pen, role, text);
}

static size_t count_warnings(void)
{
	size_t count = 0;

	for (struct span rest = messages_text(); rest.size;)
		count += span_starts_with(span_cut(&rest, '\n'), SPAN("flameagent: warning: "));
	return count;
}

void bars_draw_tabs(const struct session *session, struct pane *const views[VIEW_COUNT],
		    size_t active, button_vec *buttons)
{
	const struct explore_source *source = session->source;
	struct pen row = pen_at_row(TAB_ROW, ROLE_BAR);
	size_t warnings = count_warnings();

	for (size_t i = 0; i < VIEW_COUNT; i++) {
		AUTO(free) char *text = xasprintf(" %zu %s ", i + 1, views[i]->type->title);
		struct pen tab = pen_take(&row, (int)strlen(text));

		vec_push(buttons, (struct button){tab, SHOW_FLAME + (enum action)i});
		pen_text_as(&tab, i == active ? ROLE_ACTIVE_TAB : ROLE_BAR, span_of(text));
	}
	if (source->live && session->is_paused)
		add_right_button(&row, ROLE_WARNING, SPAN(" paused "), PAUSE, buttons);
	else if (source->live && live_has_ended(source->live))
		add_right_button(&row, ROLE_WARNING, SPAN(" ended "), NO_ACTION, buttons);
	else if (source->live)
		add_right_button(&row, ROLE_HEADING, SPAN(" live "), PAUSE, buttons);
	if (warnings) {
		AUTO(free) char *text = xasprintf(" %zu warning%s ", warnings, plural(warnings));

		add_right_button(&row, ROLE_WARNING, span_of(text), SHOW_DETAILS, buttons);
	}

	struct span title = span_of(source->view->drawing.title ?: source->subject.title);
	struct pen margin = pen_take_right(&row, 1);
	struct pen gap = pen_take(&row, MAX(pen_room(&row) - text_columns(title), 1));
	pen_fill(&gap, " ");
	pen_text(&row, title);
	pen_fill(&row, " ");
	pen_fill(&margin, " ");
}

/* Rounded down, so that 100.0% means all. */
static void add_complete_share(const struct profile *profile, struct summary summary,
			       struct buffer *out)
{
	buffer_printf(out, "%.1f%%",
		      floor(percent_of(profile->total - summary.truncated, profile->total) * 10) /
			      10);
}

static void draw_losses(const struct session *session, struct pen *row, button_vec *buttons)
{
	const struct scene *scene = session->scene;
	const struct profile *sides[] = {
		[AFTER] = scene->subject.profile, [BEFORE] = scene->subject.before};
	uint64_t lost = session->summaries[AFTER].lost + session->summaries[BEFORE].lost;
	bool has_losses = false; /* also of names, times or mappings */
	SCOPED(buffer_deinit) struct buffer text = {0};

	for (size_t loss = 0; loss < LOSS_COUNT; loss++)
		has_losses |= sides[AFTER]->losses[loss] ||
			      (sides[BEFORE] && sides[BEFORE]->losses[loss]);
	buffer_printf(&text, " %s lost %s", format_count(lost).text, has_losses ? "(see =) " : "");
	add_right_button(row, has_losses ? ROLE_WARNING : ROLE_PLAIN, buffer_span(&text),
			 SHOW_DETAILS, buttons);
	if (!sides[AFTER]->total)
		return;

	text.size = 0;
	buffer_add_char(&text, ' ');
	if (sides[BEFORE]) {
		add_complete_share(sides[BEFORE], session->summaries[BEFORE], &text);
		buffer_add(&text, SPAN(" → "));
	}
	add_complete_share(sides[AFTER], session->summaries[AFTER], &text);
	buffer_add(&text, has_losses ? SPAN(" complete ") : SPAN(" complete ·"));
	add_right_button(row, ROLE_PLAIN, buffer_span(&text), SHOW_DETAILS, buttons);
}

/* As many of its parts as fit. What is in brackets or after a colon counts as one. */
static void draw_parts(struct pen *pen, struct span text)
{
	for (size_t size = text.size; size && text_columns(text) > pen_room(pen); size--) {
		struct span rest = span_skip(text, size - 1);

		if (span_starts_with(rest, SEPARATOR) || span_starts_with(rest, SPAN(" (")) ||
		    span_starts_with(rest, SPAN(": ")))
			text.size = size - 1;
	}
	pen_text(pen, text);
}

void bars_draw_totals(const struct session *session, button_vec *buttons)
{
	const struct render_job *job = scene_job(session->scene);
	struct pen row = pen_at_row(TOTAL_ROW, ROLE_PLAIN);
	SCOPED(buffer_deinit) struct buffer text = {0};

	draw_losses(session, &row, buttons);
	pen_take(&row, 1);
	if (session->source->live) {
		struct pen start = row;

		pen_text_as(&row, ROLE_STRONG,
			    span_of(session->shows_all ? "All so far: " : "Latest: "));
		vec_push(buttons,
			 (struct button){pen_take(&start, row.x - start.x), SWITCH_WINDOW});
	}

	/* A diff's caption is too long for most screens, and has the outcome at its end. */
	if (job->before && text_columns(span_of(session->scene->caption)) > pen_room(&row)) {
		buffer_printf(&text, "%s → ", format_amount(job, job->before->total).text);
		buffer_printf(&text, "%s", format_amount(job, job->profile->total).text);
		if (!caption_as_duration(job, 0, &(uint64_t){0}))
			buffer_printf(&text, " %s", caption_unit(job));
		buffer_add(&text, SEPARATOR);
		caption_add_total_change(job, &text);
	}
	draw_parts(&row, text.size ? buffer_span(&text) : span_of(session->scene->caption));
}

void bars_describe_filters(const struct session *session, struct buffer *out)
{
	selection_describe(selection_now(&session->selection), out);
	if (session->search)
		buffer_printf(out, "%ssearch /%s/", out->size ? " · " : "", session->search_text);
}

void bars_draw_filters(struct span description, button_vec *buttons)
{
	struct pen row = pen_at_row(FILTER_ROW, ROLE_KEY);

	add_right_button(&row, ROLE_FAINT, SPAN(" U clear "), CLEAR, buttons);
	add_right_button(&row, ROLE_FAINT, SPAN(" u undo "), UNDO, buttons);
	pen_take(&row, 1);
	pen_text(&row, description);
}

static int hint_columns(const struct hint *hint)
{
	return (int)(strlen(hint->key) + strlen(hint->words)) + 3;
}

static void draw_hints(struct pen *row, const struct hint *hints, button_vec *buttons)
{
	for (const struct hint *hint = hints; hint->key && hint_columns(hint) <= pen_room(row);
	     hint++) {
		struct pen pen = pen_take(row, hint_columns(hint));

		vec_push(buttons, (struct button){pen, hint->action});
		pen_take(&pen, 1);
		pen_text_as(&pen, ROLE_KEY, span_of(hint->key));
		pen_printf(&pen, " %s", hint->words);
	}
}

void bars_draw_hints(const struct session *session, const struct pane *pane, bool is_view,
		     button_vec *buttons)
{
	static const struct hint last[] = {{"?", "keys", SHOW_HELP}, {"q", "quit", QUIT}, {0}};
	static const struct hint usual[] = {
		{"/", "search", SEARCH},
		{"f", "focus", FOCUS},
		{"x", "hide", HIDE},
		{"w", "save", SAVE},
		{"t", "thread", PICK_THREAD},
		{"p", "process", PICK_PROCESS},
		{"r", "recursion", FOLD_RECURSION},
		{"=", "details", SHOW_DETAILS},
		{0},
	};
	const struct hint managed[] = {
		{"m",
		 selection_now(&session->selection)->only == 1U << CODE_MANAGED ? "all code"
										: "managed",
		 ONLY_MANAGED},
		{0},
	};
	const struct hint live[] = {
		{"z", session->is_paused ? "go on" : "pause", PAUSE},
		{"a", session->shows_all ? "latest" : "all", SWITCH_WINDOW},
		{0},
	};
	struct pen row = pen_at_row(terminal_rows() - 1, ROLE_PLAIN);

	if (session->notice) {
		row.style = style_of(session->notice_is_warning ? ROLE_WARNING : ROLE_STRONG);
		pen_printf(&row, " %s ", session->notice);
		return;
	}

	struct pen right =
		pen_take_right(&row, is_view ? hint_columns(&last[0]) + hint_columns(&last[1]) : 0);
	draw_hints(&right, last, buttons);
	draw_hints(&row, pane->type->hints, buttons);
	if (is_view && session->source->live)
		draw_hints(&row, live, buttons);
	if (is_view && session->has_managed_code)
		draw_hints(&row, managed, buttons);
	if (is_view)
		draw_hints(&row, usual, buttons);
}
