#include "base/vec.h"

#include <string.h>
#include <sys/param.h>

void *vec_grow(void *items, size_t *capacity, size_t needed, size_t item_size)
{
	*capacity = MAX(MAX(needed, *capacity + *capacity / 2), 8);
	return xreallocarray(items, *capacity, item_size);
}

void vec_deinit(void *vec)
{
	VEC(char) any;

	memcpy(&any, vec, sizeof(any));
	free(any.items);
	memset(vec, 0, sizeof(any));
}
