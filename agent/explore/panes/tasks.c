/* The lists from which one process or one thread is picked. They stand still while they are up. */
#include "agent/explore/panes/figures.h"
#include "agent/explore/panes/list.h"
#include "profile/reshape.h"

enum { ID_COLUMNS = 9 };

/* With no id, it is all of that name; with no name either, all there are. */
struct task {
	struct span name, id;
	uint64_t value;
	uint32_t of_name; /* the index of the task for all of its name */
	uint32_t id_count;
};

struct tasks {
	struct pane pane;
	struct list list;
	const char *name_key, *id_key;
	struct interner texts, keys;
	VEC(struct task) all; /* by key */
	u32_vec rows;
};

static uint32_t add_task(struct tasks *view, struct span name, struct span id, uint64_t value)
{
	uint32_t key[] = {interner_add(&view->texts, name), interner_add(&view->texts, id)};
	uint32_t index = interner_add(&view->keys, SPAN_OF_OBJECT(key));

	if (index == view->all.count)
		vec_push(&view->all,
			 (struct task){interner_get(&view->texts, key[0]),
				       interner_get(&view->texts, key[1]), .of_name = index});
	view->all.items[index].value += value;
	return index;
}

static void add_tasks(struct tasks *view, const struct profile *profile)
{
	uint32_t count = interner_count(&profile->label_sets);
	AUTO(free) uint64_t *values = xcalloc(count, sizeof(*values));

	vec_foreach (sample, &profile->samples)
		values[sample->labels] += sample->value;
	add_task(view, SPAN(""), SPAN(""), profile->total);
	for (labels_id labels = 0; labels < count; labels++) {
		struct span name = profile_label_value(profile, labels, span_of(view->name_key));
		struct span id = profile_label_value(profile, labels, span_of(view->id_key));

		if (!values[labels] || !(name.size || id.size))
			continue;

		uint32_t of_name = name.size ? add_task(view, name, SPAN(""), values[labels]) : 0;
		size_t known = view->all.count;
		uint32_t index = id.size ? add_task(view, name, id, values[labels]) : 0;
		if (index == known) {
			view->all.items[index].of_name = of_name ?: index;
			view->all.items[of_name].id_count++;
		}
	}
}

/* The heaviest name first, and each before its ids. */
static int compare_rows(const void *left, const void *right, void *tasks)
{
	const struct task *all = tasks, *a = &all[*(const uint32_t *)left],
			  *b = &all[*(const uint32_t *)right];

	if (a->of_name != b->of_name)
		return COMPARE(all[b->of_name].value, all[a->of_name].value)
			       ?: COMPARE(a->of_name, b->of_name);
	return COMPARE(b->value, a->value) ?: span_compare(a->id, b->id);
}

static void drop_own_conditions(const struct tasks *view, struct view_settings *step)
{
	selection_drop_label(step, LABEL_THREAD);
	selection_drop_label(step, LABEL_TID);
	selection_drop_label(step, view->name_key);
	selection_drop_label(step, view->id_key);
}

static void load(struct pane *pane, bool is_entered)
{
	struct tasks *view = (struct tasks *)pane;
	struct session *session = pane->session;
	SCOPED(shaped_deinit) struct shaped shaped = {session->scene->subject.profile};

	if (!is_entered)
		return;
	view->name_key = pane->type == &process_pane ? LABEL_PROCESS : LABEL_THREAD;
	view->id_key = pane->type == &process_pane ? LABEL_PID : LABEL_TID;

	struct view_settings *step = selection_change(&session->selection);
	drop_own_conditions(view, step);
	if (step->where.count)
		shaped_replace(&shaped, profile_where(shaped.profile, &step->where));
	selection_undo(&session->selection);

	add_tasks(view, shaped.profile);
	for (uint32_t index = 0; index < view->all.count; index++)
		if (!index || view->all.items[index].id_count != 1)
			vec_push(&view->rows, index);
	qsort_r(view->rows.items, view->rows.count, sizeof(uint32_t), compare_rows,
		view->all.items);
	view->list.count = view->rows.count;
}

static const struct task *task_at(const struct tasks *view, size_t row)
{
	return &view->all.items[view->rows.items[row]];
}

static void draw(struct pane *pane, struct pen *status)
{
	struct tasks *view = (struct tasks *)pane;
	struct pen heading = pen_at_row(pane->top, ROLE_HEADING);

	if (view->rows.count == 1) {
		AUTO(free)
		char *note = xasprintf("No sample says which %s it is of.", view->name_key);

		pane_draw_note(pane, note, "If it is a frame at the root, focus on that with f.");
		return;
	}
	pen_printf(&heading, "%8s %*s  %s", "share", ID_COLUMNS, view->id_key, view->name_key);
	pen_fill(&heading, " ");
	list_place(&view->list, pane->top + 1, pane->height - 1);
	for (size_t row = view->list.first; row < list_end(&view->list); row++) {
		const struct task *task = task_at(view, row);
		struct pen pen = list_pen(&view->list, row);

		draw_share(&pen, task->value, view->all.items[0].value);
		pen_printf(&pen, "%*s  %s", ID_COLUMNS, task->id.data,
			   task->id.size && view->all.items[task->of_name].id_count > 1 ? "  "
											: "");
		draw_tinted(&pen,
			    session_finds(pane->session, task->name) ? ROLE_MATCH : ROLE_PLAIN,
			    row ? task->name : SPAN("all"));
		if (row && task->id_count)
			pen_printf(&pen, " (all %u)", task->id_count);
	}
	list_draw_position(&view->list, status);
	pen_printf(status, " Narrow to one %s", view->name_key);
}

static struct span name_of_row(struct pane *pane, size_t row)
{
	return task_at((struct tasks *)pane, row)->name;
}

static enum action act(struct pane *pane, enum action action, struct input input)
{
	struct tasks *view = (struct tasks *)pane;
	struct selection *selection = &pane->session->selection;

	action = list_act(&view->list, pane, name_of_row, action, input);
	if (action != GO_IN)
		return action;

	/* A process that has run another program has its id under two names. */
	const struct task *task = task_at(view, view->list.cursor);
	const struct span conditions[][2] = {{span_of(view->name_key), task->name},
					     {span_of(view->id_key), task->id}};
	struct view_settings *step = selection_change(selection);
	drop_own_conditions(view, step);
	for (size_t i = 0; i < ARRAY_SIZE(conditions); i++) {
		AUTO(free)
		char *condition = xasprintf("%s=%s", conditions[i][0].data, conditions[i][1].data);

		if (conditions[i][1].size)
			vec_push(&step->where, selection_keep(selection, condition));
	}
	session_apply(pane->session);
	return GO_BACK;
}

static void deinit(struct pane *pane)
{
	struct tasks *view = (struct tasks *)pane;

	interner_deinit(&view->texts);
	interner_deinit(&view->keys);
	vec_deinit(&view->all);
	vec_deinit(&view->rows);
}

static const struct hint hints[] = {
	{"Enter", "pick", GO_IN}, {"/", "search", SEARCH}, {"Esc", "back", GO_BACK}, {0}};

const struct pane_type process_pane = {"Processes", sizeof(struct tasks), hints, load, draw,
				       act,	    .deinit = deinit};
const struct pane_type thread_pane = {"Threads", sizeof(struct tasks), hints, load, draw,
				      act,	 .deinit = deinit};
