/* Sorting for arrays too short to repay a call to qsort(). */
#pragma once

#include <stddef.h>

/* Sorts structs by a numeric member, in place. Equal ones keep their order. */
#define sort_few(items, count, member)                                                             \
	do {                                                                                       \
		for (size_t next_ = 1; next_ < (count); next_++) {                                 \
			__typeof__(*(items)) moved_ = (items)[next_];                              \
			size_t at_ = next_;                                                        \
			for (; at_ && (items)[at_ - 1].member > moved_.member; at_--)              \
				(items)[at_] = (items)[at_ - 1];                                   \
			(items)[at_] = moved_;                                                     \
		}                                                                                  \
	} while (0)
