/* The hottest functions, or in a diff those that changed most. */
#pragma once

#include "base/quantity.h"
#include "profile/tree/functions.h"
#include "render/job.h"

struct top_list {
	struct function_table table;
	VEC(const struct function *) rows; /* in order, and as many as were asked for */
	size_t candidate_count;		   /* the rows that there could be */
	struct spread spread;		   /* only from view_top() */
	enum compare_by hint;
	struct comparison comparison; /* the totals; for a diff, what profile/diff/diff.h takes */
};

/* The list does not depend on the job afterwards. */
void top_list_init(struct top_list *list, const struct render_job *job);
void top_list_deinit(struct top_list *list);

/* False for a function that a diff leaves unchanged. */
bool top_lists(const struct render_job *job, const struct function *function);

/* Below 0 if `a` comes first in the job's order. */
int top_compare(const struct render_job *job, const struct function *a, const struct function *b);
void top_sort(const struct render_job *job, const struct function **rows, size_t count);

/* A count, or a time with its unit. It is one word, so that columns can be split at spaces. */
struct formatted top_format_value(const struct render_job *job, uint64_t value);

/* On a terminal, names are shortened to its width. */
render_writer top_write;
