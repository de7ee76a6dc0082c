/* usage: chain MILLISECONDS. Spends that much CPU time in main > outer > middle > [mix] > hot. */
#include <stdlib.h>
#include <time.h>

#define OWN_FRAME __attribute__((noinline))

static volatile unsigned long sink;

OWN_FRAME static void hot(void)
{
	for (int i = 0; i < 1000000; i++)
		sink += (unsigned long)i;
}

static inline __attribute__((always_inline)) void mix(void)
{
	hot(); /* the call of hot */
	sink++;
}

OWN_FRAME static void middle(void)
{
	mix(); /* the call of mix */
	sink++;
}

OWN_FRAME void outer(long milliseconds);

void outer(long milliseconds)
{
	while (clock() < milliseconds * (CLOCKS_PER_SEC / 1000))
		middle();
}

int main(int argc, char **argv)
{
	outer(strtol(argv[argc - 1], NULL, 10));
	return 0;
}
