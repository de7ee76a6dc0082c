/* Where the store's time went, as the columns of a stacked chart. */
#pragma once

#include "agent/store/reader.h"
#include "base/json_writer.h"

/* Writes the JSON object that docs/web.md gives for /api/timeline. */
struct error *timeline_write(const struct store_range *range, const char *label_key,
			     struct json_writer *out);
