/*
 * A profile shows only the functions that were sampled, so namesakes cannot be paired by counting
 * them. But an edit shifts all that follows it by the same number of lines. So this looks for the
 * best chain of pairs that keeps the order of both files: each pair earns by how alike its two
 * functions are, and each change of the shift costs an edit. It is the chaining that sequence
 * aligners do. What the chain leaves out may have moved, and gets a second look.
 */
#include "profile/match/align.h"

#include <math.h>
#include <sys/param.h>

/* A pair of anonymous functions pays for an edit only if the same functions call them. */
#define EDIT_COST 2.5
#define ANONYMOUS_WORTH 0.5
#define NAME_WORTH 2.0
#define NEIGHBOURS_WORTH 1.5 /* for callers, and again for callees */
#define SHARE_WORTH 0.5
#define COLUMN_WORTH 0.5
#define LABEL_WORTH 0.25
#define STRANGERS_WORTH 0.75 /* of namesakes with no caller or callee in common */
#define OTHER_COLUMN_COST 0.5

/* With fewer samples and a smaller share, a function may be missing from a profile by chance. */
#define SURE_SAMPLES 8.0
#define SURE_SHARE 0.05

enum {
	MINIFIED_COLUMN = 200, /* from here on, edits shift columns as they do lines */
	WIDEST_WINDOW = 32,    /* a function is tried with this many namesakes to either side */
	PAIR_BUDGET = 1 << 20, /* in a huge file, the window narrows to keep near this */
};

/* The entries of a file that have one stem. */
struct namesakes {
	struct catalog_entry **entries;
	size_t count;
};

struct pair {
	struct catalog_entry *own;
	const struct catalog_entry *model;
	uint32_t model_rank; /* in the order of its file, from 1 */
	uint32_t previous;   /* in the best chain that ends here: a pair's number plus one, or 0 */
	double worth;	     /* of the pair, and later of that chain */
};

typedef VEC(struct pair) pair_vec;

static uint64_t position(const struct catalog_entry *entry)
{
	return idmap_pair(entry->line, entry->column);
}

static bool is_minified(const struct catalog_entry *a, const struct catalog_entry *b)
{
	return MAX(a->column, b->column) >= MINIFIED_COLUMN;
}

/* 0 if nothing moved. */
static uint64_t shift_of(const struct catalog_entry *own, const struct catalog_entry *model)
{
	return idmap_pair(model->line - own->line,
			  is_minified(own, model) ? model->column - own->column : 0);
}

/* From 0 to 1. Two empty sets say little either way. */
static double overlap(uint64_t a, uint64_t b)
{
	return a | b ? (double)__builtin_popcountll(a & b) / __builtin_popcountll(a | b) : 0.5;
}

static double sureness(const struct catalog_entry *entry)
{
	return fmin(1, fmax(entry->samples / SURE_SAMPLES, entry->share / SURE_SHARE));
}

static bool share_neighbours(const struct catalog_entry *a, const struct catalog_entry *b)
{
	return a->callers & b->callers || a->callees & b->callees;
}

static double resemblance(const struct catalog_entry *a, const struct catalog_entry *b)
{
	return (a->is_anonymous ? ANONYMOUS_WORTH : NAME_WORTH) +
	       NEIGHBOURS_WORTH *
		       (overlap(a->callers, b->callers) + overlap(a->callees, b->callees)) +
	       SHARE_WORTH * fmin(a->share, b->share) / fmax(a->share, b->share) +
	       (a->column == b->column ? COLUMN_WORTH : 0) +
	       (span_equal(a->label, b->label) ? LABEL_WORTH : 0);
}

static double pair_worth(const struct catalog_entry *a, const struct catalog_entry *b, bool is_only)
{
	bool has_own_name = is_only && !a->is_anonymous;
	double worth = has_own_name || share_neighbours(a, b) ? resemblance(a, b) : STRANGERS_WORTH;

	/* With a column, the place is where the function starts, whichever line was sampled. */
	if (!has_own_name || !a->column)
		worth *= fmin(sureness(a), sureness(b));
	return a->column == b->column || is_minified(a, b) ? worth : worth - OTHER_COLUMN_COST;
}

