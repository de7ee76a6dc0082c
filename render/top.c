#include "render/top.h"

#include <inttypes.h>
#include <math.h>
#include <sys/ioctl.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/utf8.h"
#include "profile/frame_name.h"
#include "render/caption.h"
#include "render/label.h"

enum { DEFAULT_ROWS = 20, FEWEST_NAME_COLUMNS = 12 };

static const uint64_t *sorted_values(const struct render_job *job, const struct function *function)
{
	return job->drawing.top_order == TOP_BY_TOTAL ? function->total : function->self;
}

static const uint64_t *other_values(const struct render_job *job, const struct function *function)
{
	return job->drawing.top_order == TOP_BY_TOTAL ? function->self : function->total;
}

static int compare_values(const struct render_job *job, const uint64_t *a, const uint64_t *b)
{
	if (!job->before)
		return COMPARE(b[AFTER], a[AFTER]);
	return COMPARE(fabs(comparison_change(&job->comparison, b)),
		       fabs(comparison_change(&job->comparison, a)));
}

int top_compare(const struct render_job *job, const struct function *a, const struct function *b)
{
	int order = compare_values(job, sorted_values(job, a), sorted_values(job, b));

	if (!order)
		order = compare_values(job, other_values(job, a), other_values(job, b));
	if (!order)
		order = span_compare(a->name, b->name);
	return order ? order : COMPARE(a->kind, b->kind);
}

static int compare_rows(const void *left, const void *right, void *job)
{
	return top_compare(job, *(const struct function *const *)left,
			   *(const struct function *const *)right);
}

void top_sort(const struct render_job *job, const struct function **rows, size_t count)
{
	qsort_r(rows, count, sizeof(*rows), compare_rows, (void *)job);
}

bool top_lists(const struct render_job *job, const struct function *function)
{
	return !job->before || comparison_change(&job->comparison, function->self) != 0 ||
	       comparison_change(&job->comparison, function->total) != 0;
}

void top_list_init(struct top_list *list, const struct render_job *job)
{
	const struct optional_number *asked = &job->drawing.top_rows;
	size_t limit = asked->given ? (size_t)asked->value : DEFAULT_ROWS;

	*list = (struct top_list){.comparison = job->comparison, .hint = job->hint};
	function_table_init(&list->table, job->profile, job->before, job->lines);
	vec_reserve(&list->rows, list->table.functions.count);
	vec_foreach (function, &list->table.functions)
		if (top_lists(job, function))
			vec_push(&list->rows, function);
	top_sort(job, list->rows.items, list->rows.count);
	list->candidate_count = list->rows.count;
	if (limit)
		list->rows.count = MIN(list->rows.count, limit);
}

void top_list_deinit(struct top_list *list)
{
	function_table_deinit(&list->table);
	spread_deinit(&list->spread);
	vec_deinit(&list->rows);
}

struct formatted top_format_value(const struct render_job *job, uint64_t value)
{
	static const struct {
		const char *name;
		uint64_t ns;
	} units[] = {{"h", 3600 * NS_PER_SECOND}, {"min", 60 * NS_PER_SECOND}, {"s", NS_PER_SECOND},
		     {"ms", NS_PER_MS},		  {"us", NS_PER_US},	       {"ns", 1}};
	struct formatted formatted;
	size_t unit = 0;
	uint64_t ns;

	snprintf(formatted.text, sizeof(formatted.text), "%" PRIu64, value);
	if (!value || !caption_as_duration(job, value, &ns))
		return formatted;
	while (ns < units[unit].ns)
		unit++;

	double number = (double)ns / (double)units[unit].ns;
	snprintf(formatted.text, sizeof(formatted.text), "%.*f%s", (number < 10) + (number < 100),
		 number, units[unit].name);
	return formatted;
}

static void add_shares(struct buffer *out, const struct render_job *job, const uint64_t *values,
		       int count_width)
{
	buffer_printf(out, "%6.2f%% %*s  ",
		      percent_of(values[AFTER], comparison_whole(&job->comparison, AFTER)),
		      count_width, top_format_value(job, values[AFTER]).text);
}

static void add_change(struct buffer *out, const struct comparison *comparison,
		       const uint64_t *values, double dispersion)
{
	double points = comparison_points(comparison, values);
	bool is_noise = points != 0 && !comparison_is_beyond_noise(comparison, values, dispersion);

	buffer_printf(out, "%+7.2f%c  ", points, is_noise ? '~' : ' ');
}

