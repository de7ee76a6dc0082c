#include "agent/test_limits.h"

#include <stdlib.h>

#include "base/quantity.h"
#include "base/span.h"

uint32_t test_limit(const char *name, uint32_t usual)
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
