/* When a view's samples were taken, for the Timeline's chart of a search. */
#pragma once

#include "render/formats.h"

/*
 * Writes {"points": [[TIME, SPENT], ...]}: the seconds spent up to each time since 1970, evenly
 * from one point to the next. It is for profiles whose times are whole intervals.
 */
extern const struct view_format series_json_format;
