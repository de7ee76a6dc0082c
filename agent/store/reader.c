#include "agent/store/reader.h"

#include <errno.h>
#include <sys/param.h>

#include "agent/store/index.h"
#include "agent/store/sum.h"
#include "base/log.h"
#include "base/quantity.h"
#include "base/timestamp.h"

/* A reading starts again when an interval is aged under its hands. */
enum { MOST_ATTEMPTS = 50 };

/* Reading this much takes several seconds. */
enum { SLOW_BYTES = 32 << 20 };

/* The intervals that begin in the range, behind those of the last second before that has any. */
static struct error *list_candidates(const struct store_range *range, interval_name_vec *ret)
{
	uint64_t from_second = range->from_ns / NS_PER_SECOND;
	SCOPED(vec_deinit) u64_vec days = {0};
	SCOPED(vec_deinit) interval_name_vec names = {0};
	struct error *err = store_check_version(range->dir);

	if (err || (err = store_list_days(range->dir, &days)))
		return err;
	vec_foreach (day, &days) {
		/* No interval lasts longer than a day. */
		if (*day + 1 >= from_second / SECONDS_PER_DAY &&
		    *day <= range->to_ns / NS_PER_SECOND / SECONDS_PER_DAY &&
		    (err = store_list_day(range->dir, *day, &names)))
			return err;
	}

	uint64_t last_before = 0;
	vec_foreach (name, &names)
		if (name->second < from_second)
			last_before = name->second;
	vec_foreach (name, &names)
		if (interval_last_second(*name) >= last_before &&
		    name->second * NS_PER_SECOND < range->to_ns)
			vec_push(ret, *name);
	return NULL;
}

static bool is_surely_within(const struct store_range *range, struct interval_name name)
{
	return name.second * NS_PER_SECOND >= range->from_ns &&
	       (name.second + 1) * NS_PER_SECOND <= range->to_ns;
}

static bool overlaps(const struct store_range *range, const struct index_entry *entry)
{
	return entry->start_ns < range->to_ns &&
	       (entry->start_ns >= range->from_ns ||
		entry->duration_ns > range->from_ns - entry->start_ns);
}

/* One pass over the intervals of a range. */
struct reading {
	const struct store_range *range;
	interval_name_vec names;
	struct index_reader index;
	bool is_outdated; /* one of them has been aged since */
};

static struct error *reading_init(struct reading *reading, const struct store_range *range)
{
	*reading = (struct reading){range, .index.dir = range->dir};
	return list_candidates(range, &reading->names);
}

static void reading_deinit(struct reading *reading)
{
	vec_deinit(&reading->names);
	index_reader_deinit(&reading->index);
}

static struct error *check_outdated(const struct reading *reading)
{
	return reading->is_outdated ? error_system(EAGAIN, "%s", reading->range->dir) : NULL;
}

/* Frees `*err` if another attempt is in order. */
static bool tries_again(struct error **err, int *attempts)
{
	if (!*err || (*err)->code != EAGAIN)
		return false;
	if (++*attempts < MOST_ATTEMPTS) {
		error_free(TAKE(*err));
		return true;
	}
	*err = error_advise(*err, "the store is aged faster than it can be read");
	return false;
}

/* False too when it is damaged, which is said. */
static bool look_up_within(struct reading *reading, struct interval_name name,
			   struct index_entry *ret)
{
	const struct store_range *range = reading->range;
	AUTO(error_free) struct error *err = index_lookup(&reading->index, name, ret);

	if (err && err->code == ENOENT)
		reading->is_outdated = reading->is_outdated || interval_was_aged(range->dir, name);
	else if (err)
		log_warning("skipped %s", err->text);
	return !err && overlaps(range, ret);
}

static struct error *list_once(const struct store_range *range, store_interval_vec *ret)
{
	SCOPED(reading_deinit) struct reading reading;
	struct error *err = reading_init(&reading, range);

	vec_foreach (name, &reading.names) {
		struct index_entry entry;

		if (look_up_within(&reading, *name, &entry))
			vec_push(ret, (struct store_interval){
					      entry.start_ns, entry.duration_ns,
					      entry.totals[range->kind], entry.size_bytes,
					      interval_step_ns(*name, entry.duration_ns),
					      entry.unrecorded_ns,
					      interval_last_second(*name) * NS_PER_SECOND});
	}
	return err ?: check_outdated(&reading);
}

struct error *store_list(const struct store_range *range, store_interval_vec *ret)
{
	size_t count = ret->count;
	int attempts = 0;
	struct error *err;

	do {
		ret->count = count;
		err = list_once(range, ret);
	} while (tries_again(&err, &attempts));
	return err;
}

struct error *store_totals(const struct store_range *range, const char *label_key,
			   store_share_visitor *visit, void *context)
{
	SCOPED(reading_deinit) struct reading reading;
	struct error *err = reading_init(&reading, range);

	vec_foreach (name, &reading.names) {
		struct index_entry entry;

		if (look_up_within(&reading, *name, &entry))
			index_visit_shares(&entry, range->kind, label_key, visit, context);
	}
	return err;
}

struct error *store_read_interval(const struct store_range *range, uint64_t start_ns,
				  struct profile **ret)
{
	uint64_t second = start_ns / NS_PER_SECOND;
	SCOPED(vec_deinit) interval_name_vec names = {0};
	struct error *err = store_list_day(range->dir, second / SECONDS_PER_DAY, &names);

	vec_foreach (name, &names) {
		AUTO(profile_free) struct profile *profile = NULL;

		if (name->second != second || interval_is_aged(*name))
			continue;
		error_free(err);
		err = interval_read(range->dir, *name, (struct store_part){range->kind}, &profile);
		if (!err && profile->start_ns == start_ns) {
			*ret = TAKE(profile);
			return NULL;
		}
	}
	return err ? err
		   : error_system(ENOENT, "%s: the interval of %s", range->dir,
				  format_timestamp_utc(start_ns).text);
}