/* Takes the entries with the least stem that both have off `own` and `model`. */
static bool next_namesakes(struct namesakes *own, struct namesakes *model, struct namesakes ret[2])
{
	struct namesakes *rests[] = {own, model};

	while (own->count && model->count) {
		uint32_t stem = MIN(own->entries[0]->stem, model->entries[0]->stem);

		for (size_t i = 0; i < ARRAY_SIZE(rests); i++) {
			struct namesakes *rest = rests[i];

			ret[i] = (struct namesakes){rest->entries};
			for (; rest->count && rest->entries[0]->stem == stem; rest->count--) {
				rest->entries++;
				ret[i].count++;
			}
		}
		if (ret[0].count && ret[1].count)
			return true;
	}
	return false;
}

/* Pairs each with the namesakes near its own position, and those near its rank. */
static void add_pairs(pair_vec *pairs, struct namesakes own, struct namesakes model, size_t window)
{
	size_t near = 0;

	for (size_t i = 0; i < own.count; i++) {
		struct catalog_entry *entry = own.entries[i];

		while (near + 1 < model.count && position(model.entries[near]) < position(entry))
			near++;

		size_t ranked = i * model.count / own.count;
		size_t centers[] = {MIN(near, ranked), MAX(near, ranked)};
		size_t next = 0;
		for (size_t c = 0; c < ARRAY_SIZE(centers) && entry->line; c++) {
			next = MAX(next, centers[c] - MIN(centers[c], window));
			for (; next < model.count && next <= centers[c] + window; next++)
				if (model.entries[next]->line)
					vec_push(pairs, {entry, model.entries[next],
							 .worth = pair_worth(
								 entry, model.entries[next],
								 own.count * model.count == 1)});
		}
	}
}

static int compare_places(const struct catalog_entry *a, const struct catalog_entry *b)
{
	return COMPARE(position(a), position(b)) ?: COMPARE(a->stem, b->stem) ?: span_compare(a->label, b->label);
}

static int compare_by_model(const void *a, const void *b)
{
	return compare_places(((const struct pair *)a)->model, ((const struct pair *)b)->model);
}

static int compare_by_own(const void *a, const void *b)
{
	return compare_places(((const struct pair *)a)->own, ((const struct pair *)b)->own)
		       ?: compare_by_model(b, a);
}

static void put_in_order(pair_vec *pairs)
{
	uint32_t rank = 0;

	vec_sort(pairs, compare_by_model);
	for (size_t i = 0; i < pairs->count; i++) {
		rank += !i || pairs->items[i].model != pairs->items[i - 1].model;
		pairs->items[i].model_rank = rank;
	}
	vec_sort(pairs, compare_by_own);
}

static double chain_worth(const pair_vec *pairs, uint32_t number)
{
	return number ? pairs->items[number - 1].worth : 0;
}

static uint32_t better_chain(const pair_vec *pairs, uint32_t a, uint32_t b)
{
	return chain_worth(pairs, b) > chain_worth(pairs, a) ? b : a;
}

/*
 * Returns the number of the best chain's last pair, or 0. One function's pairs come last rank
 * first, so none of them can follow another.
 */
static uint32_t find_chain(pair_vec *pairs, size_t rank_count)
{
	/* A Fenwick tree: the best chain that ends at a rank or before it. */
	AUTO(free) uint32_t *best_up_to = xcalloc(rank_count + 1, sizeof(*best_up_to));
	SCOPED(idmap_deinit) struct idmap best_of_shift = {0};
	uint32_t best = 0;

	for (uint32_t number = 1; number <= pairs->count; number++) {
		struct pair *pair = &pairs->items[number - 1];
		uint64_t shift = shift_of(pair->own, pair->model);
		uint64_t *alike = idmap_slot(&best_of_shift, shift);

		for (size_t rank = pair->model_rank - 1; rank; rank &= rank - 1)
			pair->previous = better_chain(pairs, pair->previous, best_up_to[rank]);

		double before = chain_worth(pairs, pair->previous) - EDIT_COST;
		uint32_t unedited = *alike && pairs->items[*alike - 1].model_rank < pair->model_rank
					    ? (uint32_t)*alike
					    : 0;
		if ((unedited || !shift) && chain_worth(pairs, unedited) >= before) {
			pair->previous = unedited;
			before = chain_worth(pairs, unedited);
		}
		pair->worth += before;

		*alike = *alike ? better_chain(pairs, (uint32_t)*alike, number) : number;
		for (size_t rank = pair->model_rank; rank <= rank_count; rank += rank & -rank)
			best_up_to[rank] = better_chain(pairs, best_up_to[rank], number);
		best = better_chain(pairs, best, number);
	}
	return best;
}

