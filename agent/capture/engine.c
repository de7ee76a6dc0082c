#include "agent/capture/engine.h"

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
