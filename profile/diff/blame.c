/*
 * main() holds every rise, and explains none. A function explains the rise if its own is about as
 * large, and is a large part of its time: a new retry loop does, and the memcpy() under it less so.
 */
#include "profile/diff/blame.h"

#include <math.h>

#define LEAST_EXPLAINED 0.5 /* of the total's rise */
#define AS_GOOD 0.9	    /* of the best score */
#define NEARLY_ALL 0.9

static double score(const struct function *function, const struct comparison *comparison)
{
	double rise = comparison_change(comparison, function->total);
	double part = rise / comparison_change(comparison, comparison->totals);

	if (rise <= 0 || function->kind == FRAME_TRUNCATED)
		return 0;

	/* A function that was renamed rises by all its time, which may be far too much. */
	double fit = fmin(part, 1 / part) * rise / (double)function->total[AFTER];
	return part >= LEAST_EXPLAINED ? fit : fit * 1e-6;
}

static bool holds_nearly_all(const uint64_t values[SIDE_COUNT], const struct comparison *comparison)
{
	return (double)values[AFTER] >= NEARLY_ALL * (double)comparison->totals[AFTER] &&
	       (double)values[BEFORE] >= NEARLY_ALL * (double)comparison->totals[BEFORE];
}

static const struct function *function_at(const struct function_table *table, uint32_t node)
{
	return &table->functions
			.items[table->of_symbol.items[table->tree.nodes.items[node].symbol]];
}

/* By function: the depth of its node that rose most. */
static uint32_t *find_depths(const struct function_table *table,
			     const struct comparison *comparison)
{
	uint32_t *depths = xcalloc(table->functions.count, sizeof(*depths));
	AUTO(free) double *rises = xcalloc(table->functions.count, sizeof(*rises));

	for (uint32_t id = 1; id < table->tree.nodes.count; id++) {
		const struct call_node *node = &table->tree.nodes.items[id];
		uint32_t number = table->of_symbol.items[node->symbol];
		double rise = comparison_change(comparison, node->total);

		if (rise > rises[number]) {
			rises[number] = rise;
			depths[number] = node->depth;
		}
	}
	return depths;
}

static const struct function *find_outermost(const struct function_table *table,
					     const struct comparison *comparison)
{
	AUTO(free) uint32_t *depths = find_depths(table, comparison);
	const struct function *functions = table->functions.items;
	const struct function *outermost = NULL;
	double best = 0;

	vec_foreach (function, &table->functions)
		best = fmax(best, score(function, comparison));
	vec_foreach (function, &table->functions)
		if (score(function, comparison) >= AS_GOOD * best &&
		    (!outermost || depths[function - functions] < depths[outermost - functions]))
			outermost = function;
	return outermost;
}

/* Passes the start-up code: the innermost caller that all of the time still goes through. */
static const struct function *find_trunk_end(const struct function_table *table,
					     const struct comparison *comparison)
{
	const struct function *end = NULL;

	for (uint32_t id = 1; id < table->tree.nodes.count; id++) {
		const struct call_node *node = &table->tree.nodes.items[id];

		if (holds_nearly_all(node->total, comparison) &&
		    node->self[AFTER] < node->total[AFTER] / 2)
			end = function_at(table, id);
	}
	return end;
}

static void find_hottest(const struct function_table *table, const struct comparison *comparison,
			 struct blame *blame)
{
	AUTO(free) double *rises = xcalloc(table->functions.count, sizeof(*rises));
	uint32_t end = 0;

	for (uint32_t id = 1; id < table->tree.nodes.count; id++) {
		const struct call_node *node = &table->tree.nodes.items[id];

		if (id >= end && function_at(table, id) == blame->outermost)
			end = node->end;
		if (id < end)
			rises[table->of_symbol.items[node->symbol]] +=
				comparison_change(comparison, node->self);
	}
	for (size_t i = 0; i < table->functions.count; i++) {
		if (rises[i] > blame->hottest_rise) {
			blame->hottest = &table->functions.items[i];
			blame->hottest_rise = rises[i];
		}
	}
}

struct blame blame_rise(const struct function_table *table, const struct comparison *comparison)
{
	struct blame blame = {find_outermost(table, comparison)};

	if (blame.outermost && holds_nearly_all(blame.outermost->total, comparison)) {
		blame.is_everything = true;
		blame.outermost = find_trunk_end(table, comparison) ?: blame.outermost;
	}
	blame.hottest = blame.outermost;
	find_hottest(table, comparison, &blame);
	return blame;
}
