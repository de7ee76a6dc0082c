/*
 * usage: steady DEPTH ROUNDS
 * A fixed amount of work at a fixed depth, so that what a profiler adds shows as CPU time.
 */
#include <stdlib.h>

#include "spin.h"

OWN_FRAME static void work(long rounds)
{
	unsigned long value = 1;

	/* One chain of dependent multiplications: its speed does not vary with alignment or caches.
	 */
	for (long i = 0; i < rounds; i++) {
		value *= value;
		__asm__ volatile("" : "+r"(value));
	}
}

OWN_FRAME static void descend(long depth, long rounds) /* NOLINT(misc-no-recursion) */
{
	if (depth > 1)
		descend(depth - 1, rounds);
	else
		work(rounds);
	KEEP_FRAME();
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	descend(strtol(argv[1], NULL, 10), strtol(argv[2], NULL, 10));
	return 0;
}
