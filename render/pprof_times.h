/* Writes sample times as our pprof holds them: see profile/pprof_fields.h. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

/* `order` has the indexes of the samples, as they are written. */
void pprof_times_encode(const struct profile *profile, const uint32_t *order, struct buffer *out);
