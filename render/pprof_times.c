#include "render/pprof_times.h"

#include "base/protobuf.h"
#include "profile/pprof_fields.h"
#include "profile/times.h"

static int compare_times(const void *left, const void *right)
{
	const struct sample_time *a = left, *b = right;

	return COMPARE(a->ms, b->ms) ?: COMPARE(a->more_ms, b->more_ms) ?: COMPARE(a->value, b->value);
}

void pprof_times_encode(const struct profile *profile, const uint32_t *order, struct buffer *out)
{
	SCOPED(time_index_deinit) struct time_index index;
	SCOPED(vec_deinit) VEC(struct sample_time) times = {0};
	struct buffer lists[1 + PPROF_TIMES_LIST_COUNT] = {0};
	bool has_spans = false, has_weights = false;

	time_index_init(&index, profile);
	vec_foreach (time, &profile->times) {
		has_spans |= time->more_ms > 0;
		has_weights |= time->value > 1;
	}
	for (size_t i = 0; i < profile->samples.count; i++) {
		uint32_t last_ms = 0;

		times.count = 0;
		for (uint32_t at = index.firsts[order[i]]; at < index.firsts[order[i] + 1]; at++)
			vec_push(&times, profile->times.items[index.order[at]]);
		vec_sort(&times, compare_times);
		protobuf_add_varint(&lists[PPROF_TIMES_COUNTS], times.count);
		vec_foreach (time, &times) {
			protobuf_add_varint(&lists[PPROF_TIMES_STEPS], time->ms - last_ms);
			last_ms = time->ms;
			if (has_spans)
				protobuf_add_varint(&lists[PPROF_TIMES_MORE_MS], time->more_ms);
			if (has_weights)
				protobuf_add_varint(&lists[PPROF_TIMES_VALUES], time->value - 1);
		}
	}
	for (uint32_t field = 1; field <= PPROF_TIMES_LIST_COUNT; field++) {
		if (lists[field].size)
			protobuf_add_bytes(out, field, buffer_span(&lists[field]));
		buffer_deinit(&lists[field]);
	}
}
