#include "profile/gaps.h"

#include "profile/diff/diff.h"

enum {
	LIMIT_PERCENT = 5,
	FEWEST_SAMPLES = 50,
	FEWEST_AFFECTED = 5,
	WAIT_US_PER_SAMPLE = 10000, /* waits are timed, not sampled; this is a tick at 100 Hz */
	DEEP = 100, /* a walk that got this far was most likely stopped by a limit */
};

#define NO_CAUSE GAP_CAUSE_COUNT

/* The user frames of a stack. */
struct stack_facts {
	stack_id outermost, innermost; /* the stacks that end in them; EMPTY_STACK for none */
	uint32_t depth : 29;	       /* without inlined frames */
	bool has_ended : 1;	       /* what follows is a state or a waker */
	bool is_cut : 1, has_unnamed_jit : 1;
};

struct tally {
	struct gap gap;
	uint64_t of_cause[GAP_CAUSE_COUNT];
	struct {
		string_id id;
		uint64_t value;
	} heaviest_module[GAP_CAUSE_COUNT];
};

struct survey {
	const struct profile *profile;
	struct sampler_limits limits;
	double sample_value;
	struct stack_facts *stacks;
	uint8_t *name_causes; /* by frame: cause_of_name() */
	bool *was_unwound;    /* by string: some walk found the caller of this function or module */
	bool blames_copies, blames_late_files;

	struct interner processes;
	VEC(struct tally) tallies;  /* by process */
	struct idmap module_values; /* by process and cause, and module */
};

static void survey_deinit(struct survey *survey)
{
	free(survey->stacks);
	free(survey->name_causes);
	free(survey->was_unwound);
	interner_deinit(&survey->processes);
	vec_deinit(&survey->tallies);
	idmap_deinit(&survey->module_values);
}

const char *gap_cause_key(enum gap_cause cause)
{
	static const char *const keys[GAP_CAUSE_COUNT] = {
		[GAP_LATE_FILES] = "late_files",
		[GAP_UNNAMED_JIT] = "unnamed_jit",
		[GAP_MAX_DEPTH] = "max_depth",
		[GAP_COPY_DROPPED] = "copy_dropped",
		[GAP_WALKS_SKIPPED] = "walks_skipped",
		[GAP_COPY_SIZE] = "copy_size",
		[GAP_TOO_DEEP] = "too_deep",
		[GAP_NO_UNWIND_RULES] = "no_unwind_rules",
		[GAP_JIT_WITHOUT_FRAME_POINTERS] = "jit_without_frame_pointers",
		[GAP_NO_SYMBOLS] = "no_symbols",
		[GAP_NO_MAPPING] = "no_mapping",
	};

	return keys[cause];
}

static const struct frame *last_frame(const struct profile *profile, stack_id stack)
{
	return profile_frame(profile, profile->nodes.items[stack].frame);
}

/* Why a frame has no name, or NO_CAUSE if it has one. */
static enum gap_cause cause_of_name(const struct profile *profile, const struct frame *frame)
{
	/* No debug file names the kernel's code in userspace, and the rest are not modules. */
	static const char *const harmless[] = {"[vdso", "[vsyscall", "[kernel", "[[", "[hidden]"};
	struct span name = profile_string(profile, frame->name);

	if (!span_starts_with(name, SPAN("[")) || !span_ends_with(name, SPAN("]")))
		return NO_CAUSE;
	if (span_equal(name, SPAN("[jit]")))
		return GAP_UNNAMED_JIT;
	if (span_equal(name, SPAN(UNKNOWN_NAME)))
		return frame->module ? GAP_NO_SYMBOLS : GAP_NO_MAPPING;
	for (size_t i = 0; i < ARRAY_SIZE(harmless); i++)
		if (span_starts_with(name, span_of(harmless[i])))
			return NO_CAUSE;
	return frame->kind == FRAME_NATIVE ? GAP_NO_SYMBOLS : NO_CAUSE;
}

