/* How far a running capture can follow a stack, for explaining those that are cut. */
#pragma once

#include "agent/capture/capture.h"
#include "profile/gaps.h"

/* `settings` are those that it was started with. */
struct sampler_limits capture_limits(struct capture *capture,
				     const struct capture_settings *settings);
