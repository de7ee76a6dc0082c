/* Allocates in two stacks: stock() keeps 3 blocks of 64 KiB, and borrow() frees its 5 of 4 KiB. */
#include <stdlib.h>

static void *volatile last;

__attribute__((noinline)) static void stock(void)
{
	last = malloc(64 << 10);
}

__attribute__((noinline)) static void borrow(void)
{
	last = malloc(4 << 10);
	free(last);
	last = NULL;
}

int main(void)
{
	for (int i = 0; i < 5; i++)
		borrow();
	for (int i = 0; i < 3; i++)
		stock();
	return 0;
}
