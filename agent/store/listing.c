#include "agent/store/listing.h"

#include <sys/param.h>

enum { MOST_LISTINGS = 16 };

struct day_listing {
	uint64_t day;
	interval_name_vec *names;
};

static void collect_interval(void *context, const char *file)
{
	struct day_listing *listing = context;
	struct span rest = span_of(file);
	struct interval_name name;

	if (interval_name_take(&rest, listing->day, &name) && span_equal(rest, SPAN(STORE_ENDING)))
		vec_push(listing->names, name);
}

static int compare_names(const void *left, const void *right)
{
	const struct interval_name *a = left, *b = right;

	return COMPARE(a->second, b->second)
		       ?: COMPARE(a->serial, b->serial) ?: COMPARE(b->span_seconds, a->span_seconds);
}

/* A folder that is read during ageing may show neither the members nor what replaced them. */
static struct error *list_until_steady(const char *dir, uint64_t day, interval_name_vec *ret)
{
	AUTO(free) char *path = store_day_path(dir, day, "");

	for (int round = 0; round < MOST_LISTINGS; round++) {
		SCOPED(vec_deinit) interval_name_vec earlier = *ret;

		*ret = (interval_name_vec){0};

		struct error *err =
			store_visit_folder(path, collect_interval, &(struct day_listing){day, ret});
		vec_sort(ret, compare_names);
		if (err || (ret->count == earlier.count &&
			    (!ret->count ||
			     !memcmp(ret->items, earlier.items, ret->count * sizeof(*ret->items)))))
			return err;
	}
	return NULL;
}

/* Someone else's file may have a name like ours, and must hide nothing. */
static bool is_ours(const char *dir, struct interval_name name)
{
	AUTO(free) char *path = interval_path(dir, name, STORE_ENDING);

	/* One that is gone has just been aged further. */
	return store_file_is_ours(path) || !interval_exists(dir, name);
}

struct error *store_list_whole_day(const char *dir, uint64_t day, interval_name_vec *ret,
				   interval_name_vec *ret_covered)
{
	SCOPED(vec_deinit) interval_name_vec all = {0};
	SCOPED(vec_deinit) interval_name_vec aged = {0};
	struct error *err = list_until_steady(dir, day, &all);

	vec_foreach (name, &all)
		if (interval_is_aged(*name))
			vec_push(&aged, *name);
	vec_foreach (name, &all) {
		bool is_covered = false;

		vec_foreach (cover, &aged)
			is_covered = is_covered ||
				     (interval_covers(*cover, *name) && is_ours(dir, *cover));
		vec_push(is_covered ? ret_covered : ret, *name);
	}
	return err;
}

struct error *store_list_day(const char *dir, uint64_t day, interval_name_vec *ret)
{
	SCOPED(vec_deinit) interval_name_vec covered = {0};

	return store_list_whole_day(dir, day, ret, &covered);
}

/* The highest serial of the aged intervals that cover `name`, or 0. */
static uint32_t highest_cover(const char *dir, struct interval_name name)
{
	SCOPED(vec_deinit) interval_name_vec names = {0};
	uint32_t serial = 0;

	error_free(store_list_day(dir, interval_day(name), &names));
	vec_foreach (each, &names)
		if (interval_covers(*each, name))
			serial = MAX(serial, each->serial);
	return serial;
}

uint32_t store_covered_serial(const char *dir, uint64_t second)
{
	return highest_cover(dir, (struct interval_name){second, 1});
}

bool interval_was_aged(const char *dir, struct interval_name name)
{
	return highest_cover(dir, name);
}
