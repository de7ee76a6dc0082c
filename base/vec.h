/* A growable array of any type. All zeros is an empty one. */
#pragma once

#include <stdint.h>

#include "base/alloc.h"

#define VEC(type)                                                                                  \
	struct {                                                                                   \
		__typeof__(type) *items;                                                           \
		size_t count, capacity;                                                            \
	}

typedef VEC(uint32_t) u32_vec;
typedef VEC(uint64_t) u64_vec;
typedef VEC(const char *) text_vec; /* of borrowed strings */

/* Makes room for `extra` more items. Pointers into the vector die. */
#define vec_reserve(vec, extra)                                                                    \
	({                                                                                         \
		size_t needed_ = (vec)->count + (extra);                                           \
		if (needed_ > (vec)->capacity || !(vec)->items)                                    \
			(vec)->items = vec_grow((vec)->items, &(vec)->capacity, needed_,           \
						sizeof(__typeof__(*(vec)->items)));                \
	})

/* The same for room that is about to be filled. If the vector is new, that takes fewer faults. */
#define vec_reserve_table(vec, extra)                                                              \
	({                                                                                         \
		if (!(vec)->items) {                                                               \
			(vec)->capacity = (extra);                                                 \
			(vec)->items =                                                             \
				xmalloc_table((vec)->capacity, sizeof(__typeof__(*(vec)->items))); \
		}                                                                                  \
		vec_reserve(vec, extra);                                                           \
	})

/* The item is evaluated first, so it may come from the vector itself. */
#define vec_push(vec, ...)                                                                         \
	({                                                                                         \
		__typeof__(*(vec)->items) pushed_ = __VA_ARGS__;                                   \
		vec_reserve(vec, 1);                                                               \
		(vec)->items[(vec)->count++] = pushed_;                                            \
	})

#define vec_last(vec) ((vec)->items[(vec)->count - 1])

/* `item` points at each item in turn. */
#define vec_foreach(item, vec)                                                                     \
	for (__typeof__(*(vec)->items) *item = (vec)->items;                                       \
	     (item) && (item) < (vec)->items + (vec)->count; (item)++)

#define vec_sort(vec, compare)                                                                     \
	({                                                                                         \
		if ((vec)->count > 1)                                                              \
			qsort((vec)->items, (vec)->count, sizeof(__typeof__(*(vec)->items)),       \
			      compare);                                                            \
	})

/* -1, 0 or 1, for comparison functions. */
#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

NEVER_NULL void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size);

/* Frees any VEC and leaves it empty. Works with SCOPED(). */
void vec_deinit(void *vec);
