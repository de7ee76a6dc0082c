#include "agent/capture/engine.h"

#include "base/quantity.h"

void engine_pass_side_band(const struct engine_setup *setup, struct buffer *batch,
			   const struct perf_record *record, struct span bytes, enum loss lost_as)
{
	switch (record->type) {
	case PERF_RECORD_LOST:
		batch_add_loss(batch, KIND_CPU, lost_as, record->lost);
		batch_add(batch, MESSAGE_GAP, SPAN(""));
		break;
	case PERF_RECORD_THROTTLE:
		batch_add_loss(batch, KIND_CPU, LOSS_THROTTLED, 1);
		break;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_COMM:
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		tracker_open_early(setup->recorder->tracker, record);
		batch_add(batch, MESSAGE_SIDE_BAND, bytes);
		break;
	default:
		break;
	}
}

uint32_t engine_limit(const char *name, uint32_t usual)
{
	for (struct span rest = span_of(getenv("FLAMEAGENT_TEST_LIMITS")); rest.size;) {
		struct span value = span_cut(&rest, ',');
		uint64_t limit;

		if (span_equal(span_cut(&value, '='), span_of(name)) &&
		    parse_decimal(value, &limit))
			return (uint32_t)limit;
	}
	return usual;
}
