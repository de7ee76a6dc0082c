/* Binary search in an array of structs that is sorted by one member. */
#pragma once

#include <stddef.h>

/* How many of the `count` items have a `member` of at most `key`. */
#define UPPER_BOUND(items, count, member, key)                                                     \
	({                                                                                         \
		size_t low_ = 0;                                                                   \
		size_t high_ = (count);                                                            \
		while (low_ < high_) {                                                             \
			size_t middle_ = low_ + (high_ - low_) / 2;                                \
			if ((items)[middle_].member <= (key))                                      \
				low_ = middle_ + 1;                                                \
			else                                                                       \
				high_ = middle_;                                                   \
		}                                                                                  \
		low_;                                                                              \
	})

/* The last item of a VEC whose `member` is at most `key`, or NULL. */
#define vec_floor(vec, member, key)                                                                \
	({                                                                                         \
		size_t after_ = UPPER_BOUND((vec)->items, (vec)->count, member, key);              \
		after_ ? &(vec)->items[after_ - 1] : NULL;                                         \
	})
