/* A function's hottest source lines, and under them, the text around the cursor's. */
#include <ctype.h>
#include <sys/param.h>

#include "agent/explore/panes/figures.h"
#include "agent/explore/panes/list.h"
#include "agent/explore/source_file.h"
#include "profile/frame_name.h"
#include "profile/reshape.h"
#include "render/short_name.h"

enum { FEWEST_ROWS_FOR_TEXT = 8, NOTE_ROWS = 3 };

struct line {
	uint32_t file;	 /* in `file_names` */
	uint32_t number; /* 0 for the samples that have none */
	uint64_t self, total;
};

struct lines {
	struct pane pane;
	struct list list;
	struct choice subject;
	const struct call_symbol *symbol; /* the subject's; NULL if it has no samples */
	VEC(struct line) rows;
	bool is_by_self;
	pid_t pid; /* of a running process that was sampled in it */

	/* The cursor keeps to it from scene to scene, once it is moved. */
	bool follows;
	struct line followed;

	struct interner file_names;
	VEC(struct source_file) files; /* the first of them: they are read in turn */
	struct buffer text;
};

/* A JFR recording names no files, but Java's are named after their outermost class. */
static uint32_t add_file(struct lines *view, struct span name)
{
	struct span function = buffer_span(&view->subject.name);
	struct span method = span_skip(function, short_name_package_size(function));
	struct span class = span_cut(&method, '.');

	if (name.size || !method.size || !isupper((uint8_t) * class.data))
		return interner_add(&view->file_names, name);

	struct span outermost = span_cut(&class, '$');
	AUTO(free) char *file = xasprintf("%.*s.java", SPAN_ARG(outermost));
	return interner_add(&view->file_names, span_of(file));
}

/* A JVM keeps only a file's own name, and the folders are those of the package. */
static char *path_of(const struct lines *view, uint32_t file)
{
	struct span name = interner_get(&view->file_names, file);
	struct span function = buffer_span(&view->subject.name);
	size_t size = span_contains(name, SPAN("/")) ? 0 : short_name_package_size(function);
	char *path = xasprintf("%.*s%s", (int)size, function.data, name.data);

	for (size_t at = 0; at < size; at++)
		if (path[at] == '.')
			path[at] = '/';
	return path;
}

static const struct source_file *file_of(struct lines *view, const struct line *line)
{
	const struct explore_source *source = view->pane.session->source;

	while (view->files.count <= line->file) {
		AUTO(free) char *path = path_of(view, (uint32_t)view->files.count);
		struct source_file file;

		source_file_init(
			&file, path,
			(struct source_search){source->source_dirs, source->symfs, view->pid});
		vec_push(&view->files, file);
	}
	return &view->files.items[line->file];
}

static void forget_files(struct lines *view)
{
	vec_foreach (file, &view->files)
		source_file_deinit(file);
	vec_deinit(&view->files);
	interner_deinit(&view->file_names);
}

static int compare_lines(const void *left, const void *right, void *view)
{
	const struct line *a = left, *b = right;
	int by_self = COMPARE(b->self, a->self), by_total = COMPARE(b->total, a->total);

	return (((struct lines *)view)->is_by_self ? by_self ?: by_total : by_total ?: by_self) ?: COMPARE(a->number, b->number);
}

static pid_t pid_of_first_sample(const struct profile *profile)
{
	uint64_t pid = 0;

	if (profile->samples.count)
		parse_decimal(profile_label_value(profile, profile->samples.items[0].labels,
						  SPAN(LABEL_PID)),
			      &pid);
	return (pid_t)pid;
}

