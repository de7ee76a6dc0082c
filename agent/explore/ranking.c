#include "agent/explore/ranking.h"

#include "base/hash.h"

enum { SORTED_AT_ONCE = 64, PIVOT_CANDIDATES = 15 };

static bool has_row(const struct render_job *job, const struct function *function)
{
	return function->kind != FRAME_GROUP && top_lists(job, function);
}

void ranking_init(struct ranking *ranking, const struct function_table *table,
		  const struct render_job *job)
{
	*ranking = (struct ranking){table, job};
	vec_reserve(&ranking->rows, table->functions.count);
	vec_foreach (function, &table->functions)
		if (has_row(job, function))
			vec_push(&ranking->rows, function);
	ranking->is_placed = xcalloc(ranking->rows.count, sizeof(bool));
}

void ranking_deinit(struct ranking *ranking)
{
	vec_deinit(&ranking->rows);
	free(TAKE(ranking->is_placed));
}

static void swap(const struct function **a, const struct function **b)
{
	const struct function *first = *a;

	*a = *b;
	*b = first;
}

/* A step of quickselect. Its pivot is likely to end up near `wanted`, and it gives that row. */
static size_t place_one(struct ranking *ranking, size_t first, size_t end, size_t wanted)
{
	const struct function **rows = ranking->rows.items;
	size_t count = end - first, place = first;

	for (size_t i = 0; i < PIVOT_CANDIDATES; i++)
		swap(&rows[first + i], &rows[first + i + hash_u64(count + i) % (count - i)]);
	top_sort(ranking->job, rows + first, PIVOT_CANDIDATES);
	swap(&rows[first + (wanted - first) * PIVOT_CANDIDATES / count], &rows[end - 1]);
	for (size_t row = first; row < end - 1; row++)
		if (top_compare(ranking->job, rows[row], rows[end - 1]) < 0)
			swap(&rows[row], &rows[place++]);
	swap(&rows[place], &rows[end - 1]);
	ranking->is_placed[place] = true;
	return place;
}

const struct function *ranking_at(struct ranking *ranking, size_t row)
{
	bool *is_placed = ranking->is_placed;
	const bool *above = memrchr(is_placed, true, row + 1);
	const bool *below = memchr(is_placed + row, true, ranking->rows.count - row);
	size_t first = above ? (size_t)(above - is_placed) + 1 : 0;
	size_t end = below ? (size_t)(below - is_placed) : ranking->rows.count;

	while (!is_placed[row]) {
		if (end - first <= SORTED_AT_ONCE) {
			top_sort(ranking->job, ranking->rows.items + first, end - first);
			memset(is_placed + first, true, end - first);
			break;
		}

		size_t place = place_one(ranking, first, end, row);
		if (place < row)
			first = place + 1;
		else
			end = place;
	}
	return ranking->rows.items[row];
}

bool ranking_find(const struct ranking *ranking, const struct function *function, size_t *ret_row)
{
	size_t row = 0;

	if (!function || !has_row(ranking->job, function))
		return false;
	vec_foreach (other, &ranking->rows)
		row += top_compare(ranking->job, *other, function) < 0;
	*ret_row = row;
	return true;
}

bool ranking_search(struct ranking *ranking, size_t start, bool goes_back, function_test *passes,
		    const void *context, size_t *ret_row)
{
	const struct function *nearest = NULL;
	int direction = goes_back ? -1 : 1;

	/* Once it is placed, the rows on either side of it are the right ones, in some order. */
	ranking_at(ranking, start);

	size_t count = ranking->rows.count;
	for (size_t i = 0, row = start; i < count; i++) {
		const struct function *function = ranking->rows.items[row];

		if ((!nearest || direction * top_compare(ranking->job, function, nearest) < 0) &&
		    passes(function, context))
			nearest = function;
		if (nearest && (ranking->is_placed[row] || row == (goes_back ? 0 : count - 1)))
			break;
		row = (goes_back ? row + count - 1 : row + 1) % count;
	}
	return ranking_find(ranking, nearest, ret_row);
}