static void study_stacks(struct survey *survey)
{
	const struct profile *profile = survey->profile;

	survey->stacks = xcalloc(profile->nodes.count, sizeof(*survey->stacks));
	survey->was_unwound = xcalloc(interner_count(&profile->strings), sizeof(bool));
	survey->name_causes = xcalloc(profile_frame_count(profile), 1);
	for (frame_id id = 0; id < profile_frame_count(profile); id++)
		survey->name_causes[id] =
			(uint8_t)cause_of_name(profile, profile_frame(profile, id));
	for (stack_id id = 1; id < profile->nodes.count; id++) {
		const struct frame *frame = last_frame(profile, id);
		struct stack_facts *stack = &survey->stacks[id];

		*stack = survey->stacks[profile->nodes.items[id].caller];
		stack->has_ended |= frame->kind == FRAME_MARK;
		if (stack->has_ended)
			continue;
		if (frame->kind == FRAME_TRUNCATED) /* a folded file has its root before this */
			*stack = (struct stack_facts){.is_cut = true};
		if (frame->kind == FRAME_TRUNCATED || frame->kind == FRAME_KERNEL ||
		    frame->kind == FRAME_GROUP)
			continue;

		enum gap_cause nameless = survey->name_causes[profile->nodes.items[id].frame];
		stack->has_unnamed_jit |= nameless == GAP_UNNAMED_JIT;
		stack->innermost = id;
		if (!stack->outermost)
			stack->outermost = id;
		if (frame->kind == FRAME_INLINED || !stack->depth++)
			continue;
		survey->was_unwound[frame->module] = frame->module != 0;
		survey->was_unwound[frame->name] |= nameless == NO_CAUSE;
	}
}

static enum gap_cause cause_of_unnamed(const struct survey *survey, const struct stack_facts *stack)
{
	const struct profile *profile = survey->profile;
	enum gap_cause cause = NO_CAUSE;

	if (stack->has_unnamed_jit)
		cause = GAP_UNNAMED_JIT;
	else if (stack->innermost)
		cause = survey->name_causes[profile->nodes.items[stack->innermost].frame];
	if (survey->blames_late_files && (cause == GAP_UNNAMED_JIT || cause == GAP_NO_SYMBOLS))
		return GAP_LATE_FILES;
	return cause;
}

/* Whether the walk stopped at `frame` for lack of room, rather than of a rule to unwind it. */
static bool hit_a_limit(const struct survey *survey, const struct stack_facts *stack,
			const struct frame *frame)
{
	if (stack->depth >= DEEP)
		return true;
	if (stack->depth == 1 || frame->kind == FRAME_JIT)
		return false;
	return survey->was_unwound[frame->name] ||
	       (survey->limits.walks_copies && survey->was_unwound[frame->module]);
}

/* Such a wait has at most its leaf, in a module that other walks get through. */
static bool was_not_walked(const struct survey *survey, const struct stack_facts *stack)
{
	const struct profile *profile = survey->profile;

	return profile->losses[LOSS_WAITS_REWEIGHTED] && stack->depth <= 1 &&
	       (!stack->outermost ||
		survey->was_unwound[last_frame(profile, stack->outermost)->module]);
}

static enum gap_cause cause_of_cut(const struct survey *survey, const struct stack_facts *stack)
{
	struct sampler_limits limits = survey->limits;

	if (!stack->is_cut)
		return NO_CAUSE;
	if (limits.max_depth && stack->depth >= limits.max_depth)
		return GAP_MAX_DEPTH;
	if (survey->blames_copies)
		return GAP_COPY_DROPPED;
	if (was_not_walked(survey, stack))
		return GAP_WALKS_SKIPPED;
	if (!stack->outermost)
		return GAP_NO_UNWIND_RULES;

	const struct frame *frame = last_frame(survey->profile, stack->outermost);
	enum gap_cause nameless = cause_of_name(survey->profile, frame);
	if (limits.walks_copies && hit_a_limit(survey, stack, frame))
		return GAP_COPY_SIZE;
	if (!limits.max_depth && hit_a_limit(survey, stack, frame))
		return GAP_TOO_DEEP;
	if (frame->kind == FRAME_JIT || nameless == GAP_UNNAMED_JIT)
		return GAP_JIT_WITHOUT_FRAME_POINTERS;
	if (nameless == GAP_NO_SYMBOLS && survey->blames_late_files)
		return GAP_LATE_FILES;
	return nameless == GAP_NO_MAPPING ? GAP_NO_MAPPING : GAP_NO_UNWIND_RULES;
}

/*
 * Losses are counted for the whole profile, so one is blamed only if it is large enough to explain
 * what is missing. A late address can be in many stacks.
 */
static void weigh_losses(struct survey *survey)
{
	enum { STACKS_PER_ADDRESS = 10 };
	const uint64_t *losses = survey->profile->losses;
	double cut_samples = 0;
	uint64_t unnamed_stacks = 0;

	vec_foreach (sample, &survey->profile->samples) {
		const struct stack_facts *stack = &survey->stacks[sample->stack];

		if (stack->is_cut)
			cut_samples += (double)sample->value / survey->sample_value;
		unnamed_stacks += cause_of_unnamed(survey, stack) != NO_CAUSE;
	}
	survey->blames_copies = (double)losses[LOSS_COPY_DROPPED] > cut_samples / 2;
	survey->blames_late_files = losses[LOSS_LATE_NAMES] > unnamed_stacks / STACKS_PER_ADDRESS;
}

