/* Tells `perf script` text from other text. */
#pragma once

#include "base/span.h"

bool perf_script_detect(struct span head);