/* Under --lines, each line is a function with a name of its own, so their table has the figures. */
static void list_lines(struct lines *view, const struct profile *profile, bool names_have_lines)
{
	AUTO(free) bool *marks = xcalloc(profile_frame_count(profile), sizeof(bool));
	SCOPED(interner_deinit) struct interner names = {0};
	SCOPED(buffer_deinit) struct buffer name = {0};

	for (stack_id id = EMPTY_STACK + 1; id < profile->nodes.count; id++)
		marks[profile->nodes.items[id].frame] = true;
	for (frame_id id = 0; id < profile_frame_count(profile); id++) {
		const struct frame *frame = profile_frame(profile, id);

		if (!marks[id])
			continue;
		name.size = 0;
		frame_add_name(profile, frame, names_have_lines, &name);
		marks[id] = choice_is(&view->subject, buffer_span(&name), frame->kind);
		if (!marks[id])
			continue;
		name.size = 0;
		frame_add_name(profile, frame, true, &name);
		if (interner_add(&names, buffer_span(&name)) == view->rows.count)
			vec_push(&view->rows,
				 (struct line){add_file(view, profile_string(profile, frame->file)),
					       frame->line});
	}
	if (view->rows.count == 1 && !view->rows.items[0].number)
		view->rows.count = 0;
	if (!view->rows.count)
		return;

	AUTO(profile_free) struct profile *through = profile_through(profile, marks);
	SCOPED(function_table_deinit) struct function_table table;
	function_table_init_with(&table, through, NULL,
				 (struct call_tree_options){.lines = true, .merges_tiers = true});
	vec_foreach (function, &table.functions) {
		uint32_t row;

		if (interner_find(&names, function->name, &row) &&
		    choice_is(&view->subject, buffer_span(&view->subject.name), function->kind)) {
			view->rows.items[row].self = function->self[AFTER];
			view->rows.items[row].total = function->total[AFTER];
		}
	}
	view->pid = view->pane.session->source->live ? pid_of_first_sample(through) : 0;
	qsort_r(view->rows.items, view->rows.count, sizeof(struct line), compare_lines, view);
	while (view->rows.count && !vec_last(&view->rows).total)
		view->rows.count--;
}

static void load(struct pane *pane, bool is_entered)
{
	struct lines *view = (struct lines *)pane;
	struct scene *scene = pane->session->scene;
	const struct function_table *table = scene_functions(scene);

	if (is_entered || !view->subject.is_made) {
		take_chosen(pane->session, false, &view->subject);
		forget_files(view);
		view->list.cursor = view->follows = false;
	}
	view->rows.count = 0;
	view->symbol = NULL;
	vec_foreach (symbol, &table->tree.symbols)
		if (choice_is(&view->subject, symbol->name, symbol->kind))
			view->symbol = symbol;
	list_lines(view, scene_function_profile(scene), scene_job(scene)->lines);
	view->list.count = view->rows.count;
	for (size_t row = 0; view->follows && row < view->rows.count; row++)
		if (view->rows.items[row].file == view->followed.file &&
		    view->rows.items[row].number == view->followed.number)
			view->list.cursor = row;
	list_place(&view->list, pane->top + 1, pane->height - 1);
}

static struct span text_of_row(struct pane *pane, size_t row)
{
	struct lines *view = (struct lines *)pane;
	const struct line *line = &view->rows.items[row];

	view->text.size = 0;
	source_file_add_line(file_of(view, line), line->number, &view->text);
	buffer_text(&view->text);
	return span_trim(buffer_span(&view->text));
}

static void draw_shares(const struct lines *view, struct pen *pen, const struct line *line)
{
	uint64_t whole = comparison_whole(&scene_job(view->pane.session->scene)->comparison, AFTER);

	draw_share(pen, line->self, whole);
	draw_share(pen, line->total, whole);
}

static void draw_row(struct lines *view, size_t row, bool names_file)
{
	const struct line *line = &view->rows.items[row];
	struct span file = span_basename(interner_get(&view->file_names, line->file));
	struct span text = text_of_row(&view->pane, row);
	struct pen pen = list_pen(&view->list, row);
	AUTO(free)
	char *place = !line->number ? xstrdup(" no line")
		      : names_file  ? xasprintf(" %.*s:%u  ", SPAN_ARG(file), line->number)
				    : xasprintf("%6u  ", line->number);

	draw_shares(view, &pen, line);
	draw_tinted(&pen, text.size ? ROLE_FAINT : ROLE_PLAIN, span_of(place));
	if (session_finds(view->pane.session, text))
		pen.style = style_of(ROLE_MATCH);
	pen_text(&pen, text);
}

static void draw_text(struct lines *view, const struct line *cursor, int top, int height)
{
	const struct source_file *file = file_of(view, cursor);
	uint32_t rows = (uint32_t)height, count = (uint32_t)file->lines.count;
	uint32_t first = MIN(cursor->number - MIN(cursor->number - 1, rows / 2),
			     count + 1 - MIN(count, rows));

	for (uint32_t number = first; number < first + rows; number++) {
		struct pen pen = pen_at_row(top + (int)(number - first),
					    number == cursor->number ? ROLE_STRONG : ROLE_PLAIN);
		struct pen shares = pen_take(&pen, 2 * FIGURE_COLUMNS);
		AUTO(free)
		char *label = xasprintf("%6u%s ", number, number == cursor->number ? "→" : " ");

		view->text.size = 0;
		if (!source_file_add_line(file, number, &view->text))
			break;
		vec_foreach (line, &view->rows)
			if (line->file == cursor->file && line->number == number)
				draw_shares(view, &shares, line);
		pen_text_as(&pen, number == cursor->number ? ROLE_KEY : ROLE_FAINT, span_of(label));
		pen_text(&pen, buffer_span(&view->text));
	}
}