/* The frame's module, or in a folded file the "[module]" that is its name. */
static string_id module_of(const struct profile *profile, stack_id stack)
{
	if (stack == EMPTY_STACK)
		return 0;

	const struct frame *frame = last_frame(profile, stack);
	return frame->module ?: cause_of_name(profile, frame) == GAP_NO_SYMBOLS ? frame->name : 0;
}

static void blame(struct survey *survey, uint32_t process, enum gap_cause cause, stack_id place,
		  uint64_t value)
{
	struct tally *tally = &survey->tallies.items[process];

	tally->of_cause[cause] += value;
	if (cause != GAP_NO_UNWIND_RULES && cause != GAP_NO_SYMBOLS)
		return;

	string_id module = module_of(survey->profile, place);
	uint64_t *sum = idmap_slot(&survey->module_values,
				   idmap_pair(process * GAP_CAUSE_COUNT + cause, module));
	*sum += value;
	if (*sum > tally->heaviest_module[cause].value) {
		tally->heaviest_module[cause].id = module;
		tally->heaviest_module[cause].value = *sum;
	}
}

static void add_sample(struct survey *survey, const struct sample *sample)
{
	struct span name =
		profile_label_value(survey->profile, sample->labels, SPAN(LABEL_PROCESS));
	uint32_t process = interner_add(&survey->processes, name);
	const struct stack_facts *stack = &survey->stacks[sample->stack];
	enum gap_cause cut = cause_of_cut(survey, stack);
	enum gap_cause unnamed = cause_of_unnamed(survey, stack);

	if (process == survey->tallies.count)
		vec_push(&survey->tallies, (struct tally){.gap.process = name});

	struct gap *gap = &survey->tallies.items[process].gap;
	gap->total += sample->value;
	gap->cut += cut != NO_CAUSE ? sample->value : 0;
	gap->unnamed += unnamed != NO_CAUSE ? sample->value : 0;
	gap->affected += cut != NO_CAUSE || unnamed != NO_CAUSE ? sample->value : 0;
	if (cut != NO_CAUSE)
		blame(survey, process, cut, stack->outermost, sample->value);
	if (unnamed != NO_CAUSE && unnamed != cut)
		blame(survey, process, unnamed, stack->innermost, sample->value);
}

static bool is_worth_telling(const struct survey *survey, const struct gap *gap)
{
	return gap->affected > gap->total / (100 / LIMIT_PERCENT) &&
	       (double)gap->total >= FEWEST_SAMPLES * survey->sample_value &&
	       (double)gap->affected >= FEWEST_AFFECTED * survey->sample_value;
}

static struct gap with_main_cause(const struct profile *profile, const struct tally *tally)
{
	struct gap gap = tally->gap;

	for (enum gap_cause cause = 0; cause < GAP_CAUSE_COUNT; cause++)
		if (tally->of_cause[cause] > tally->of_cause[gap.cause])
			gap.cause = cause;

	string_id module = tally->heaviest_module[gap.cause].id;
	for (frame_id id = 0; module && !gap.build_id.size && id < profile_frame_count(profile);
	     id++)
		if (profile_frame(profile, id)->module == module)
			gap.build_id =
				profile_string(profile, profile_frame(profile, id)->build_id);
	gap.path = profile_string(profile, module);
	gap.module = span_basename(gap.path);
	if (span_drop_prefix(&gap.module, SPAN("[")))
		span_drop_suffix(&gap.module, SPAN("]"));
	return gap;
}

static int compare_gaps(const void *left, const void *right)
{
	const struct gap *a = left, *b = right;

	return COMPARE(b->affected, a->affected) ?: span_compare(a->process, b->process);
}

void gaps_find(const struct profile *profile, struct sampler_limits limits, gap_vec *ret)
{
	bool is_waits =
		span_equal(profile_string(profile, profile->metric.unit), SPAN(UNIT_MICROSECONDS));
	SCOPED(survey_deinit)
	struct survey survey = {profile, limits,
				is_waits ? WAIT_US_PER_SAMPLE : profile_value_per_sample(profile)};

	study_stacks(&survey);
	weigh_losses(&survey);
	vec_foreach (sample, &profile->samples)
		add_sample(&survey, sample);
	vec_foreach (tally, &survey.tallies)
		if (is_worth_telling(&survey, &tally->gap))
			vec_push(ret, with_main_cause(profile, tally));
	vec_sort(ret, compare_gaps);
}
