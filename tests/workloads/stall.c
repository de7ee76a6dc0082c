/*
 * A service that is mostly idle, and now and then stalls in a function of its own.
 *
 *     stall SECONDS STALL_MS FIRST_MS EVERY_MS
 *
 * It prints when each stall began and ended, in milliseconds since 1970. A stall lasts for STALL_MS
 * of CPU time, so a busy machine makes it longer and no weaker.
 */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

static volatile unsigned sink;

static double now_ms(clockid_t clock)
{
	struct timespec now;

	clock_gettime(clock, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

static inline __attribute__((always_inline)) void spin(double ms)
{
	for (double end = now_ms(CLOCK_THREAD_CPUTIME_ID) + ms;
	     now_ms(CLOCK_THREAD_CPUTIME_ID) < end;)
		for (unsigned i = 0; i < 20000; i++)
			sink++;
}

static __attribute__((noinline)) void handle_request(void)
{
	spin(0.7);
}

static __attribute__((noinline)) void rebuild_index(double ms)
{
	spin(ms);
}

static void *serve(void *unused)
{
	pthread_setname_np(pthread_self(), "server");
	for (;;) {
		handle_request();
		usleep(8000);
	}
	return NULL;
}

int main(int argc, char **argv)
{
	if (argc != 5)
		return 2;

	double start = now_ms(CLOCK_REALTIME), end = start + atof(argv[1]) * 1e3;
	pthread_t server;

	pthread_create(&server, NULL, serve, NULL);
	for (double next = start + atof(argv[3]); now_ms(CLOCK_REALTIME) < end; usleep(2000)) {
		double began = now_ms(CLOCK_REALTIME);

		if (began < next)
			continue;
		rebuild_index(atof(argv[2]));
		printf("%.0f %.0f\n", began, now_ms(CLOCK_REALTIME));
		fflush(stdout);
		next += atof(argv[4]);
	}
	return 0;
}
