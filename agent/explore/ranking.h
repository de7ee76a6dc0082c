/* Functions in the order of `top`, sorted only as far as their rows are looked at. */
#pragma once

#include "render/top.h"

struct ranking {
	const struct function_table *table;
	const struct render_job *job;
	VEC(const struct function *) rows; /* only their count is for callers */
	bool *is_placed; /* by row: all that rank higher are before it, and no other */
};

/* It leaves out the roots that labels give. The table and the job must outlive it. */
void ranking_init(struct ranking *ranking, const struct function_table *table,
		  const struct render_job *job);
void ranking_deinit(struct ranking *ranking);

const struct function *ranking_at(struct ranking *ranking, size_t row);

/* False if the function has no row. */
bool ranking_find(const struct ranking *ranking, const struct function *function, size_t *ret_row);

typedef bool function_test(const struct function *function, const void *context);

/* The first row that passes, from `start` on or back, and round the end. False if none does. */
bool ranking_search(struct ranking *ranking, size_t start, bool goes_back, function_test *passes,
		    const void *context, size_t *ret_row);
