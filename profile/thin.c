/*
 * Each label set gets a grain. Its stacks that are lighter than that meet in pairs, as neighbours
 * in the tree of functions, and one takes the other's value, until all weigh a grain or more.
 *
 * With odds in proportion to their values, every function would keep its time on average. We also
 * keep count of what each function has gained or lost so far, and tilt the odds, as far one way as
 * the other, toward the stack that evens this out. So errors cancel instead of adding up. The count
 * starts anew with each round: a rare function's stacks that are still in play are all winners, and
 * holding that against them would shift its time to commoner functions.
 *
 * The tree of a large profile would take as much memory as the profile. So once a label set has
 * many times the stacks that it may keep, its further ones are pooled by plain odds, to a fraction
 * of a grain, before they enter.
 */
#include "profile/thin.h"

#include <math.h>
#include <sys/param.h>

#include "profile/copier.h"
#include "profile/frame_name.h"

/* Functions with less time than about this many grains cannot be kept accurate, so matter less. */
enum { GRAINS_OF_CONCERN = 16 };

enum { POOLING_FACTOR = 8 };

/* Of a function's self or total time. */
struct account {
	float gain, importance;
};

struct accounts {
	struct account self, total;
};

struct entrant {
	labels_id labels;
	uint32_t position; /* in a walk from the root */
	stack_id stack;
	uint32_t sample; /* of the tree */
	uint64_t value;
};

/* Of a label set of the result. */
struct label_share {
	uint64_t total, grain;
	double allowed_stacks;
	size_t stacks; /* in the tree */
	struct sample pool;
	uint32_t drawn; /* the sample of the source whose stack the pool has */
};

struct example {
	stack_id stack; /* a sampled one of the source */
	float seen;	/* the value of all that it was drawn from */
};

struct thinning {
	struct copier copier;
	struct profile *tree; /* whose frames are numbers of functions */
	uint32_t function_count;
	struct accounts *accounts; /* by function */
	VEC(struct label_share) shares;
	uint64_t random;
	struct time_index source_times, tree_times; /* if times are kept */

	/* By node of the tree. */
	VEC(struct example) examples;
	bool *is_outermost; /* no caller is the same function */
};

static void thinning_deinit(struct thinning *thinning)
{
	copier_deinit(&thinning->copier);
	profile_free(thinning->tree);
	free(thinning->accounts);
	vec_deinit(&thinning->shares);
	time_index_deinit(&thinning->source_times);
	time_index_deinit(&thinning->tree_times);
	vec_deinit(&thinning->examples);
	free(thinning->is_outermost);
}

/* From 0 up to 1, by Knuth's MMIX generator. */
static double next_random(struct thinning *thinning)
{
	thinning->random = thinning->random * 6364136223846793005U + 1442695040888963407U;
	return (double)(thinning->random >> 11) * 0x1p-53;
}

static struct frame coarse_frame(const struct profile *profile, struct frame frame)
{
	if (!frame_is_unnamed(profile, &frame)) {
		frame.segment = frame.line = 0;
		frame.address = 0;
	}
	return frame;
}

/* By frame. The caller frees it. */
static uint32_t *number_functions(struct thinning *thinning)
{
	const struct profile *from = thinning->copier.from;
	uint32_t *functions = xcalloc(profile_frame_count(from), sizeof(*functions));
	SCOPED(interner_deinit) struct interner seen = {0};

	for (frame_id id = 0; id < profile_frame_count(from); id++) {
		struct frame frame = coarse_frame(from, *profile_frame(from, id));

		if (frame.function_start)
			frame.address = 0;
		functions[id] = interner_add(&seen, SPAN_OF_OBJECT(frame));
	}
	thinning->function_count = interner_count(&seen);
	return functions;
}

/* By label set of the source: its id in the result. The caller frees it. */
static labels_id *copy_labels(struct copier *copier, bool drops_task_ids)
{
	uint32_t count = interner_count(&copier->from->label_sets);
	labels_id *copies = xcalloc(count, sizeof(*copies));
	SCOPED(vec_deinit) VEC(struct label) kept = {0};

	for (labels_id id = 0; id < count; id++) {
		struct label_set set = profile_labels(copier->from, id);

		kept.count = 0;
		for (const struct label *label = set.items; label < set.items + set.count; label++)
			if (!drops_task_ids ||
			    !label_is_task_id(profile_string(copier->from, label->key)))
				vec_push(&kept,
					 (struct label){copier_string(copier, label->key),
							copier_string(copier, label->value)});
		copies[id] = profile_intern_labels(copier->to, kept.items, kept.count);
	}
	return copies;
}

