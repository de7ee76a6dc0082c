#include "import/pprof/times.h"

#include "base/protobuf.h"
#include "profile/pprof_fields.h"
#include "profile/times.h"

/* A byte of the file, and so far less of its gzip, can ask for a time. */
enum { MOST_TIMES = 64 << 20 };

static uint64_t next_or_zero(struct cursor *list)
{
	return list->size ? cursor_uleb(list) : 0;
}

static bool read_sample(struct cursor *lists, const struct timed_sample *sample,
			struct profile *profile)
{
	struct sharing sharing = {sample->value, sample->first_value};
	uint64_t count = cursor_uleb(&lists[PPROF_TIMES_COUNTS]);

	if (count > cursor_left(&lists[PPROF_TIMES_STEPS]))
		return false;
	for (uint64_t ms = 0; count--;) {
		uint64_t step_ms = cursor_uleb(&lists[PPROF_TIMES_STEPS]);
		uint64_t more_ms = next_or_zero(&lists[PPROF_TIMES_MORE_MS]);
		uint64_t value = next_or_zero(&lists[PPROF_TIMES_VALUES]);

		if (step_ms > UINT32_MAX || value >= sharing.whole - sharing.parts)
			return false;
		ms += step_ms;
		profile_add_time(profile, sample->sample, ms, more_ms,
				 sharing_next(&sharing, value + 1));
	}
	return true;
}

struct error *pprof_times_read(struct cursor message, const timed_sample_vec *samples,
			       struct profile *profile)
{
	struct cursor lists[1 + PPROF_TIMES_LIST_COUNT] = {0};
	bool is_sound = true;

	for (struct protobuf_field field; protobuf_next(&message, &field);)
		if (field.is_bytes && field.number <= PPROF_TIMES_LIST_COUNT)
			lists[field.number] = field.bytes;
	if (profile->times.count + lists[PPROF_TIMES_STEPS].size > MOST_TIMES)
		return error_new("more than %d MiB of sample times, which is our limit",
				 MOST_TIMES >> 20);
	vec_foreach (sample, samples)
		is_sound = is_sound && read_sample(lists, sample, profile);
	for (uint32_t field = 1; field <= PPROF_TIMES_LIST_COUNT; field++)
		is_sound &= !lists[field].failed && !cursor_left(&lists[field]);
	return is_sound && !message.failed ? NULL : error_new("its sample times are damaged");
}
