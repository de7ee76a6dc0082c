#include "profile/times.h"

#include <sys/param.h>

#include "base/clock.h"
#include "profile/copier.h"

enum { FIRST_TIME_STEP_MS = 20 };

void time_index_init(struct time_index *index, const struct profile *profile)
{
	const struct sample_time *times = profile->times.items;
	uint32_t *firsts = xcalloc(profile->samples.count + 1, sizeof(*firsts));

	*index = (struct time_index){firsts, xcalloc(profile->times.count, sizeof(uint32_t))};
	for (size_t i = 0; i < profile->times.count; i++)
		firsts[times[i].sample]++;
	for (size_t i = 0; i < profile->samples.count; i++)
		firsts[i + 1] += firsts[i];
	for (size_t i = profile->times.count; i--;)
		index->order[--firsts[times[i].sample]] = (uint32_t)i;
}

void time_index_deinit(struct time_index *index)
{
	free(index->firsts);
	free(index->order);
}

uint64_t time_value_before(const struct sample_time *time, uint64_t ms)
{
	return ms <= time->ms ? 0
			      : share_of_value(time->value, MIN(ms, time_end_ms(time)) - time->ms,
					       (uint64_t)time->more_ms + 1);
}

uint64_t profile_untimed(const struct profile *profile)
{
	uint64_t untimed = profile->total;

	vec_foreach (time, &profile->times)
		untimed -= MIN(untimed, time->value);
	return untimed;
}

static uint64_t ms_rounded_up(uint64_t ns)
{
	return ns / NS_PER_MS + (ns % NS_PER_MS != 0);
}

uint64_t profile_extent_ms(const struct profile *profile)
{
	uint64_t extent_ms = ms_rounded_up(profile->duration_ns);

	vec_foreach (time, &profile->times)
		extent_ms = MAX(extent_ms, time_end_ms(time));
	return extent_ms;
}

struct error *profile_check_times(const struct profile *profile)
{
	if (profile->times.count || !profile->total)
		return NULL;
	return error_advise(error_new("this profile has no sample times"),
			    "our captures' .pb.gz, the store's newer intervals, perf's files, "
			    ".cpuprofile, traces, V8 logs and samply's files have them");
}

struct profile *profile_sliced(const struct profile *profile, struct slice slice)
{
	uint64_t from_ms = ms_rounded_up(slice.from_ns), to_ms = ms_rounded_up(slice.to_ns);
	uint64_t end_ns = MIN(slice.to_ns, profile->duration_ns);
	struct profile *sliced = profile_new_like(profile);
	SCOPED(copier_deinit) struct copier copier;
	AUTO(free) uint32_t *copies = xcalloc(profile->samples.count, sizeof(*copies));
	AUTO(free) uint64_t *values = xcalloc(profile->samples.count, sizeof(*values));

	sliced->start_ns += profile->start_ns ? from_ms * NS_PER_MS : 0;
	sliced->duration_ns = end_ns - MIN(end_ns, slice.from_ns);
	sliced->unrecorded_ns =
		share_of_value(profile->unrecorded_ns, sliced->duration_ns, profile->duration_ns);
	sliced->resolution.untimed += profile_untimed(profile);
	vec_foreach (time, &profile->times) {
		uint64_t value = time_value_before(time, to_ms) - time_value_before(time, from_ms);
		uint64_t first_ms = MAX(time->ms, from_ms);

		values[time->sample] += value;
		if (value)
			vec_push(&sliced->times,
				 (struct sample_time){
					 (uint32_t)(first_ms - from_ms),
					 (uint32_t)(MIN(time_end_ms(time), to_ms) - first_ms - 1),
					 time->sample, value});
	}

	copier_init(&copier, profile, sliced);
	for (size_t i = 0; i < profile->samples.count; i++) {
		const struct sample *sample = &profile->samples.items[i];

		if (values[i])
			copies[i] = profile_add(sliced, copier_stack(&copier, sample->stack),
						copier_labels(&copier, sample->labels), values[i]);
	}
	vec_foreach (time, &sliced->times)
		time->sample = copies[time->sample];
	return sliced;
}

void profile_spread_times(struct profile *profile)
{
	uint64_t length_ms = MAX(profile->duration_ns / NS_PER_MS, 1);

	for (uint32_t i = 0; i < profile->samples.count; i++)
		profile_add_time(profile, i, 0, length_ms - 1, profile->samples.items[i].value);
	profile->resolution.time_step_ms = profile->total ? length_ms : 0;
}

void profile_delay_times(struct profile *profile, uint64_t ms)
{
	size_t count = ms ? profile->times.count : 0;

	profile->times.count -= count;
	for (size_t i = 0; i < count; i++) {
		struct sample_time time = profile->times.items[i];

		profile_add_time(profile, time.sample, time.ms + ms, time.more_ms, time.value);
	}
}

static void join_times(struct profile *profile, uint64_t step_ms)
{
	SCOPED(idmap_deinit) struct idmap numbers = {0}; /* by sample and step: index plus one */
	struct sample_time *times = profile->times.items;
	size_t kept = 0;

	for (size_t i = 0; i < profile->times.count; i++) {
		struct sample_time time = times[i];
		uint64_t *number =
			time.more_ms < step_ms
				? idmap_slot(&numbers,
					     idmap_pair(time.sample, (uint32_t)(time.ms / step_ms)))
				: &(uint64_t){0};

		if (!*number) {
			times[kept++] = time;
			*number = kept;
			continue;
		}

		struct sample_time *joined = &times[*number - 1];
		uint64_t end_ms = MAX(time_end_ms(joined), time_end_ms(&time));
		joined->ms = MIN(joined->ms, time.ms);
		joined->more_ms = (uint32_t)(end_ms - joined->ms - 1);
		joined->value += time.value;
	}
	profile->times.count = kept;
}

void profile_bound_times(struct profile *profile, size_t most)
{
	uint64_t step_ms = MAX(profile->resolution.time_step_ms, FIRST_TIME_STEP_MS);

	most = MAX(most, 2 * profile->samples.count);
	if (profile->times.count <= most)
		return;
	for (;; step_ms *= 2) {
		join_times(profile, step_ms);
		if (profile->times.count <= most / 4 * 3 || step_ms > UINT32_MAX)
			break;
	}
	profile->resolution.time_step_ms = step_ms;
}