bool store_holds_file(const char *dir, const char *path)
{
	AUTO(free) char *real_dir = realpath(dir, NULL);
	AUTO(free) char *real_path = realpath(path, NULL);
	struct span rest = span_of(real_path);
	struct interval_name name;

	if (!real_dir || !span_drop_prefix(&rest, span_of(real_dir)) ||
	    !span_drop_prefix(&rest, SPAN("/")))
		return false;
	span_cut(&rest, '/');
	return interval_name_take(&rest, 0, &name) && span_equal(rest, SPAN(STORE_ENDING));
}

struct error *store_explain_empty(const struct store_range *range)
{
	SCOPED(vec_deinit) interval_name_vec all = {0};
	struct error *err = list_candidates(&(struct store_range){range->dir, 0, UINT64_MAX}, &all);

	if (err)
		return err;
	if (!all.count)
		return error_new(
			"%s holds no profiles; start 'flameagent daemon' and wait for its first interval, or name its --dir",
			range->dir);
	return error_new(
		"%s holds nothing from %s to %s; its first interval began %s, its last %s",
		range->dir, format_timestamp_local(range->from_ns).text,
		range->to_ns < INT64_MAX ? format_timestamp_local(range->to_ns).text : "its end",
		format_timestamp_local(all.items[0].second * NS_PER_SECOND).text,
		format_timestamp_local(interval_last_second(vec_last(&all)) * NS_PER_SECOND).text);
}

struct error *store_set_detail(void *field, const char *text)
{
	unsigned index;
	struct error *err =
		option_parse_choice(text, (const char *const[]){"all", "summary", NULL}, &index);

	if (!err)
		*(enum detail_choice *)field = DETAIL_ALL + index;
	return err;
}

enum task_id_need task_id_need_of(const text_vec *label_keys, bool keeps_all)
{
	vec_foreach (key, label_keys)
		if (label_is_task_id(span_of(*key)))
			return TASK_IDS_NEEDED;
	return keeps_all ? TASK_IDS_WELCOME : TASK_IDS_UNWANTED;
}

/*
 * Also gives the longest step that one was aged to. An exact range takes the intervals that end
 * just before it too, for their overrun.
 */
static struct error *list_members(const struct store_range *range, interval_name_vec *ret,
				  uint64_t *ret_step_ns)
{
	struct store_range reach = *range;
	reach.from_ns -= range->is_exact ? MIN(range->from_ns, STORE_LONGEST_OVERRUN_NS) : 0;

	SCOPED(reading_deinit) struct reading reading;
	struct error *err = reading_init(&reading, &reach);
	bool has_any = false;

	*ret_step_ns = 0;
	vec_foreach (name, &reading.names) {
		struct index_entry entry = {0};
		bool is_within = is_surely_within(range, *name);

		if (!is_within && !look_up_within(&reading, *name, &entry))
			continue;
		is_within = is_within || overlaps(range, &entry);
		if (!is_within && interval_is_aged(*name))
			continue;
		has_any |= is_within;
		vec_push(ret, *name);
		if (interval_is_aged(*name) && !entry.duration_ns)
			error_free(index_lookup(&reading.index, *name, &entry));
		*ret_step_ns = MAX(*ret_step_ns, interval_step_ns(*name, entry.duration_ns));
	}
	if (err || (err = check_outdated(&reading)))
		return err;
	return has_any ? NULL : store_explain_empty(range);
}

static void tell_if_slow(struct interval_run run, const struct sum_options *options)
{
	if (options->most_exact_bytes || options->task_ids == TASK_IDS_NEEDED)
		return;

	uint64_t bytes = run_sum_bytes(run, options);
	if (bytes > SLOW_BYTES)
		log_note("reading %s of profiles; --detail summary is quicker",
			 format_size(bytes).text);
}

static struct error *query_once(const struct store_range *range, struct store_detail detail,
				struct profile **ret)
{
	SCOPED(interval_list_deinit) struct interval_list members = {0};
	struct sum_options options = {range->kind,
				      detail.task_ids,
				      detail.most_exact_bytes,
				      detail.memory_bytes,
				      .uses_threads = !detail.is_confined,
				      .times = detail.times,
				      .cut = range->is_exact ? range : NULL};
	struct run_sum sum;
	uint64_t step_ns;
	struct error *err = list_members(range, &members.names, &step_ns);

	if (err)
		return err;

	struct interval_run run = interval_list_measure(&members, range->dir);
	tell_if_slow(run, &options);
	err = run_sum(run, &options, &sum);
	if (err)
		return err->code == EAGAIN || err->code == ETIME
			       ? err
			       : error_advise(err, "choose a shorter range");
	if (!sum.profile && kinds[range->kind].option && sum.damaged_count < run.count)
		return error_new("%s holds no %s time in that range; the daemon records it with %s",
				 range->dir, kinds[range->kind].words, kinds[range->kind].option);
	if (!sum.profile)
		return error_new("%s: no interval in that range can be read", range->dir);
	if (step_ns && detail.task_ids == TASK_IDS_NEEDED)
		log_warning("that range has aged intervals, whose samples have no pid or tid");
	sum.profile->losses[LOSS_SKIPPED_INPUT] += sum.damaged_count;
	sum.profile->resolution.step_ns = step_ns;
	*ret = sum.profile;
	return NULL;
}

struct error *store_query(const struct store_range *range, struct store_detail detail,
			  struct profile **ret)
{
	int attempts = 0;
	struct error *err;

	do
		err = query_once(range, detail, ret);
	while (tries_again(&err, &attempts));
	return err;
}
