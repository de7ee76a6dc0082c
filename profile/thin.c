/*
 * Each label set gets a grain. Its stacks that are lighter than that meet in pairs, as neighbours
 * in the tree of functions, and one takes the other's value, until all weigh a grain or more.
 *
 * With odds in proportion to their values, every function would keep its time on average. We also
 * keep count of what each function has gained or lost so far, and tilt the odds, as far one way as
 * the other, toward the stack that evens this out. So errors cancel instead of adding up. The count
 * starts anew with each round: a rare function's stacks that are still in play are all winners, and
 * holding that against them would shift its time to commoner functions.
 */
#include "profile/thin.h"

#include <math.h>
#include <sys/param.h>

#include "profile/copier.h"
#include "profile/frame_name.h"

/* Functions with less time than about this many grains cannot be kept accurate, so matter less. */
enum { GRAINS_OF_CONCERN = 16 };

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
	uint64_t value;
};

struct label_share {
	double total, stacks;
};

struct thinning {
	struct copier copier;
	struct profile *tree; /* whose frames are numbers of functions */
	uint32_t function_count;
	struct accounts *accounts; /* by function */
	uint64_t random;

	/* By node of the tree. */
	stack_id *examples; /* a sampled stack of the source */
	bool *is_outermost; /* no caller is the same function */
};

static void thinning_deinit(struct thinning *thinning)
{
	copier_deinit(&thinning->copier);
	profile_free(thinning->tree);
	free(thinning->accounts);
	free(thinning->examples);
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

static void build_tree(struct thinning *thinning, bool drops_task_ids)
{
	const struct profile *from = thinning->copier.from;
	AUTO(free) uint32_t *functions = number_functions(thinning);
	AUTO(free) labels_id *labels = copy_labels(&thinning->copier, drops_task_ids);
	AUTO(free) stack_id *nodes = xcalloc(from->nodes.count, sizeof(*nodes));

	for (size_t id = 1; id < from->nodes.count; id++)
		nodes[id] = profile_push(thinning->tree, nodes[from->nodes.items[id].caller],
					 functions[from->nodes.items[id].frame]);

	AUTO(free) float *seen = xcalloc(thinning->tree->nodes.count, sizeof(*seen));
	thinning->examples = xcalloc(thinning->tree->nodes.count, sizeof(stack_id));
	vec_foreach (sample, &from->samples) {
		stack_id node = nodes[sample->stack];

		profile_add(thinning->tree, node, labels[sample->labels], sample->value);
		seen[node] += (float)sample->value;
		if (next_random(thinning) * seen[node] <= (float)sample->value)
			thinning->examples[node] = sample->stack;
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
	profile_add(thinning->copier.to,
		    copier_stack(&thinning->copier, thinning->examples[entrant.stack]),
		    entrant.labels, entrant.value);
}

/* Keeps those that are heavy or alone, and halves the rest. Gives how many are left. */
static size_t play_round(struct thinning *thinning, struct entrant *entrants, size_t count,
			 const uint64_t *grains)
{
	size_t light = 0, left = 0;

	for (size_t i = 0; i < count; i++)
		if (entrants[i].value >= grains[entrants[i].labels])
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

	vec_foreach (sample, &tree->samples)
		entrants[count++] = (struct entrant){sample->labels, positions[sample->stack],
						     sample->stack, sample->value};
	qsort(entrants, count, sizeof(*entrants), compare_entrants);
	return entrants;
}

/*
 * By label set. Half of the stacks are shared out by value, and half by its square root, so that a
 * small service still has a graph of its own. The caller frees them.
 */
static uint64_t *choose_grains(const struct profile *tree, uint32_t set_count, size_t most_stacks)
{
	uint64_t *grains = xcalloc(set_count, sizeof(*grains));
	AUTO(free) struct label_share *shares = xcalloc(set_count, sizeof(*shares));
	double roots = 0;

	vec_foreach (sample, &tree->samples) {
		shares[sample->labels].total += (double)sample->value;
		shares[sample->labels].stacks++;
	}
	for (labels_id id = 0; id < set_count; id++)
		roots += sqrt(shares[id].total);
	for (labels_id id = 0; id < set_count; id++) {
		double total = shares[id].total;
		double stacks = (double)most_stacks *
				(total / (double)tree->total + sqrt(total) / roots) / 2;
		bool fits =
			tree->samples.count <= most_stacks || shares[id].stacks <= MAX(stacks, 1);

		grains[id] = fits ? 1 : (uint64_t)MIN(ceil(total / MAX(stacks, 1)), 0x1p63);
	}
	return grains;
}

struct profile *profile_thinned(const struct profile *profile, struct thinning_options options)
{
	struct profile *thinned = profile_new_like(profile);
	SCOPED(thinning_deinit)
	struct thinning thinning = {.tree = profile_new(),
				    .random = profile->start_ns ^ profile->total};

	copier_init(&thinning.copier, profile, thinned);
	thinning.copier.rewrite = push_coarse;
	build_tree(&thinning, options.drops_task_ids);

	size_t most_stacks = MAX(options.most_stacks, 1);
	uint32_t set_count = interner_count(&thinned->label_sets);
	AUTO(free) uint64_t *grains = choose_grains(thinning.tree, set_count, most_stacks);
	AUTO(free) struct entrant *entrants = list_entrants(&thinning);

	open_accounts(&thinning, (double)profile->total / (double)most_stacks);
	for (size_t left = thinning.tree->samples.count; left;)
		left = play_round(&thinning, entrants, left, grains);
	for (labels_id id = 0; id < set_count; id++)
		thinned->resolution.grain = MAX(thinned->resolution.grain, grains[id]);
	return thinned;
}
