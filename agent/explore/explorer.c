#include "agent/explore/explorer.h"

#include <errno.h>
#include <poll.h>
#include <sys/param.h>
#include <sys/signalfd.h>
#include <sys/stat.h>

#include "agent/explore/bars.h"
#include "agent/explore/filters.h"
#include "agent/explore/panes/list.h"
#include "agent/explore/prompt.h"
#include "agent/explore/save.h"
#include "agent/explore/terminal/terminal.h"
#include "base/signals.h"

enum { FEWEST_COLUMNS = 20, FEWEST_ROWS = 7, ROWS_ABOVE = 2, ROWS_BELOW = 2 };

/* In the order of their actions. */
enum view { FLAME, FUNCTIONS, CALLS, LINES };

struct explorer {
	struct session session;
	struct pane *views[VIEW_COUNT];
	enum view view;
	u32_vec earlier_views; /* for going back */
	struct pane *page;     /* over the view, or NULL */
	struct prompt prompt;
	char *path_to_replace; /* once the user agrees */
	button_vec buttons;
	bool quits;
};

static struct pane *pane_new(const struct pane_type *type, struct session *session)
{
	struct pane *pane = xcalloc(1, type->size);

	*pane = (struct pane){type, session};
	return pane;
}

static void pane_free(struct pane *pane)
{
	if (pane && pane->type->deinit)
		pane->type->deinit(pane);
	free(pane);
}

static void explorer_deinit(struct explorer *explorer)
{
	for (size_t i = 0; i < VIEW_COUNT; i++)
		pane_free(explorer->views[i]);
	pane_free(explorer->page);
	vec_deinit(&explorer->earlier_views);
	buffer_deinit(&explorer->prompt.text);
	free(explorer->path_to_replace);
	vec_deinit(&explorer->buttons);
	session_deinit(&explorer->session);
}

/* The pane in front, with its rows, and with the scene of now loaded. */
static struct pane *ready_pane(struct explorer *explorer, bool is_entered)
{
	struct pane *pane = explorer->page ?: explorer->views[explorer->view];
	SCOPED(buffer_deinit) struct buffer filters = {0};

	bars_describe_filters(&explorer->session, &filters);
	pane->top = ROWS_ABOVE + (filters.size > 0);
	pane->height = MAX(terminal_rows() - pane->top - ROWS_BELOW, 2);
	if (is_entered || pane->scene_number != explorer->session.scene_number)
		pane->type->load(pane, is_entered);
	pane->scene_number = explorer->session.scene_number;
	return pane;
}

static void draw_pane(const struct session *session, struct pane *pane, bool is_view)
{
	const uint64_t *totals = scene_job(session->scene)->comparison.totals;
	const struct profile *whole = session->scene->subject.profile;
	struct pen status = pen_at_row(terminal_rows() - ROWS_BELOW, ROLE_BAR), background = status;

	pen_fill(&background, " ");
	if (!is_view || totals[AFTER] || totals[BEFORE])
		pane->type->draw(pane, &status);
	else if (whole->total)
		pane_draw_note(pane, "No sample passes the filters.", "u undoes the last one.");
	else if (whole->duration_ns)
		pane_draw_note(pane, "No samples in this time.",
			       "For a program that mostly waits, try --wall.");
	else
		pane_draw_note(pane, "Sampling…", NULL);
}

static void draw(struct explorer *explorer)
{
	const struct session *session = &explorer->session;
	struct pane *pane = ready_pane(explorer, false);
	struct pen bottom = pen_at_row(terminal_rows() - 1, ROLE_PLAIN);
	SCOPED(buffer_deinit) struct buffer filters = {0};

	canvas_clear();
	explorer->buttons.count = 0;
	if (terminal_columns() < FEWEST_COLUMNS || terminal_rows() < FEWEST_ROWS) {
		pen_text(&bottom, SPAN("Too small"));
		return;
	}
	bars_draw_tabs(session, explorer->views, explorer->page ? VIEW_COUNT : explorer->view,
		       &explorer->buttons);
	bars_draw_totals(session, &explorer->buttons);
	bars_describe_filters(session, &filters);
	if (filters.size)
		bars_draw_filters(buffer_span(&filters), &explorer->buttons);
	draw_pane(session, pane, !explorer->page);
	if (explorer->prompt.purpose) {
		prompt_draw(&explorer->prompt, bottom);
		return;
	}
	bars_draw_hints(session, pane, !explorer->page, &explorer->buttons);
	canvas_set_caret(NULL);
}

