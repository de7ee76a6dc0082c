/* host.txt: what a host said of itself, and which of its threads were busiest. */
#pragma once

#include "agent/gather/reply.h"
#include "profile/profile.h"

void facts_write(const char *host, const struct reply *reply, const struct profile *profile,
		 struct buffer *out);
