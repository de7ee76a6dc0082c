#include "agent/store/sum.h"

#include <errno.h>
#include <sys/param.h>

#include "base/log.h"
#include "base/thread.h"
#include "base/timestamp.h"
#include "profile/merge.h"
#include "profile/thin.h"
#include "profile/times.h"
#include "symbolize/budget.h"

enum { MOST_THREADS = 4, FEWEST_BYTES_PER_THREAD = 256 << 10 };

/* Peak memory, as measured on compiles: for a node or sample of a sum, and for a byte of a file. */
enum { MEMORY_PER_NODE = 128, MEMORY_PER_FILE_BYTE = 32 };

/* The daemon's sums may take half as much memory as an open profile, and exact ones little time. */
enum { PARTS_OF_STACK_BUDGET = 2, DAEMON_EXACT_BYTES = 4 << 20 };

/* A day's summary is the least accurate, so it serves only to save reading more than this. */
enum { MOST_SUMMARY_BYTES = 40 << 20 };

/*
 * A sample time takes less memory than a node. Where each file is one span of a chart, no roll-up
 * may be longer than the range divided by FEWEST_SPANS.
 */
enum { TIMES_PER_NODE = 2, FEWEST_SPANS = 100 };

/* The files that a plan may use. Each includes those before it. */
enum coarseness { INTERVALS, ROLLUPS, SUMMARIES, DAY_SUMMARIES };

/* A file to read. */
struct part {
	struct interval_run members;
	char *rollup_path; /* NULL for the interval itself */
	uint64_t size_bytes;
	bool may_be_cut;
};

struct plan {
	VEC(struct part) parts;
	uint64_t size_bytes, largest_bytes;
	bool keeps_task_ids;
};

static void plan_deinit(struct plan *plan)
{
	vec_foreach (part, &plan->parts)
		free(part->rollup_path);
	vec_deinit(&plan->parts);
}

static bool starts_period(struct interval_run run, size_t index, uint32_t seconds)
{
	return !index || !seconds ||
	       run.names[index - 1].second / seconds != run.names[index].second / seconds;
}

/* The file that stands for most intervals from `index` on. */
static struct part longest_part(struct interval_run run, size_t index, enum coarseness coarseness,
				uint64_t most_seconds)
{
	for (size_t period = 0; coarseness > INTERVALS && period < PERIOD_COUNT; period++) {
		uint32_t seconds = rollup_periods[period];
		bool takes_summary =
			coarseness >= (seconds == SECONDS_PER_DAY ? DAY_SUMMARIES : SUMMARIES);

		if (seconds > most_seconds || !starts_period(run, index, seconds))
			continue;

		struct interval_run members = run_period_from(run, index, seconds);
		for (unsigned form = takes_summary ? ROLLUP_FORM_COUNT : ROLLUP_SUMMARY; form--;) {
			AUTO(free) char *path = rollup_path(members, seconds, form);
			uint64_t size_bytes = store_file_size(path);

			if (size_bytes)
				return (struct part){members, TAKE(path), size_bytes};
		}
	}
	return (struct part){run_slice(run, index, 1), NULL, run.sizes[index]};
}

/* The index from which intervals may have samples past the range's end. */
static size_t first_reaching_end(struct interval_run run, const struct store_range *range)
{
	size_t next = run.count;

	while (next > 1 &&
	       (run.names[next - 1].second + 1) * NS_PER_SECOND + STORE_LONGEST_OVERRUN_NS >
		       range->to_ns)
		next--;
	return next ? next - 1 : 0;
}

static struct plan plan_with(struct interval_run run, enum coarseness coarseness,
			     const struct sum_options *options)
{
	struct plan plan = {.keeps_task_ids = coarseness == INTERVALS};
	uint64_t most_seconds =
		options->times >= TIMES_OR_SPANS && run.count
			? (run.names[run.count - 1].second - run.names[0].second) / FEWEST_SPANS
			: UINT64_MAX;

	/* No roll-up may hold an interval that is cut. */
	struct interval_run uncut =
		run_slice(run, 0, options->cut ? first_reaching_end(run, options->cut) : run.count);

	for (size_t i = 0; i < run.count; i += vec_last(&plan.parts).members.count) {
		bool may_be_cut = options->cut &&
				  (i >= uncut.count ||
				   run.names[i].second * NS_PER_SECOND < options->cut->from_ns);

		vec_push(&plan.parts, may_be_cut
					      ? longest_part(run, i, INTERVALS, 0)
					      : longest_part(uncut, i, coarseness, most_seconds));
		vec_last(&plan.parts).may_be_cut = may_be_cut;
		plan.size_bytes += vec_last(&plan.parts).size_bytes;
		plan.largest_bytes = MAX(plan.largest_bytes, vec_last(&plan.parts).size_bytes);
	}
	return plan;
}

static bool is_affordable(const struct plan *plan, const struct sum_options *options)
{
	return !options->most_exact_bytes ||
	       (plan->size_bytes <= options->most_exact_bytes &&
		(!options->memory_bytes ||
		 plan->largest_bytes <= options->memory_bytes / MEMORY_PER_FILE_BYTE));
}