static void note_choice(struct explorer *explorer)
{
	struct pane *pane = ready_pane(explorer, false);

	if (pane->type->choose)
		pane->type->choose(pane);
}

static void show_view(struct explorer *explorer, enum view view, bool goes_back)
{
	note_choice(explorer);
	pane_free(TAKE(explorer->page));
	if (view != explorer->view && !goes_back)
		vec_push(&explorer->earlier_views, explorer->view);
	explorer->view = view;
	ready_pane(explorer, !goes_back);
}

/* The key that opens a page also closes it. */
static void show_page(struct explorer *explorer, const struct pane_type *type)
{
	bool was_up = explorer->page && explorer->page->type == type;

	note_choice(explorer);
	pane_free(TAKE(explorer->page));
	if (was_up)
		return;
	explorer->page = pane_new(type, &explorer->session);
	ready_pane(explorer, true);
}

/* The flame graph is not left, since there the same key zooms out and may come once too often. */
static void go_back(struct explorer *explorer)
{
	u32_vec *earlier = &explorer->earlier_views;

	if (explorer->page)
		pane_free(TAKE(explorer->page));
	else if (explorer->session.search)
		error_free(session_search(&explorer->session, ""));
	else if (earlier->count && explorer->view != FLAME)
		show_view(explorer, earlier->items[--earlier->count], true);
}

static void ask_for_path(struct explorer *explorer)
{
	AUTO(free)
	char *path =
		save_suggest_path(&explorer->session, explorer->view == FUNCTIONS ? "top" : "svg");

	prompt_open(&explorer->prompt, SAVE, "Save as: ", path);
}

static void act_on_live(struct session *session, enum action action)
{
	if (!session->source->live)
		session_say(session, "this profile is not live");
	else if (action == PAUSE)
		session_toggle_pause(session);
	else
		session_toggle_window(session);
}

/* What the pane has left to do. */
static void act(struct explorer *explorer, enum action action)
{
	switch (action) {
	case NO_ACTION:
		break;
	case SHOW_FLAME ... SHOW_LINES:
		show_view(explorer, (enum view)(action - SHOW_FLAME), false);
		break;
	case SHOW_NEXT:
	case SHOW_PREVIOUS:
		show_view(explorer,
			  (explorer->view + (action == SHOW_NEXT ? 1 : VIEW_COUNT - 1)) %
				  VIEW_COUNT,
			  false);
		break;
	case PICK_PROCESS:
	case PICK_THREAD:
		show_page(explorer, action == PICK_PROCESS ? &process_pane : &thread_pane);
		break;
	case SHOW_HELP:
	case SHOW_DETAILS:
		show_page(explorer, action == SHOW_HELP ? &help_pane : &detail_pane);
		break;
	case GO_BACK:
		go_back(explorer);
		break;
	case FOCUS_PATTERN:
		prompt_open(&explorer->prompt, FOCUS, "Keep stacks through: ", "");
		break;
	case HIDE_PATTERN:
		prompt_open(&explorer->prompt, HIDE, "Hide frames: ", "");
		break;
	case IGNORE_PATTERN:
		prompt_open(&explorer->prompt, IGNORE, "Drop stacks through: ", "");
		break;
	case SAVE:
		ask_for_path(explorer);
		break;
	case PAUSE:
	case SWITCH_WINDOW:
		act_on_live(&explorer->session, action);
		break;
	case REDRAW:
		terminal_follow_size();
		break;
	case QUIT:
		explorer->quits = !explorer->page;
		pane_free(TAKE(explorer->page));
		break;
	default:
		note_choice(explorer);
		if (filters_act(&explorer->session, action, NULL))
			pane_free(TAKE(explorer->page));
	}
}

static void offer_to_pane(struct explorer *explorer, enum action action, struct input input)
{
	struct pane *pane = ready_pane(explorer, false);

	act(explorer, pane->type->act(pane, action, input));
}

static void save_unless_taken(struct explorer *explorer, const char *typed)
{
	AUTO(free) char *path = save_expand_path(typed);
	struct stat status;

	if (stat(path, &status) != 0 || !S_ISREG(status.st_mode)) {
		save_selection(&explorer->session, path);
		return;
	}
	if (session_warn(&explorer->session, save_check(&explorer->session, path)))
		return;
	session_warn(&explorer->session, error_new("Replace %s? y/n", path));
	explorer->path_to_replace = TAKE(path);
}

