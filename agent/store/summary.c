#include "agent/store/summary.h"

#include "agent/store/sum.h"
#include "agent/test_limits.h"
#include "profile/thin.h"

/* A week of ten-minute files of a compiler's stacks is about a quarter of the default size. */
enum { MINUTE_STACKS = 4096, TEN_MINUTES_FACTOR = 4, HOUR_FACTOR = 12 };

/* An interval gets a summary if it has this many times the stacks of one. */
enum { WORTHWHILE_FACTOR = 4 };

size_t summary_stack_count(uint64_t duration_ns)
{
	size_t count = test_limit("summary-stacks", MINUTE_STACKS);
	uint64_t seconds = duration_ns / NS_PER_SECOND;

	if (seconds > 2 * TEN_MINUTES)
		return count * HOUR_FACTOR;
	return seconds > 2 * 60 ? count * TEN_MINUTES_FACTOR : count;
}

static struct profile *thinned(const struct profile *profile)
{
	return profile_thinned(profile, (struct thinning_options){
						summary_stack_count(profile->duration_ns), true});
}

static bool is_too_large(const struct profile *profile, size_t factor)
{
	return profile &&
	       profile->samples.count > factor * summary_stack_count(profile->duration_ns);
}

void summary_thin(struct kind_profiles *profiles)
{
	for (enum profile_kind kind = 0; kind < KIND_COUNT; kind++) {
		if (!is_too_large(profiles->of[kind], 1))
			continue;

		AUTO(profile_free) struct profile *large = profiles->of[kind];
		profiles->of[kind] = thinned(large);
	}
}

void summary_make(const struct kind_profiles *interval, struct kind_profiles *ret)
{
	bool is_worthwhile = false;

	for (enum profile_kind kind = 0; kind < KIND_COUNT; kind++)
		is_worthwhile |= is_too_large(interval->of[kind], WORTHWHILE_FACTOR);
	for (enum profile_kind kind = 0; kind < KIND_COUNT; kind++)
		ret->of[kind] =
			is_worthwhile && interval->of[kind] ? thinned(interval->of[kind]) : NULL;
}

struct error *summary_write(const char *dir, struct interval_name name,
			    const struct kind_profiles *summary, uint64_t *used_bytes)
{
	SCOPED(rollup_contents_deinit) struct rollup_contents contents = {0};
	uint64_t size_bytes = interval_size(dir, name, STORE_ENDING);

	if (summary->of[KIND_CPU])
		store_file_encode(summary, &contents.of[ROLLUP_SUMMARY]);
	return rollups_write((struct interval_run){dir, &name, 1, &size_bytes}, PERIOD_OF_ONE,
			     &contents, used_bytes);
}

static bool is_exact(const struct kind_profiles *profiles)
{
	for (enum profile_kind kind = 0; kind < KIND_COUNT; kind++)
		if (profiles->of[kind] && profiles->of[kind]->resolution.grain)
			return false;
	return true;
}

void rollups_make(struct interval_run members, const atomic_bool *is_ended,
		  struct rollup_contents *ret)
{
	SCOPED(kind_profiles_deinit) struct kind_profiles sums = {0};
	AUTO(error_free) struct error *err = run_sum_kinds(members, is_ended, &sums);

	if (err)
		return;
	if (is_exact(&sums))
		store_file_encode(&sums, &ret->of[ROLLUP_EXACT]);
	summary_thin(&sums);
	if (!is_exact(&sums))
		store_file_encode(&sums, &ret->of[ROLLUP_SUMMARY]);
}

struct error *rollups_write(struct interval_run members, uint32_t seconds,
			    const struct rollup_contents *contents, uint64_t *used_bytes)
{
	for (enum rollup_form form = 0; form < ROLLUP_FORM_COUNT; form++) {
		if (!contents->of[form].size)
			continue;

		AUTO(free) char *path = rollup_path(members, seconds, form);
		struct error *err = store_write_file(path, buffer_span(&contents->of[form]));
		if (err)
			return err;
		*used_bytes += contents->of[form].size;
	}
	return NULL;
}

void rollup_contents_deinit(struct rollup_contents *contents)
{
	for (enum rollup_form form = 0; form < ROLLUP_FORM_COUNT; form++)
		buffer_deinit(&contents->of[form]);
}
