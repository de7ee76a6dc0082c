#include "render/top.h"

#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/quantity.h"
#include "base/utf8.h"
#include "profile/frame_name.h"
#include "render/caption.h"

enum { DEFAULT_ROWS = 20 };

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

static int compare_rows(const void *left, const void *right, void *job)
{
	const struct function *a = *(const struct function *const *)left;
	const struct function *b = *(const struct function *const *)right;
	int order = compare_values(job, sorted_values(job, a), sorted_values(job, b));

	if (!order)
		order = compare_values(job, other_values(job, a), other_values(job, b));
	if (!order)
		order = span_compare(a->name, b->name);
	return order ? order : COMPARE(a->kind, b->kind);
}

void top_list_init(struct top_list *list, const struct render_job *job)
{
	const struct optional_number *asked = &job->drawing.top_rows;
	size_t limit = asked->given ? (size_t)asked->value : DEFAULT_ROWS;

	*list = (struct top_list){.comparison = job->comparison, .hint = job->hint};
	function_table_init(&list->table, job->profile, job->before, job->lines);
	vec_reserve(&list->rows, list->table.functions.count);
	vec_foreach (function, &list->table.functions)
		if (!job->before || comparison_change(&job->comparison, function->self) != 0 ||
		    comparison_change(&job->comparison, function->total) != 0)
			vec_push(&list->rows, function);
	qsort_r(list->rows.items, list->rows.count, sizeof(*list->rows.items), compare_rows,
		(void *)job);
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

/* One word, so that the columns can still be split at spaces. */
static struct formatted format_value(const struct render_job *job, uint64_t value)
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
		      count_width, format_value(job, values[AFTER]).text);
}

static void add_change(struct buffer *out, const struct comparison *comparison,
		       const uint64_t *values, double dispersion)
{
	double points = comparison_points(comparison, values);
	bool is_noise = points != 0 && !comparison_is_beyond_noise(comparison, values, dispersion);

	buffer_printf(out, "%+7.2f%c  ", points, is_noise ? '~' : ' ');
}

static void add_row(struct buffer *out, const struct render_job *job,
		    const struct function *function, int count_width)
{
	if (job->before) {
		const uint64_t *values = sorted_values(job, function);
		struct dispersion dispersion = spread_of_function(&job->spread, function->name);

		add_change(out, &job->comparison, function->self, dispersion.self);
		add_change(out, &job->comparison, function->total, dispersion.total);
		buffer_printf(
			out, "%6.2f%% %*s  ",
			percent_of(values[BEFORE], comparison_whole(&job->comparison, BEFORE)),
			count_width, format_value(job, values[BEFORE]).text);
		add_shares(out, job, values, count_width);
	} else {
		add_shares(out, job, function->self, count_width);
		add_shares(out, job, function->total, count_width);
	}
	utf8_add_printable(out, function->name);
	if (job->annotate)
		buffer_add(out, frame_annotation(function->kind));
	buffer_add_char(out, '\n');
}

static void add_heading(struct buffer *out, const struct render_job *job, int count_width)
{
	const char *unit = top_unit_names[job->drawing.top_unit];
	SCOPED(buffer_deinit) struct buffer caption = {0};

	caption_add(job, &caption);
	utf8_add_printable(out, buffer_span(&caption));
	if (job->before)
		buffer_printf(out,
			      "\nChanges are in percentage points, and ~ is within noise. "
			      "Before and after are %s.\n\n%7s   %7s   %7s %*s  %7s %*s  %s\n",
			      job->drawing.top_order == TOP_BY_TOTAL ? "total" : "self", "self",
			      "total", "before%", count_width, "before", "after%", count_width,
			      "after", unit);
	else
		buffer_printf(out, "\n\n%7s %*s  %7s %*s  %s\n", "self%", count_width, "self",
			      "total%", count_width, "total", unit);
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

	top_list_init(&list, job);
	add_heading(&text, job, count_width);
	vec_foreach (row, &list.rows)
		add_row(&text, job, *row, count_width);
	if (list.rows.count < list.candidate_count)
		buffer_printf(&text, "(%s more; -n 0 lists all)\n",
			      format_count(list.candidate_count - list.rows.count).text);
	else if (!list.rows.count)
		buffer_add(&text,
			   job->before ? SPAN("(nothing changed)\n") : SPAN("(no samples)\n"));
	fwrite(text.data, 1, text.size, out);
	return NULL;
}