static bool reads_times(const struct sum_options *options)
{
	return options->times != TIMES_UNWANTED && options->times != TIMES_ONLY_SPANS;
}

static struct plan make_plan(struct interval_run run, const struct sum_options *options)
{
	enum coarseness coarseness = options->task_ids == TASK_IDS_UNWANTED && !reads_times(options)
					     ? ROLLUPS
					     : INTERVALS;

	for (;; coarseness++) {
		struct plan plan = plan_with(run, coarseness, options);

		if (options->task_ids == TASK_IDS_NEEDED || options->times == TIMES_NEEDED ||
		    coarseness == DAY_SUMMARIES ||
		    (coarseness == SUMMARIES ? plan.size_bytes <= MOST_SUMMARY_BYTES
					     : is_affordable(&plan, options)))
			return plan;
		plan_deinit(&plan);
	}
}

uint64_t run_sum_bytes(struct interval_run run, const struct sum_options *options)
{
	SCOPED(plan_deinit) struct plan plan = make_plan(run, options);

	return plan.size_bytes;
}

/* The parts that one thread adds up. */
struct share {
	const struct sum_options *options;
	const struct part *parts, *end;
	size_t most_nodes; /* or 0 */
	bool keeps_task_ids;

	bool has_thread;
	pthread_t thread;
	struct run_sum sum;
	struct error *failure;
};

static size_t node_count(const struct profile *profile)
{
	return profile->nodes.count + profile->samples.count;
}

/* Thins to half the limit or so, which leaves room to grow. */
static struct error *fit(const struct share *share, struct profile **profile)
{
	while (share->most_nodes && node_count(*profile) > share->most_nodes) {
		AUTO(profile_free) struct profile *large = *profile;
		double kept = (double)share->most_nodes / 2 / (double)node_count(large);

		*profile = profile_thinned(
			large,
			(struct thinning_options){(size_t)(kept * (double)large->samples.count),
						  share->options->task_ids != TASK_IDS_NEEDED,
						  .keeps_times = true});
		if (node_count(*profile) > MAX(share->most_nodes, node_count(large) / 8 * 7))
			return error_system(E2BIG,
					    "too many different labels for the memory at hand");
	}
	if (share->most_nodes)
		profile_bound_times(*profile, share->most_nodes * TIMES_PER_NODE);
	return NULL;
}

/* Takes `part` over. */
static struct error *add_profile(struct share *share, struct profile *part)
{
	struct error *err = NULL;

	if (share->options->times >= TIMES_OR_SPANS && !part->times.count)
		profile_spread_times(part);
	if (!share->sum.profile) {
		share->sum.profile = part;
	} else {
		err = fit(share, &part) ?: profile_merge(&share->sum.profile, part);
		profile_free(part);
	}
	return err ?: fit(share, &share->sum.profile);
}

/* Replaces an interval by its part in the range, or by NULL if it lies before and adds nothing. */
static struct error *cut_interval(const struct sum_options *options, struct profile **profile)
{
	const struct store_range *range = options->cut;
	uint64_t start_ns = (*profile)->start_ns, end_ns = start_ns + (*profile)->duration_ns;
	bool is_before = start_ns < range->from_ns && end_ns <= range->from_ns;

	if ((*profile)->times.count)
		end_ns = MAX(end_ns, start_ns + (profile_extent_ms(*profile) - 1) * NS_PER_MS + 1);
	if (start_ns < range->from_ns || end_ns > range->to_ns) {
		AUTO(profile_free) struct profile *whole = TAKE(*profile);

		if (whole->total && !whole->times.count && !is_before) {
			struct error *err = error_new(
				"--exact: the interval of %s has no sample times to cut it by; leave --exact out to take it whole",
				format_timestamp_local(start_ns).text);

			err->code = ETIME;
			return err;
		}
		*profile = profile_sliced(
			whole, (struct slice){true, range->from_ns - MIN(range->from_ns, start_ns),
					      range->to_ns - MIN(range->to_ns, start_ns)});
	}
	if (is_before && !(*profile)->total) {
		profile_free(TAKE(*profile));
		return NULL;
	}
	if (is_before) { /* What it has lost, it lost in its own span. */
		memset((*profile)->losses, 0, sizeof((*profile)->losses));
		(*profile)->resolution.untimed = 0;
	}
	if (!reads_times(options)) {
		vec_deinit(&(*profile)->times);
		(*profile)->resolution.time_step_ms = 0;
	}
	return NULL;
}

