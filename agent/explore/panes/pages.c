/* Pages of text: the keys, and all that the bars have no room for. */
#include <sys/param.h>

#include "agent/explore/panes/list.h"
#include "agent/explore/terminal/messages.h"
#include "agent/explore/terminal/terminal.h"
#include "base/utf8.h"

enum { KEY_COLUMNS = 10, HELP_COLUMNS = 40, MARGIN = 2 };

struct page {
	struct pane pane;
	int first, count; /* rows */
};

/* For the page's next row. Out of sight, it has no room. */
static struct pen next_pen(struct page *page, enum role role)
{
	int offset = page->count++ - page->first;
	struct pen pen = pen_at_row(page->pane.top + offset, role);

	if (offset < 0 || offset >= page->pane.height)
		pen.end = 0;
	return pen;
}

static void draw_footer(const struct page *page, struct pen *status)
{
	pen_printf(status, " %s%s", page->pane.type->title,
		   page->first + page->pane.height < page->count ? " · ↓ for more" : "");
}

static void draw_keys(struct page *page, const struct key_row *from, const struct key_row *to,
		      int x, int columns)
{
	for (const struct key_row *row = from; row != to && row->help; row++) {
		struct pen whole = next_pen(page, row->keys ? ROLE_PLAIN : ROLE_STRONG);

		pen_take(&whole, x + 1);

		struct pen pen = pen_take(&whole, columns - 1);
		struct pen keys = pen_take(&pen, row->keys ? KEY_COLUMNS + 1 : 0);
		pen_take(&keys, 1);
		pen_text_as(&keys, ROLE_KEY, span_of(row->keys));
		pen_text(&pen, span_of(row->help));
	}
}

static void draw_help(struct pane *pane, struct pen *status)
{
	struct page *page = (struct page *)pane;
	const struct key_row *middle = key_rows;
	bool has_two_columns = terminal_columns() >= 2 * HELP_COLUMNS;

	while (middle->help)
		middle++;
	for (middle = key_rows + (middle - key_rows) / 2 - 1; middle->keys;)
		middle++;
	page->count = 0;
	draw_keys(page, key_rows, middle, 0, HELP_COLUMNS);

	int left_count = page->count;
	page->count = has_two_columns ? 0 : left_count;
	draw_keys(page, middle, NULL, has_two_columns ? HELP_COLUMNS : 0, HELP_COLUMNS + 1);
	page->count = MAX(page->count, left_count);
	draw_footer(page, status);
}

static void draw_wrapped(struct page *page, struct span text)
{
	SCOPED(buffer_deinit) struct buffer printable = {0};
	int room = MAX(terminal_columns() - 2 * MARGIN, 2);

	utf8_add_printable(&printable, text);
	for (struct span rest = buffer_span(&printable); rest.size;) {
		struct pen pen = next_pen(page, ROLE_PLAIN);
		struct span after = rest;

		for (int used = 0; after.size && used < room;)
			used += (uint8_t)after.data[0] < 0x80 ? 1 : 2, utf8_next(&after);

		size_t size = rest.size - after.size;
		const char *space = after.size ? memrchr(rest.data, ' ', size) : NULL;
		size = space ? (size_t)(space + 1 - rest.data) : size;
		pen_take(&pen, MARGIN);
		pen_text(&pen, span_slice(rest, 0, size));
		rest = span_skip(rest, size);
	}
}

/* `text` is of lines. */
static void draw_section(struct page *page, const char *heading, struct span text)
{
	if (!text.size)
		return;

	struct pen pen = next_pen(page, ROLE_STRONG);
	pen_printf(&pen, " %s", heading);
	while (text.size) {
		struct span line = span_cut(&text, '\n');

		span_drop_prefix(&line, SPAN("flameagent: "));
		draw_wrapped(page, line);
	}
	page->count++;
}

static void draw_totals(struct page *page, const char *heading, const struct profile *profile)
{
	SCOPED(buffer_deinit) struct buffer text = {0};

	if (profile)
		profile_describe(profile, &text);
	draw_section(page, heading, buffer_span(&text));
}

static void draw_details(struct pane *pane, struct pen *status)
{
	struct page *page = (struct page *)pane;
	struct session *session = pane->session;
	const struct view_subject *subject = &session->scene->subject;
	const struct function_table *table = scene_functions(session->scene);
	SCOPED(buffer_deinit) struct buffer text = {0};

	page->count = 0;
	vec_foreach (symbol, &table->tree.symbols) {
		if (text.size || !choice_is(&session->chosen, symbol->name, symbol->kind))
			continue;
		utf8_add_printable(&text, symbol->name);
		if (symbol->module.size)
			buffer_printf(&text, "\nin %.*s", SPAN_ARG(symbol->module));
		if (symbol->file.size)
			buffer_printf(&text, "\nfrom %.*s", SPAN_ARG(symbol->file));
	}
	draw_section(page, "Function", buffer_span(&text));
	text.size = 0;
	selection_describe(selection_now(&session->selection), &text);
	draw_section(page, "Filters", buffer_span(&text));
	draw_section(page, "Shown", span_of(session->scene->caption));
	draw_totals(page, "Before, unfiltered", subject->before);
	draw_totals(page, subject->before ? "After, unfiltered" : "Unfiltered", subject->profile);
	draw_section(page, "Messages", messages_text());
	page->count--;
	draw_footer(page, status);
}

static void load(struct pane *pane, bool is_entered)
{
	if (is_entered && pane->type == &detail_pane && pane->session->source->live)
		live_advise(pane->session->source->live);
}

static enum action act(struct pane *pane, enum action action, struct input input)
{
	struct page *page = (struct page *)pane;

	switch (action) {
	case MOVE_UP:
	case SCROLL_UP:
		page->first--;
		break;
	case MOVE_DOWN:
	case SCROLL_DOWN:
		page->first++;
		break;
	case MOVE_PAGE_UP:
	case MOVE_PAGE_DOWN:
		page->first += action == MOVE_PAGE_UP ? -pane->height : pane->height;
		break;
	case MOVE_TO_START:
	case MOVE_TO_END:
		page->first = action == MOVE_TO_START ? 0 : page->count;
		break;
	case GO_IN:
	case POINT:
		return GO_BACK;
	default:
		return action;
	}
	page->first = MAX(MIN(page->first, page->count - pane->height), 0);
	return NO_ACTION;
}

static const struct hint hints[] = {{"Esc", "back", GO_BACK}, {0}};

const struct pane_type help_pane = {"Keys", sizeof(struct page), hints, load, draw_help, act};
const struct pane_type detail_pane = {"Details", sizeof(struct page), hints,
				      load,	 draw_details,	      act};
