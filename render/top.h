/* The hottest functions, or in a diff those that changed most. */
#pragma once

#include "profile/functions.h"
#include "render/job.h"

struct top_list {
	struct function_table table;
	VEC(const struct function *) rows; /* in order, and as many as were asked for */
	size_t candidate_count;		   /* the rows that there could be */
	struct spread spread;		   /* only from view_top() */
	enum compare_by hint;
	struct comparison comparison; /* the totals; for a diff, what profile/diff.h takes */
};

/* The list does not depend on the job afterwards. */
void top_list_init(struct top_list *list, const struct render_job *job);
void top_list_deinit(struct top_list *list);

render_writer top_write;