static struct error *add_interval(struct share *share, const char *dir, struct interval_name name,
				  bool may_be_cut)
{
	const struct sum_options *options = share->options;
	struct profile *profile = NULL;

	if (options->is_ended && *options->is_ended)
		return error_system(ECANCELED, "%s", dir);

	struct store_part wanted = {options->kind, .is_for_views = !share->keeps_task_ids,
				    .keeps_times = may_be_cut || reads_times(options)};
	AUTO(error_free) struct error *err = interval_read(dir, name, wanted, &profile);
	AUTO(free) char *path = interval_path(dir, name, STORE_ENDING);

	if (!err && may_be_cut && (err = cut_interval(options, &profile)))
		return TAKE(err);
	if (!err)
		return profile ? error_wrap(add_profile(share, profile), "%s", path) : NULL;
	if (err->code == ENODATA)
		return NULL;
	if (options->is_strict)
		return TAKE(err);
	/* Otherwise retention has removed it since it was listed. */
	if (err->code == ENOENT)
		return interval_was_aged(dir, name) ? error_system(EAGAIN, "%s", path) : NULL;
	log_warning("skipped %s", err->text);
	share->sum.damaged_count++;
	return NULL;
}

static struct error *add_part(struct share *share, const struct part *part)
{
	const struct interval_run *members = &part->members;
	struct profile *profile = NULL;
	struct error *err = NULL;

	if (part->rollup_path) {
		AUTO(error_free)
		struct error *damage = store_file_read(
			part->rollup_path, (struct store_part){share->options->kind}, &profile);

		if (damage && damage->code == ENODATA)
			return NULL;
		if (damage && damage->code == ENOENT && !share->options->is_strict &&
		    interval_was_aged(members->dir, members->names[0]))
			return error_system(EAGAIN, "%s", part->rollup_path);
	}
	if (profile) {
		profile->start_ns = interval_start_ns(members->names[0], profile->start_ns);
		return add_profile(share, profile);
	}
	for (size_t i = 0; i < members->count && !err; i++)
		err = add_interval(share, members->dir, members->names[i], part->may_be_cut);
	return err;
}

static void *sum_share(void *context)
{
	struct share *share = context;

	for (const struct part *part = share->parts; part < share->end && !share->failure; part++)
		share->failure = add_part(share, part);
	return NULL;
}

static size_t choose_thread_count(const struct plan *plan, const struct sum_options *options)
{
	uint64_t count = MIN(plan->parts.count, plan->size_bytes / FEWEST_BYTES_PER_THREAD);

	if (options->memory_bytes && plan->largest_bytes)
		count = MIN(count,
			    options->memory_bytes / MEMORY_PER_FILE_BYTE / plan->largest_bytes / 2);
	count = MIN(count, (uint64_t)MIN(sysconf(_SC_NPROCESSORS_ONLN), MOST_THREADS));
	return options->uses_threads ? MAX(count, 1) : 1;
}

struct error *run_sum(struct interval_run run, const struct sum_options *options,
		      struct run_sum *ret)
{
	SCOPED(plan_deinit) struct plan plan = make_plan(run, options);
	size_t count = choose_thread_count(&plan, options);
	struct share shares[MOST_THREADS] = {0};
	uint64_t shared_bytes = 0;

	for (size_t i = 0, next = 0; i < count; i++) {
		struct share *share = &shares[i];
		bool is_last = i + 1 == count;

		*share = (struct share){
			options, plan.parts.items + next, .keeps_task_ids = plan.keeps_task_ids,
			.most_nodes = options->memory_bytes / MEMORY_PER_NODE / count};
		while (next < plan.parts.count &&
		       (is_last || shared_bytes < plan.size_bytes / count * (i + 1)))
			shared_bytes += plan.parts.items[next++].size_bytes;
		share->end = plan.parts.items + next;
		share->has_thread = !is_last && !thread_start(&share->thread, sum_share, share);
		if (!share->has_thread)
			sum_share(share);
	}

	struct share all = {options, .most_nodes = options->memory_bytes / MEMORY_PER_NODE};
	for (struct share *share = shares; share < shares + count; share++) {
		if (share->has_thread)
			pthread_join(share->thread, NULL);
		if (!all.failure)
			all.failure = TAKE(share->failure);
		if (!all.failure && share->sum.profile)
			all.failure = add_profile(&all, TAKE(share->sum.profile));
		error_free(share->failure);
		profile_free(share->sum.profile);
		all.sum.damaged_count += share->sum.damaged_count;
	}
	if (all.failure)
		profile_free(all.sum.profile);
	else
		*ret = all.sum;
	return all.failure;
}

struct error *run_sum_kinds(struct interval_run run, const atomic_bool *is_ended,
			    struct kind_profiles *ret)
{
	struct error *err = NULL;

	for (enum profile_kind kind = 0; kind < KIND_COUNT && !err; kind++) {
		struct sum_options options = {kind,
					      TASK_IDS_UNWANTED,
					      DAEMON_EXACT_BYTES,
					      budget_bytes(BUDGET_STACKS) / PARTS_OF_STACK_BUDGET,
					      .is_strict = true,
					      .is_ended = is_ended};
		struct run_sum sum = {0};

		err = run_sum(run, &options, &sum);
		ret->of[kind] = sum.profile;
	}
	return err || ret->of[KIND_CPU] ? err : error_new("no interval has a CPU profile");
}
