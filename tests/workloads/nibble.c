/* Uses a little CPU until it is killed: enough to be sampled, and it leaves room for the test. */
#include <unistd.h>

enum { BITE_ROUNDS = 2000000, PAUSE_US = 10000 };

__attribute__((noinline)) static void chew(void)
{
	for (volatile int i = 0; i < BITE_ROUNDS; i++)
		;
}

__attribute__((noinline)) static void nibble(void)
{
	chew();
	usleep(PAUSE_US);
}

int main(void)
{
	for (;;)
		nibble();
}
