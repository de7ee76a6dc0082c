/* usage: kiln MILLISECONDS
 * Spends that much CPU time in a few short stacks, whose names any tool can find. */
#include <stdlib.h>
#include <time.h>

enum { STEPS = 200000 };

static volatile long heat;

__attribute__((noinline)) static void glaze(void)
{
	for (long i = 0; i < STEPS; i++)
		heat += i;
}

__attribute__((noinline)) static void fire(int depth) /* NOLINT(misc-no-recursion) */
{
	if (depth)
		fire(depth - 1);
	else
		glaze();
	heat++;
}

int main(int argc, char **argv)
{
	clock_t end = strtol(argc > 1 ? argv[1] : "100", NULL, 10) * (CLOCKS_PER_SEC / 1000);

	for (int round = 0; clock() < end; round++)
		fire(round % 40);
	return 0;
}
