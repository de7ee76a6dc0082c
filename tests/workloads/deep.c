/*
 * usage: deep DEPTH CPU_SECONDS
 * Spins in main;descend;...;descend;spin, with DEPTH frames of `descend`, 64 bytes each.
 */
#include <stdio.h>
#include <stdlib.h>

#include "spin.h"

OWN_FRAME static void spin(double seconds)
{
	SPIN_FOR(seconds);
}

OWN_FRAME static void descend(long depth, double seconds) /* NOLINT(misc-no-recursion) */
{
	volatile char padding[40];

	padding[0] = 0;
	if (depth > 1)
		descend(depth - 1, seconds);
	else
		spin(seconds);
	padding[1] = padding[0];
}

int main(int argc, char **argv)
{
	if (argc != 3) {
		fputs("usage: deep DEPTH CPU_SECONDS\n", stderr);
		return 2;
	}
	descend(strtol(argv[1], NULL, 10), strtod(argv[2], NULL));
	return 0;
}