/* Returns whether the file seems to be the same version: something matched, and nothing moved. */
static bool match_in_order(const struct catalog_file *file, struct idmap *taken)
{
	struct namesakes own = {file->entries, file->count};
	struct namesakes model = {file->match->entries, file->match->count};
	size_t window = MAX(1, MIN(WIDEST_WINDOW, PAIR_BUDGET / 4 / file->count));
	SCOPED(vec_deinit) pair_vec pairs = {0};
	struct namesakes group[2];

	while (next_namesakes(&own, &model, group))
		add_pairs(&pairs, group[0], group[1], window);
	if (!pairs.count)
		return false;
	put_in_order(&pairs);

	uint32_t number = find_chain(&pairs, file->match->count);
	bool is_unedited = number;
	for (; number; number = pairs.items[number - 1].previous) {
		const struct pair *pair = &pairs.items[number - 1];

		pair->own->match = pair->model;
		*idmap_slot(taken, (uintptr_t)pair->model) = true;
		is_unedited &= !shift_of(pair->own, pair->model);
	}
	return is_unedited;
}

struct leftovers {
	VEC(struct catalog_entry *) own, model;
	bool is_unedited;
	bool is_only; /* neither has a namesake */
};

static void leftovers_deinit(struct leftovers *leftovers)
{
	vec_deinit(&leftovers->own);
	vec_deinit(&leftovers->model);
}

static double leftover_likeness(const void *context, size_t row, size_t column)
{
	const struct leftovers *leftovers = context;
	const struct catalog_entry *a = leftovers->own.items[row];
	const struct catalog_entry *b = leftovers->model.items[column];
	bool is_sure = sureness(a) == 1 && sureness(b) == 1;
	bool may_match;

	if (span_equal(a->label, b->label) && (!a->line || leftovers->is_unedited))
		return INFINITY;
	if (!a->line || !b->line)
		may_match = true;
	else if (a->is_anonymous)
		may_match = is_sure && a->callees && overlap(a->callees, b->callees) >= 0.5;
	else if (leftovers->is_unedited)
		may_match = is_sure && share_neighbours(a, b);
	else
		may_match = leftovers->is_only || share_neighbours(a, b);
	return may_match ? resemblance(a, b) : 0;
}

static void match_leftovers(struct namesakes own, struct namesakes model, bool is_unedited,
			    const struct idmap *taken)
{
	SCOPED(leftovers_deinit)
	struct leftovers leftovers = {.is_unedited = is_unedited,
				      .is_only = own.count * model.count == 1};

	/* A function without lines stands for all its lines, and for all its clones. */
	bool is_whole = model.count == 1 && !model.entries[0]->line;
	for (size_t i = 0; i < own.count; i++) {
		if (is_whole)
			own.entries[i]->match = model.entries[0];
		else if (!own.entries[i]->match)
			vec_push(&leftovers.own, own.entries[i]);
	}
	if (!leftovers.own.count)
		return;
	for (size_t i = 0; i < model.count; i++)
		if (!idmap_find(taken, (uintptr_t)model.entries[i]))
			vec_push(&leftovers.model, model.entries[i]);

	AUTO(free)
	uint32_t *pairs = pair_likest(leftovers.own.count, leftovers.model.count, leftover_likeness,
				      &leftovers);
	for (size_t i = 0; i < leftovers.own.count && leftovers.model.count; i++)
		if (pairs[i])
			leftovers.own.items[i]->match = leftovers.model.items[pairs[i] - 1];
}

static bool has_same_labels(const struct catalog_file *a, const struct catalog_file *b)
{
	for (size_t i = 0; i < a->count && a->count == b->count; i++)
		if (!span_equal(a->entries[i]->label, b->entries[i]->label))
			return false;
	return a->count == b->count;
}

void align_functions(const struct catalog_file *own)
{
	struct namesakes own_rest = {own->entries, own->count};
	struct namesakes model_rest = {own->match->entries, own->match->count};
	SCOPED(idmap_deinit) struct idmap taken = {0};
	struct namesakes group[2];

	if (has_same_labels(own, own->match)) {
		for (size_t i = 0; i < own->count; i++)
			own->entries[i]->match = own->match->entries[i];
		return;
	}

	bool is_unedited = match_in_order(own, &taken);
	while (next_namesakes(&own_rest, &model_rest, group))
		match_leftovers(group[0], group[1], is_unedited, &taken);
}
