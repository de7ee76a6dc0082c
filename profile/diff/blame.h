/* Where the rise of a diff's total comes from. */
#pragma once

#include "profile/diff/diff.h"
#include "profile/tree/functions.h"

struct blame {
	const struct function *outermost; /* that explains the rise */
	bool is_everything;		  /* it is all of the program, which says little */
	const struct function *hottest;	  /* whose self time rose most within it */
	double hottest_rise;
};

/* The total must have risen. */
struct blame blame_rise(const struct function_table *table, const struct comparison *comparison);
