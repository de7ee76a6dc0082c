/* speedscope's JSON: one sampled profile, in the order of time where the samples have times. */
#pragma once

#include "render/job.h"

render_writer speedscope_write;
