#include "base/hash.h"

#include <sys/auxv.h>

#define XXH_INLINE_ALL
#include <xxhash.h>

uint64_t hash_seed;

__attribute__((constructor)) static void choose_seed(void)
{
	hash_seed = XXH3_64bits((const void *)getauxval(AT_RANDOM), 16);
}

uint64_t hash_bytes(struct span bytes)
{
	return XXH3_64bits_withSeed(bytes.data, bytes.size, hash_seed);
}

uint64_t hash_bytes_stable(struct span bytes)
{
	return XXH3_64bits(bytes.data, bytes.size);
}