/* `columns` is a terminal's width, here and below; 0 for no limit. */
static void add_name(struct buffer *out, struct span name, size_t used, size_t columns)
{
	SCOPED(buffer_deinit) struct buffer printable = {0};

	utf8_add_printable(columns ? &printable : out, name);
	if (columns)
		label_add_name(out, TERMINAL_FONT, buffer_span(&printable),
			       (double)(MAX(columns, used + FEWEST_NAME_COLUMNS) - used));
}

/* Breaks lines at spaces. */
static void add_paragraph(struct buffer *out, struct span text, size_t columns)
{
	SCOPED(buffer_deinit) struct buffer printable = {0};
	double used = 0;

	utf8_add_printable(columns ? &printable : out, text);
	for (struct span rest = buffer_span(&printable); rest.size;) {
		struct span word = span_cut(&rest, ' ');
		double width = label_width(TERMINAL_FONT, word);
		bool fits = used + width <= (double)columns;

		if (used > 0)
			buffer_add_char(out, fits ? ' ' : '\n');
		used = (fits ? used : 0) + width + 1;
		buffer_add(out, word);
	}
	buffer_add_char(out, '\n');
}

static void add_row(struct buffer *out, const struct render_job *job,
		    const struct function *function, int count_width, size_t columns)
{
	struct span annotation = job->annotate ? frame_annotation(function->kind) : SPAN("");
	size_t start = out->size;

	if (job->before) {
		const uint64_t *values = sorted_values(job, function);
		struct dispersion dispersion = spread_of_function(&job->spread, function->name);

		add_change(out, &job->comparison, function->self, dispersion.self);
		add_change(out, &job->comparison, function->total, dispersion.total);
		buffer_printf(
			out, "%6.2f%% %*s  ",
			percent_of(values[BEFORE], comparison_whole(&job->comparison, BEFORE)),
			count_width, top_format_value(job, values[BEFORE]).text);
		add_shares(out, job, values, count_width);
	} else {
		add_shares(out, job, function->self, count_width);
		add_shares(out, job, function->total, count_width);
	}
	add_name(out, function->name, out->size - start + annotation.size, columns);
	buffer_add(out, annotation);
	buffer_add_char(out, '\n');
}

static void add_heading(struct buffer *out, const struct render_job *job, int count_width,
			size_t columns)
{
	const char *unit = top_unit_names[job->drawing.top_unit];
	SCOPED(buffer_deinit) struct buffer caption = {0};

	caption_add(job, &caption);
	add_paragraph(out, buffer_span(&caption), columns);
	if (!job->before) {
		buffer_printf(out, "\n%7s %*s  %7s %*s  %s\n", "self%", count_width, "self",
			      "total%", count_width, "total", unit);
		return;
	}
	caption.size = 0;
	buffer_printf(&caption,
		      "Changes are in percentage points, and ~ is within noise. "
		      "Before and after are %s.",
		      job->drawing.top_order == TOP_BY_TOTAL ? "total" : "self");
	add_paragraph(out, buffer_span(&caption), columns);
	buffer_printf(out, "\n%7s   %7s   %7s %*s  %7s %*s  %s\n", "self", "total", "before%",
		      count_width, "before", "after%", count_width, "after", unit);
}

struct error *top_write(const struct render_job *job, FILE *out)
{
	const uint64_t *totals = job->comparison.totals;
	int digits = snprintf(NULL, 0, "%" PRIu64, MAX(totals[AFTER], totals[BEFORE]));
	int count_width = caption_as_duration(job, 0, &(uint64_t){0})
				  ? (int)strlen("59.99min")
				  : MAX(digits, (int)strlen("before"));
	SCOPED(buffer_deinit) struct buffer text = {0};
	SCOPED(top_list_deinit) struct top_list list;
	struct winsize window = {0};

	if (isatty(fileno(out)))
		ioctl(fileno(out), TIOCGWINSZ, &window);
	top_list_init(&list, job);
	add_heading(&text, job, count_width, window.ws_col);
	vec_foreach (row, &list.rows)
		add_row(&text, job, *row, count_width, window.ws_col);
	if (list.rows.count < list.candidate_count)
		buffer_printf(&text, "(%s more; -n 0 lists all)\n",
			      format_count(list.candidate_count - list.rows.count).text);
	else if (!list.rows.count)
		buffer_add(&text,
			   job->before ? SPAN("(nothing changed)\n") : SPAN("(no samples)\n"));
	fwrite(text.data, 1, text.size, out);
	return NULL;
}
