#include "agent/capture/limits.h"

#include "agent/capture/recorder.h"

struct sampler_limits capture_limits(struct capture *capture,
				     const struct capture_settings *settings)
{
	return (struct sampler_limits){
		.max_depth = settings->max_depth ?: USUAL_MAX_DEPTH,
		.walks_copies = !strcmp(capture_status(capture).engine, "perf"),
	};
}