/*
 * Half of the stacks are shared out by value, and half by its square root, so that a small service
 * still has a graph of its own.
 */
static void share_out(struct thinning *thinning, const labels_id *labels, size_t most_stacks)
{
	const struct profile *from = thinning->copier.from;
	double roots = 0;

	while (thinning->shares.count < interner_count(&thinning->copier.to->label_sets))
		vec_push(&thinning->shares, (struct label_share){0});
	vec_foreach (sample, &from->samples)
		thinning->shares.items[labels[sample->labels]].total += sample->value;
	vec_foreach (share, &thinning->shares)
		roots += sqrt((double)share->total);
	vec_foreach (share, &thinning->shares) {
		double total = (double)share->total;
		double part =
			share->total ? (total / (double)from->total + sqrt(total) / roots) / 2 : 0;

		share->allowed_stacks = MAX((double)most_stacks * part, 1);
		share->grain = (uint64_t)MIN(ceil(total / share->allowed_stacks), 0x1p63);
	}
}

static stack_id push_function(struct copier *to_tree, stack_id caller, frame_id id)
{
	const uint32_t *functions = to_tree->context;

	return profile_push(to_tree->to, caller, functions[id]);
}

/* Adds a sample that stands in for others. It keeps the times of `own` in `from`, scaled up. */
static void add_stand_in(struct profile *to, struct sample sample, const struct profile *from,
			 const struct time_index *times, uint32_t own)
{
	uint32_t added = profile_add(to, sample.stack, sample.labels, sample.value);
	struct sharing sharing = {sample.value, from->samples.items[own].value};

	if (!times->firsts)
		return;
	for (uint32_t i = times->firsts[own]; i < times->firsts[own + 1]; i++) {
		const struct sample_time *time = &from->times.items[times->order[i]];

		profile_add_time(to, added, time->ms, time->more_ms,
				 sharing_next(&sharing, time->value));
	}
}

/* Moves the label set's pool into the tree. */
static void enter_pool(struct thinning *thinning, struct copier *to_tree, struct label_share *share)
{
	struct profile *tree = thinning->tree;
	struct sample pool = share->pool;
	stack_id node = copier_stack(to_tree, pool.stack);
	size_t count = tree->samples.count;

	add_stand_in(tree, (struct sample){node, pool.labels, pool.value}, to_tree->from,
		     &thinning->source_times, share->drawn);
	share->stacks += tree->samples.count - count;
	share->pool.value = 0;
	while (thinning->examples.count < tree->nodes.count)
		vec_push(&thinning->examples, (struct example){0});

	struct example *example = &thinning->examples.items[node];
	example->seen += (float)pool.value;
	if (next_random(thinning) * example->seen <= (float)pool.value)
		example->stack = pool.stack;
}

static void build_tree(struct thinning *thinning, const labels_id *labels, size_t most_stacks)
{
	const struct profile *from = thinning->copier.from;
	AUTO(free) uint32_t *functions = number_functions(thinning);
	SCOPED(copier_deinit) struct copier to_tree;

	copier_init(&to_tree, from, thinning->tree);
	to_tree.rewrite = push_function;
	to_tree.context = functions;
	vec_foreach (sample, &from->samples) {
		struct label_share *share = &thinning->shares.items[labels[sample->labels]];
		bool is_crowded = thinning->tree->samples.count > most_stacks &&
				  (double)share->stacks > share->allowed_stacks * POOLING_FACTOR;
		uint64_t enough = is_crowded ? share->grain / POOLING_FACTOR : 0;

		if (sample->value >= enough && share->pool.value)
			enter_pool(thinning, &to_tree, share);
		share->pool.labels = labels[sample->labels];
		share->pool.value += sample->value;
		if (next_random(thinning) * (double)share->pool.value <= (double)sample->value) {
			share->pool.stack = sample->stack;
			share->drawn = (uint32_t)(sample - from->samples.items);
		}
		if (share->pool.value >= enough)
			enter_pool(thinning, &to_tree, share);
	}
	vec_foreach (share, &thinning->shares) {
		if (share->pool.value)
			enter_pool(thinning, &to_tree, share);
	}
}

