#include "agent/store/rollup.h"

#include <errno.h>
#include <sys/param.h>
#include <zlib.h>

#include "base/log.h"
#include "base/quantity.h"
#include "base/thread.h"
#include "profile/merge.h"

#define ROLLUP_ENDING ".rollup"

/* Bounds the daemon's memory. A period with a larger call tree is read from its parts. */
enum { MOST_ROLLUP_NODES = 1 << 20 };

enum { MOST_THREADS = 4, FEWEST_PER_THREAD = 16 };

static const uint32_t period_seconds[] = {60 * 60, 10 * 60}; /* longest first */

/* Task ids differ for every short-lived process, so with them a sum is as large as its parts. */
bool rollups_keep(const text_vec *label_keys)
{
	if (!label_keys)
		return false;
	vec_foreach (key, label_keys)
		if (label_is_task_id(span_of(*key)))
			return false;
	return true;
}

/* The start of `run`, as far as it lies in one period. */
static struct interval_run first_period(struct interval_run run, uint32_t seconds)
{
	size_t count = 0;

	while (count < run.count &&
	       run.names[count].second / seconds == run.names[0].second / seconds)
		count++;
	return (struct interval_run){run.dir, run.names, count};
}

static struct interval_run run_skip(struct interval_run run, size_t count)
{
	return (struct interval_run){run.dir, run.names + count, run.count - count};
}

/* HHMMSS.SECONDS.CHECKSUM.rollup, by the first member. */
static char *rollup_path(struct interval_run members, uint32_t seconds)
{
	uLong checksum = 0;

	for (size_t i = 0; i < members.count; i++) {
		uint64_t facts[] = {interval_key(members.names[i]),
				    interval_size(members.dir, members.names[i], STORE_ENDING)};

		checksum = crc32_z(checksum, (const Bytef *)facts, sizeof(facts));
	}

	AUTO(free) char *ending = xasprintf(".%u.%08lx" ROLLUP_ENDING, seconds, checksum);
	return interval_path(members.dir, members.names[0], ending);
}

bool rollup_parse_name(const char *file, uint64_t day, uint64_t *ret_second)
{
	struct span rest = span_of(file);
	struct interval_name first;
	uint64_t number;

	if (!interval_name_take(&rest, day, &first) || !span_drop_prefix(&rest, SPAN(".")) ||
	    !span_drop_suffix(&rest, SPAN(ROLLUP_ENDING)))
		return false;
	*ret_second = first.second;
	return parse_decimal(span_cut(&rest, '.'), &number) && parse_hex(rest, &number);
}

/* Takes `part` over. */
static struct error *add_part(struct run_sum *sum, struct profile *part)
{
	AUTO(profile_free) struct profile *owned = part;
	struct error *err = NULL;

	if (sum->profile)
		err = profile_merge(&sum->profile, part);
	else
		sum->profile = TAKE(owned);
	if (!err && sum->most_nodes &&
	    sum->profile->nodes.count + sum->profile->samples.count > sum->most_nodes)
		return error_system(E2BIG, "too many stacks");
	return err;
}

/*
 * Reads the longest roll-up that the run starts with, unless it lacks the metric, and returns how
 * many intervals it stands for. A damaged one counts as missing.
 */
static size_t read_rollup(struct interval_run run, enum profile_kind kind, struct profile **ret)
{
	for (size_t i = 0; i < ARRAY_SIZE(period_seconds); i++) {
		struct interval_run members = first_period(run, period_seconds[i]);
		AUTO(free) char *path = rollup_path(members, period_seconds[i]);
		AUTO(error_free)
		struct error *err = store_file_read(path, (struct store_part){kind}, ret);

		if (!err)
			(*ret)->start_ns = interval_start_ns(members.names[0], (*ret)->start_ns);
		if (!err || err->code == ENODATA)
			return members.count;
	}
	return 0;
}

static struct error *add_interval(struct run_sum *sum, const char *dir, struct interval_name name)
{
	struct profile *part = NULL;
	struct store_part wanted = {sum->kind, .is_for_views = sum->uses_rollups};
	AUTO(error_free) struct error *err = interval_read(dir, name, wanted, &part);

	if (!err) {
		AUTO(free) char *path = interval_path(dir, name, STORE_ENDING);

		return error_wrap(add_part(sum, part), "%s", path);
	}
	/* Retention may have removed it since it was listed. */
	if (err->code == ENODATA || (err->code == ENOENT && !sum->is_strict))
		return NULL;
	if (sum->is_strict)
		return TAKE(err);
	log_warning("skipped %s", err->text);
	sum->damaged_count++;
	return NULL;
}

static struct error *add_run(struct run_sum *sum, struct interval_run run)
{
	struct error *err = NULL;

