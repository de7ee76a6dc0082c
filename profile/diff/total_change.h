/* How the total of a diff changed, which a comparison of shares scales away. */
#pragma once

#include "base/buffer.h"
#include "profile/diff/diff.h"

/* The percentage by which the total grew when compared `by` that; NAN if it cannot be said. */
double total_change_percent(const struct comparison *comparison, enum compare_by by);

/*
 * The way of comparing that shows a change of the total, if that dwarfs all changes of shares. Else
 * it is the comparison's own. The stacks must be root first.
 */
enum compare_by total_change_hint(const struct comparison *comparison,
				  const struct profile *const sides[SIDE_COUNT]);

/* Appends the like of "total +98.2%" or "total +322.2% per second, from 0.18 to 0.76 cores". */
void total_change_describe(const struct comparison *comparison, struct buffer *out);
