/* Burning a known amount of CPU time, for the programs that the tests profile. */
#pragma once

#include <time.h>

/* Keeps a function's frame and name: no inlining, cloning or merging. */
#ifdef __clang__
#define OWN_FRAME __attribute__((noinline))
#else
#define OWN_FRAME __attribute__((noipa))
#endif

/* After a call: keeps the compiler from turning it into a jump. */
#define KEEP_FRAME() __asm__ volatile("")

static inline double thread_seconds(void)
{
	struct timespec used;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &used);
	return (double)used.tv_sec + (double)used.tv_nsec / 1e9;
}

/* In the caller's own frame. It looks at the clock about once a millisecond. */
#define SPIN_FOR(seconds)                                                                          \
	for (double until_ = thread_seconds() + (seconds); thread_seconds() < until_;)             \
		for (long left_ = 3000000; left_; left_--)                                         \
	__asm__ volatile("")