/* Finds the outermost nodes, and gives each node's position in a walk. The caller frees that. */
static uint32_t *walk_tree(struct thinning *thinning)
{
	const struct stack_node *nodes = thinning->tree->nodes.items;
	size_t count = thinning->tree->nodes.count;
	uint32_t *positions = xcalloc(count, sizeof(*positions));
	AUTO(free) uint32_t *ends = xcalloc(count, sizeof(*ends));
	AUTO(free) stack_id *order = xcalloc(count, sizeof(*order));
	AUTO(free) uint32_t *covered_to = xcalloc(thinning->function_count, sizeof(*covered_to));

	/* `ends` counts the nodes below, until a node has its position. */
	for (size_t id = count - 1; id > 0; id--)
		ends[nodes[id].caller] += ends[id] + 1;
	ends[EMPTY_STACK] = 1;
	for (stack_id id = 1; id < count; id++) {
		positions[id] = ends[nodes[id].caller];
		ends[nodes[id].caller] += ends[id] + 1;
		ends[id] = positions[id] + 1;
		order[positions[id]] = id;
	}
	thinning->is_outermost = xcalloc(count, sizeof(bool));
	for (uint32_t position = 1; position < count; position++) {
		stack_id id = order[position];

		thinning->is_outermost[id] = position >= covered_to[nodes[id].frame];
		if (thinning->is_outermost[id])
			covered_to[nodes[id].frame] = ends[id];
	}
	return positions;
}

/* An error matters by its ratio to the function's time. */
static void open_accounts(struct thinning *thinning, double grain)
{
	const struct profile *tree = thinning->tree;
	AUTO(free) float *below = xcalloc(tree->nodes.count, sizeof(*below));
	struct accounts *accounts = xcalloc(thinning->function_count + 1, sizeof(*accounts));

	/* `importance` holds the time at first. */
	vec_foreach (sample, &tree->samples)
		below[sample->stack] += (float)sample->value;
	for (size_t id = 1; id < tree->nodes.count; id++)
		accounts[tree->nodes.items[id].frame].self.importance += below[id];
	for (size_t id = tree->nodes.count - 1; id > 0; id--) {
		below[tree->nodes.items[id].caller] += below[id];
		if (thinning->is_outermost[id])
			accounts[tree->nodes.items[id].frame].total.importance += below[id];
	}

	float least = (float)grain * GRAINS_OF_CONCERN;
	for (struct accounts *each = accounts; each < accounts + thinning->function_count; each++) {
		each->self.importance = least / (each->self.importance + least);
		each->total.importance = least / (each->total.importance + least);
	}
	thinning->accounts = accounts;
}

static float book(struct account *account, float gain)
{
	account->gain += gain;
	return account->gain * account->importance;
}

/* Books `value` as moved between the stacks. Gives how much more `to` has gained than `from`. */
static float move_value(struct thinning *thinning, stack_id from, stack_id to, float value)
{
	const struct stack_node *nodes = thinning->tree->nodes.items;
	struct accounts *accounts = thinning->accounts;
	float lead = 0;

	if (to != EMPTY_STACK)
		lead += book(&accounts[nodes[to].frame].self, value);
	if (from != EMPTY_STACK)
		lead -= book(&accounts[nodes[from].frame].self, -value);
	while (from != to) {
		stack_id *deeper = to > from ? &to : &from;
		float sign = to > from ? 1 : -1;

		if (thinning->is_outermost[*deeper])
			lead += sign * book(&accounts[nodes[*deeper].frame].total, sign * value);
		*deeper = nodes[*deeper].caller;
	}
	return lead;
}

static struct entrant play(struct thinning *thinning, struct entrant a, struct entrant b)
{
	double odds = (double)a.value / (double)(a.value + b.value);
	float lead = move_value(thinning, b.stack, a.stack, 0);

	odds -= MIN(odds, 1 - odds) * COMPARE(lead, 0);