static void draw_source(struct lines *view, const struct line *cursor, int top, int height)
{
	const struct source_file *file = file_of(view, cursor);
	struct span name =
		file->path ? span_of(file->path) : interner_get(&view->file_names, cursor->file);
	struct pen rule = pen_at_row(top, ROLE_FAINT);
	struct pane below = {.top = top + 1, .height = height - 1};

	pen_text(&rule, SPAN("── "));
	while (text_columns(name) >= pen_room(&rule) && span_contains(name, SPAN("/")))
		span_cut(&name, '/');
	pen_text_as(&rule, ROLE_PLAIN, name);
	pen_text(&rule, SPAN(" "));
	pen_fill(&rule, "─");
	if (!cursor->number)
		pane_draw_note(&below, "These samples have no line.", NULL);
	else if (!file->path)
		pane_draw_note(&below, "This file is not at hand.",
			       "--source-dir DIR says where to look for it.");
	else if (cursor->number > file->lines.count)
		pane_draw_note(&below, "The file has no such line.", "It may have changed since.");
	else
		draw_text(view, cursor, below.top, below.height);
}

static void draw_heading(const struct lines *view, bool is_diff)
{
	struct pen pen = pen_at_row(view->pane.top, ROLE_HEADING);

	pen_printf(&pen, "%s  lines%s of ",
		   view->is_by_self ? "  ↓ self    total " : "    self  ↓ total ",
		   is_diff ? ", after," : "");
	pen_name(&pen, view->symbol->name);
	pen_fill(&pen, " ");
}

static void draw(struct pane *pane, struct pen *status)
{
	struct lines *view = (struct lines *)pane;
	struct render_job job = *scene_job(pane->session->scene);

	if (!view->symbol) {
		pane_draw_absence(pane, &view->subject);
		return;
	}
	draw_heading(view, job.before);
	if (!view->rows.count) {
		pane_draw_note(pane, "The profile has no lines for this function.",
			       "Native code needs debug information, and folded stacks keep none.");
		return;
	}

	bool shows_text = pane->height >= FEWEST_ROWS_FOR_TEXT;
	int most = file_of(view, view->rows.items)->path ? pane->height / 3
							 : pane->height - 1 - NOTE_ROWS;
	int height = shows_text ? (int)MIN(view->rows.count, (size_t)most) : pane->height - 1;
	list_place(&view->list, pane->top + 1, height);
	for (size_t row = view->list.first; row < list_end(&view->list); row++)
		draw_row(view, row,
			 interner_count(&view->file_names) > 1 ||
				 !file_of(view, view->rows.items)->path);

	const struct line *cursor = &view->rows.items[view->list.cursor];
	if (shows_text)
		draw_source(view, cursor, pane->top + 1 + height, pane->height - 1 - height);
	list_draw_position(&view->list, status);
	job.before = NULL;
	draw_status(status, &job, (uint64_t[SIDE_COUNT]){cursor->total}, NULL, 1, view->symbol);
}

static enum action act(struct pane *pane, enum action action, struct input input)
{
	struct lines *view = (struct lines *)pane;

	if (action == SORT ||
	    (action == POINT && input.y == pane->top && input.x < 2 * FIGURE_COLUMNS)) {
		view->is_by_self = action == SORT ? !view->is_by_self : input.x < FIGURE_COLUMNS;
		view->list.cursor = view->follows = false;
		load(pane, false);
		return NO_ACTION;
	}
	action = list_act(&view->list, pane, text_of_row, action, input);
	if (!action && view->rows.count) {
		view->follows = true;
		view->followed = view->rows.items[view->list.cursor];
	}
	return action;
}

static void choose(struct pane *pane)
{
	const struct choice *subject = &((struct lines *)pane)->subject;

	if (subject->is_made)
		choice_set(&pane->session->chosen, buffer_span(&subject->name), subject->kind);
}

static void deinit(struct pane *pane)
{
	struct lines *view = (struct lines *)pane;

	buffer_deinit(&view->subject.name);
	vec_deinit(&view->rows);
	forget_files(view);
	buffer_deinit(&view->text);
}

const struct pane_type line_pane = {
	.title = "Lines",
	.size = sizeof(struct lines),
	.hints = (const struct hint[]){{"Esc", "back", GO_BACK}, {"s", "sort", SORT}, {0}},
	.load = load,
	.draw = draw,
	.act = act,
	.choose = choose,
	.deinit = deinit,
};
