#include "tests/unit/store_support.h"

#include <ftw.h>
#include <glob.h>

#include "base/log.h"
#include "profile/group.h"

#define EVENING_NS (UINT64_C(1769900400) * NS_PER_SECOND)

const struct view_settings plain_view;
const struct store_detail from_intervals = {TASK_IDS_NEEDED};
const struct store_detail from_rollups = {TASK_IDS_UNWANTED};

/* In memory, since each interval syncs several files. */
static char scratch_folder[] = "/dev/shm/flameagent-store.XXXXXX";

uint64_t minute(uint64_t number)
{
	return EVENING_NS + number * MINUTE_NS;
}

struct profile *one_minute(uint64_t start_ns, uint64_t value)
{
	struct profile *profile = profile_new();
	labels_id labels = profile_with_label(profile, NO_LABELS, SPAN(LABEL_PID), SPAN("7"));

	profile->start_ns = start_ns;
	profile->duration_ns = MINUTE_NS;
	profile_set_period(profile, METRIC_CPU, PERIOD_NS);
	profile_add(profile,
		    profile_push(profile, EMPTY_STACK,
				 profile_named_frame(profile, SPAN("main"), FRAME_NATIVE)),
		    profile_with_label(profile, labels, SPAN(LABEL_PROCESS), SPAN("a\tb")), value);
	return profile;
}

void add_minutes(struct store_writer *writer, uint64_t first, uint64_t end)
{
	for (uint64_t i = first; i < end; i++) {
		AUTO(profile_free) struct profile *cpu = one_minute(minute(i), i + 1);
		AUTO(profile_free) struct profile *off_cpu = one_minute(minute(i), 1000);

		profile_set_metric(off_cpu, METRIC_OFF_CPU, UNIT_MICROSECONDS);
		store_writer_add(writer, &(struct kind_profiles){{cpu, i % 3 ? NULL : off_cpu}});
		store_writer_tidy(writer, minute(i + 1));
		store_writer_settle(writer, UINT64_MAX);
	}
}

void fill(struct store_settings settings, uint64_t first, uint64_t end)
{
	AUTO(store_writer_free) struct store_writer *writer = NULL;

	settings.dir = STORE;
	assert_ok(store_writer_open(&settings, &plain_view, &writer));
	add_minutes(writer, first, end);
}

uint64_t samples_of(uint64_t first, uint64_t end)
{
	return (end * (end + 1) - first * (first + 1)) / 2;
}

uint64_t query(uint64_t from_ns, uint64_t to_ns, bool off_cpu, struct store_detail detail)
{
	AUTO(profile_free) struct profile *profile = NULL;

	assert_ok(store_query(&(struct store_range){STORE, from_ns, to_ns, off_cpu}, detail,
			      &profile));
	return profile ? profile->total : 0;
}

size_t count_files(const char *pattern)
{
	glob_t found = {0};

	glob(pattern, 0, NULL, &found);

	size_t count = found.gl_pathc;
	globfree(&found);
	return count;
}

static uint64_t bytes_found;

static int add_size(const char *path, const struct stat *status, int type, struct FTW *place)
{
	if (type == FTW_F &&
	    (place->level > 1 || (strstr(path, STORE_LATEST) && status->st_nlink == 1)))
		bytes_found += (uint64_t)status->st_size;
	return 0;
}

uint64_t stored_bytes(void)
{
	bytes_found = 0;
	nftw(STORE, add_size, 4, FTW_PHYS);
	return bytes_found;
}

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

int remove_store(void **state)
{
	unsetenv("FLAMEAGENT_TEST_LIMITS");
	return nftw(STORE, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

int enter_store_folder(void **state)
{
	log_set_quiet(true);
	return mkdtemp(scratch_folder) ? chdir(scratch_folder) : -1;
}

int leave_store_folder(void **state)
{
	return rmdir(scratch_folder);
}
