#include "agent/store/reader.h"

#include <errno.h>

#include "agent/store/index.h"
#include "agent/store/rollup.h"
#include "base/log.h"
#include "base/timestamp.h"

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
	vec_foreach (name, &names) {
		if (name->second < from_second && ret->count && vec_last(ret).second < name->second)
			ret->count = 0;
		if (name->second * NS_PER_SECOND < range->to_ns)
			vec_push(ret, *name);
	}
	return NULL;
}

static bool is_surely_within(const struct store_range *range, struct interval_name name)
{
	return name.second * NS_PER_SECOND >= range->from_ns &&
	       (name.second + 1) * NS_PER_SECOND <= range->to_ns;
}

/* False too when it is damaged, which is said. */
static bool look_up_within(const struct store_range *range, struct index_reader *index,
			   struct interval_name name, struct index_entry *ret)
{
	AUTO(error_free) struct error *err = index_lookup(index, name, ret);

	if (err && err->code != ENOENT)
		log_warning("skipped %s", err->text);
	return !err && ret->start_ns < range->to_ns &&
	       (ret->start_ns >= range->from_ns ||
		ret->duration_ns > range->from_ns - ret->start_ns);
}

typedef void entry_visitor(void *context, struct interval_name name,
			   const struct index_entry *entry);

static struct error *visit_entries(const struct store_range *range, entry_visitor *visit,
				   void *context)
{
	SCOPED(vec_deinit) interval_name_vec names = {0};
	SCOPED(index_reader_deinit) struct index_reader index = {.dir = range->dir};
	struct error *err = list_candidates(range, &names);

	vec_foreach (name, &names) {
		struct index_entry entry;

		if (look_up_within(range, &index, *name, &entry))
			visit(context, *name, &entry);
	}
	return err;
}

struct listing {
	enum profile_kind kind;
	store_interval_vec *intervals;
};

static void list_entry(void *context, struct interval_name name, const struct index_entry *entry)
{
	struct listing *listing = context;

	vec_push(listing->intervals,
		 (struct store_interval){entry->start_ns, entry->duration_ns,
					 entry->totals[listing->kind], entry->size_bytes});
}

struct error *store_list(const struct store_range *range, store_interval_vec *ret)
{
	return visit_entries(range, list_entry, &(struct listing){range->kind, ret});
}

struct share_walk {
	enum profile_kind kind;
	const char *label_key;
	store_share_visitor *visit;
	void *context;
};

static void walk_shares(void *context, struct interval_name name, const struct index_entry *entry)
{
	const struct share_walk *walk = context;

	index_visit_shares(entry, walk->kind, walk->label_key, walk->visit, walk->context);
}

struct error *store_totals(const struct store_range *range, const char *label_key,
			   store_share_visitor *visit, void *context)
{
	return visit_entries(range, walk_shares,
			     &(struct share_walk){range->kind, label_key, visit, context});
}

struct error *store_read_interval(const struct store_range *range, uint64_t start_ns,
				  struct profile **ret)
{
	uint64_t second = start_ns / NS_PER_SECOND;
	SCOPED(vec_deinit) interval_name_vec names = {0};
	struct error *err = store_list_day(range->dir, second / SECONDS_PER_DAY, &names);

	vec_foreach (name, &names) {
		AUTO(profile_free) struct profile *profile = NULL;

		if (name->second != second)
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
			"%s holds no profiles; start 'flameagent daemon', or name its --dir",
			range->dir);
	return error_new("%s holds nothing from %s to %s; its first interval began %s, its last %s",
			 range->dir, format_timestamp_local(range->from_ns).text,
			 range->to_ns < INT64_MAX ? format_timestamp_local(range->to_ns).text
						  : "its end",
			 format_timestamp_local(all.items[0].second * NS_PER_SECOND).text,
			 format_timestamp_local(vec_last(&all).second * NS_PER_SECOND).text);
}

static struct error *list_members(const struct store_range *range, interval_name_vec *ret)
{
	SCOPED(vec_deinit) interval_name_vec names = {0};
	SCOPED(index_reader_deinit) struct index_reader index = {.dir = range->dir};
	struct error *err = list_candidates(range, &names);

	vec_foreach (name, &names) {
		struct index_entry entry;

		if (is_surely_within(range, *name) || look_up_within(range, &index, *name, &entry))
			vec_push(ret, *name);
	}
	return err || ret->count ? err : store_explain_empty(range);
}

struct error *store_query(const struct store_range *range, const text_vec *label_keys,
			  struct profile **ret)
{
	SCOPED(vec_deinit) interval_name_vec names = {0};
	struct error *err = list_members(range, &names);

	if (err)
		return err;

	struct run_sum sum = {range->kind, .uses_rollups = rollups_keep(label_keys),
			      .most_nodes = range->most_nodes};
	err = run_sum_add(&sum, (struct interval_run){range->dir, names.items, names.count});

	AUTO(profile_free) struct profile *profile = sum.profile;
	if (err)
		return error_advise(err, "choose a shorter range");
	if (!profile && kinds[range->kind].option && sum.damaged_count < names.count)
		return error_new("%s holds no %s time in that range; the daemon records it with %s",
				 range->dir, kinds[range->kind].words, kinds[range->kind].option);
	if (!profile)
		return error_new("%s: no interval in that range can be read", range->dir);
	profile->losses[LOSS_SKIPPED_INPUT] += sum.damaged_count;
	*ret = TAKE(profile);
	return NULL;
}