	for (size_t count; run.count && !err; run = run_skip(run, count)) {
		struct profile *rollup = NULL;

		count = sum->uses_rollups ? read_rollup(run, sum->kind, &rollup) : 0;
		if (rollup)
			err = add_part(sum, rollup);
		if (count)
			continue;
		count = first_period(run, period_seconds[ARRAY_SIZE(period_seconds) - 1]).count;
		for (size_t i = 0; i < count && !err; i++)
			err = add_interval(sum, run.dir, run.names[i]);
	}
	return err;
}

struct share {
	struct interval_run run;
	struct run_sum sum;
	struct error *failure;
	pthread_t thread;
	bool has_thread;
};

static void *sum_share(void *context)
{
	struct share *share = context;

	share->failure = add_run(&share->sum, share->run);
	return NULL;
}

/* How many intervals at the start of `run` belong together, for the sake of a roll-up. */
static size_t first_part(struct interval_run run)
{
	struct interval_run longest = first_period(run, period_seconds[0]);
	AUTO(free) char *path = rollup_path(longest, period_seconds[0]);

	return store_file_size(path) ? longest.count : first_period(run, period_seconds[1]).count;
}

/* About one of `parts` equal parts off the front of `run`. No roll-up is cut in two. */
static struct interval_run first_share(struct interval_run run, size_t parts, bool uses_rollups)
{
	size_t wanted = MIN(run.count, MAX(run.count / parts, FEWEST_PER_THREAD));
	size_t count = uses_rollups && wanted < run.count ? 0 : wanted;

	while (count < wanted)
		count += first_part(run_skip(run, count));
	return (struct interval_run){run.dir, run.names, count};
}

struct error *run_sum_add(struct run_sum *sum, struct interval_run run)
{
	size_t most = (size_t)MIN(MAX(sysconf(_SC_NPROCESSORS_ONLN), 1), MOST_THREADS);
	struct share shares[MOST_THREADS] = {0};
	struct error *err = NULL;
	size_t count = 0;

	for (; run.count; count++) {
		struct share *share = &shares[count];

		share->run = first_share(run, most - count, sum->uses_rollups);
		share->sum = (struct run_sum){sum->kind, sum->uses_rollups,
					      .most_nodes = sum->most_nodes};
		run = run_skip(run, share->run.count);
		share->has_thread = run.count && !thread_start(&share->thread, sum_share, share);
		if (!share->has_thread)
			sum_share(share);
	}
	for (struct share *share = shares; share < shares + count; share++) {
		if (share->has_thread)
			pthread_join(share->thread, NULL);
		if (!err)
			err = TAKE(share->failure);
		if (!err && share->sum.profile)
			err = add_part(sum, TAKE(share->sum.profile));
		error_free(share->failure);
		profile_free(share->sum.profile);
		sum->damaged_count += share->sum.damaged_count;
	}
	return err;
}

/* False if the members cannot be summed: then queries read them, and say what is wrong. */
static bool sum_members(struct interval_run members, enum profile_kind kind, struct profile **ret)
{
	struct run_sum sum = {kind, .uses_rollups = true, .is_strict = true,
			      .most_nodes = MOST_ROLLUP_NODES};
	AUTO(error_free) struct error *err = add_run(&sum, members);

	*ret = sum.profile;
	return !err;
}

static struct error *write_rollup(struct interval_run members, uint32_t seconds, uint64_t *bytes)
{
	SCOPED(kind_profiles_deinit) struct kind_profiles sums = {0};
	SCOPED(buffer_deinit) struct buffer content = {0};

	if (members.count < 2)
		return NULL;
	for (enum profile_kind kind = 0; kind < KIND_COUNT; kind++)
		if (!sum_members(members, kind, &sums.of[kind]))
			return NULL;
	store_file_encode(&sums, &content);
	*bytes += content.size;

	AUTO(free) char *path = rollup_path(members, seconds);
	return store_write_file(path, buffer_span(&content));
}

struct error *rollups_write(const char *dir, uint64_t second, uint64_t now_second,
			    uint64_t *ret_bytes)
{
	SCOPED(vec_deinit) interval_name_vec names = {0};
	struct error *err = NULL;

	*ret_bytes = 0;
	for (size_t i = ARRAY_SIZE(period_seconds); i > 0 && !err; i--) {
		uint32_t seconds = period_seconds[i - 1];

		if (now_second / seconds == second / seconds)
			break;
		if (!names.count)
			err = store_list_day(dir, second / SECONDS_PER_DAY, &names);

		struct interval_run run = {dir, names.items, names.count};
		while (run.count && run.names[0].second / seconds < second / seconds)
			run = run_skip(run, 1);
		if (!err)
			err = write_rollup(first_period(run, seconds), seconds, ret_bytes);
	}
	return err;
}
