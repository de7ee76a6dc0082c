/*
 * Works a little and naps a little until it is killed: under day_shift at first, and under
 * night_shift from SIGUSR1 until SIGUSR2.
 */
#include <signal.h>
#include <unistd.h>

enum { ROUNDS = 3000000, NAP_US = 10000 };

#define OWN_FRAME __attribute__((noinline))

static volatile sig_atomic_t is_night;
static volatile unsigned long work_done;

static void change_shift(int number)
{
	is_night = number == SIGUSR1;
}

OWN_FRAME static void day_shift(void)
{
	for (int i = 0; i < ROUNDS; i++)
		work_done++;
}

OWN_FRAME static void night_shift(void)
{
	for (int i = 0; i < ROUNDS; i++)
		work_done--;
}

OWN_FRAME static void nap(void)
{
	work_done += (unsigned long)usleep(NAP_US);
}

int main(void)
{
	signal(SIGUSR1, change_shift);
	signal(SIGUSR2, change_shift);
	for (;;) {
		if (is_night)
			night_shift();
		else
			day_shift();
		nap();
	}
}