	bool a_wins = next_random(thinning) < odds;
	struct entrant winner = a_wins ? a : b, loser = a_wins ? b : a;
	move_value(thinning, loser.stack, winner.stack, (float)loser.value);
	winner.value += loser.value;
	return winner;
}

static stack_id push_coarse(struct copier *copier, stack_id caller, frame_id id)
{
	struct frame frame = coarse_frame(copier->from, *profile_frame(copier->from, id));

	return profile_push(copier->to, caller, copier_changed_frame(copier, id, frame));
}

static void keep(struct thinning *thinning, struct entrant entrant)
{
	stack_id stack =
		copier_stack(&thinning->copier, thinning->examples.items[entrant.stack].stack);

	add_stand_in(thinning->copier.to, (struct sample){stack, entrant.labels, entrant.value},
		     thinning->tree, &thinning->tree_times, entrant.sample);
}

/* Keeps those that are heavy or alone, and halves the rest. Gives how many are left. */
static size_t play_round(struct thinning *thinning, struct entrant *entrants, size_t count)
{
	size_t light = 0, left = 0;

	for (size_t i = 0; i < count; i++)
		if (entrants[i].value >= thinning->shares.items[entrants[i].labels].grain)
			keep(thinning, entrants[i]);
		else
			entrants[light++] = entrants[i];
	for (uint32_t i = 0; i < thinning->function_count; i++)
		thinning->accounts[i].self.gain = thinning->accounts[i].total.gain = 0;
	for (size_t i = 0; i < light; i++) {
		struct entrant entrant = entrants[i];

		if (i + 1 < light && entrants[i + 1].labels == entrant.labels)
			entrants[left++] = play(thinning, entrant, entrants[++i]);
		else if (left && entrants[left - 1].labels == entrant.labels)
			entrants[left++] = entrant;
		else
			keep(thinning, entrant);
	}
	return left;
}

static int compare_entrants(const void *left, const void *right)
{
	const struct entrant *a = left, *b = right;

	return COMPARE(a->labels, b->labels) ?: COMPARE(a->position, b->position);
}

/* By label set, then in the order of a walk. The caller frees them. */
static struct entrant *list_entrants(struct thinning *thinning)
{
	const struct profile *tree = thinning->tree;
	AUTO(free) uint32_t *positions = walk_tree(thinning);
	struct entrant *entrants = xcalloc(tree->samples.count, sizeof(*entrants));
	size_t count = 0;

	vec_foreach (sample, &tree->samples) {
		entrants[count] = (struct entrant){sample->labels, positions[sample->stack],
						   sample->stack, (uint32_t)count, sample->value};
		count++;
	}
	qsort(entrants, count, sizeof(*entrants), compare_entrants);
	return entrants;
}

struct profile *profile_thinned(const struct profile *profile, struct thinning_options options)
{
	struct profile *thinned = profile_new_like(profile);
	SCOPED(thinning_deinit)
	struct thinning thinning = {.tree = profile_new(),
				    .random = profile->start_ns ^ profile->total};

	copier_init(&thinning.copier, profile, thinned);
	thinning.copier.rewrite = push_coarse;

	size_t most_stacks = MAX(options.most_stacks, 1);
	AUTO(free) labels_id *labels = copy_labels(&thinning.copier, options.drops_task_ids);
	share_out(&thinning, labels, most_stacks);
	if (options.keeps_times && profile->times.count)
		time_index_init(&thinning.source_times, profile);
	else
		thinned->resolution.time_step_ms = 0;
	build_tree(&thinning, labels, most_stacks);
	if (thinning.tree->times.count)
		time_index_init(&thinning.tree_times, thinning.tree);
	vec_foreach (share, &thinning.shares) {
		if (thinning.tree->samples.count <= most_stacks ||
		    (double)share->stacks <= share->allowed_stacks)
			share->grain = 1;
		thinned->resolution.grain = MAX(thinned->resolution.grain, share->grain);
	}

	AUTO(free) struct entrant *entrants = list_entrants(&thinning);
	open_accounts(&thinning, (double)profile->total / (double)most_stacks);
	for (size_t left = thinning.tree->samples.count; left;)
		left = play_round(&thinning, entrants, left);
	return thinned;
}