static void type_in_prompt(struct explorer *explorer, int32_t key)
{
	struct session *session = &explorer->session;
	enum action purpose = explorer->prompt.purpose;
	enum prompt_state state = prompt_type(&explorer->prompt, key);
	const char *text = buffer_text(&explorer->prompt.text);

	if (state != PROMPT_GOES_ON)
		explorer->prompt.purpose = NO_ACTION;
	if (state != PROMPT_ENTERED)
		return;
	if (purpose == SEARCH) {
		/* The view under a page has new matches too. */
		if (explorer->page)
			explorer->views[explorer->view]->scene_number = 0;
		if (!session_warn(session, session_search(session, text)) && session->search)
			offer_to_pane(explorer, SEARCH, (struct input){0});
	} else if (*text && purpose == SAVE) {
		save_unless_taken(explorer, text);
	} else if (*text) {
		filters_act(session, purpose, text);
	}
}

static enum action action_of_click(const struct explorer *explorer, struct input click)
{
	const struct pane *pane = explorer->page ?: explorer->views[explorer->view];

	vec_foreach (button, &explorer->buttons)
		if (click.y == button->place.y && click.x >= button->place.x &&
		    click.x < button->place.end)
			return button->action;
	return click.y >= pane->top && click.y < pane->top + pane->height ? POINT : NO_ACTION;
}

static void take_input(struct explorer *explorer, struct input input)
{
	struct session *session = &explorer->session;
	enum action action = input.key == INPUT_CLICK ? action_of_click(explorer, input)
						      : action_of_key(input.key);
	AUTO(free) char *path = TAKE(explorer->path_to_replace);

	free(TAKE(session->notice));
	if (path && input.key == 'y')
		save_selection(session, path);
	else if (path)
		session_say(session, "not saved");
	else if (explorer->prompt.purpose)
		type_in_prompt(explorer, input.key);
	else if (action == SEARCH ||
		 ((action == FIND_NEXT || action == FIND_PREVIOUS) && !session->search))
		prompt_open(&explorer->prompt, SEARCH, "/", "");
	else if (action)
		offer_to_pane(explorer, action, input);
}

static void take_signal(struct explorer *explorer, int fd)
{
	struct signalfd_siginfo info;

	if (read(fd, &info, sizeof(info)) != sizeof(info))
		return;
	if (info.ssi_signo == SIGWINCH)
		terminal_follow_size();
	else if (info.ssi_signo == SIGCONT)
		terminal_reclaim();
	else if (info.ssi_signo == SIGINT && info.ssi_code == SI_KERNEL && explorer->prompt.purpose)
		explorer->prompt.purpose = NO_ACTION;
	else
		explorer->quits = true;
}

static void run_loop(struct explorer *explorer, int ending_fd, int window_fd)
{
	struct live *live = explorer->session.source->live;
	enum { KEYS, ENDING, WINDOW, SAMPLES };
	struct pollfd fds[] = {
		[KEYS] = {terminal_input_fd(), POLLIN},
		[ENDING] = {ending_fd, POLLIN},
		[WINDOW] = {window_fd, POLLIN},
		[SAMPLES] = {live ? live_fd(live) : -1, POLLIN},
	};

	while (!explorer->quits) {
		struct input input;

		draw(explorer);
		terminal_flush();
		if (poll(fds, ARRAY_SIZE(fds), -1) < 0)
			continue;
		if (fds[KEYS].revents & ~POLLIN)
			return;

		/* Keys come first: they are meant for what is on the screen. */
		while (!explorer->quits && input_read(&input))
			take_input(explorer, input);
		for (size_t i = ENDING; i <= WINDOW; i++)
			if (fds[i].revents)
				take_signal(explorer, fds[i].fd);
		if (fds[SAMPLES].revents)
			session_refresh(&explorer->session);
	}
}

struct error *explorer_run(const struct explore_source *source)
{
	static const struct pane_type *const types[] = {&flame_pane, &function_pane, &call_pane,
							&line_pane};
	SCOPED(explorer_deinit)
	struct explorer explorer = {.view = source->live ? FUNCTIONS : FLAME};

	struct error *err = session_init(&explorer.session, source);
	if (err)
		return err;
	for (size_t i = 0; i < VIEW_COUNT; i++)
		explorer.views[i] = pane_new(types[i], &explorer.session);

	AUTO(close) int ending_fd = signals_catch_ending();
	AUTO(close) int window_fd = signals_catch((int[]){SIGWINCH, SIGCONT, 0});
	if (ending_fd < 0 || window_fd < 0)
		return error_system(errno, "cannot catch signals");
	err = terminal_open();
	if (!err)
		run_loop(&explorer, ending_fd, window_fd);
	terminal_close();
	return err;
}
