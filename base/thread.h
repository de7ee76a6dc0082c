/* Background threads. */
#pragma once

#include <pthread.h>
#include <signal.h>

/* As pthread_create(), but the thread takes no signals, whatever its parent does with them. */
static inline int thread_start(pthread_t *thread, void *(*work)(void *), void *context)
{
	sigset_t all;
	sigset_t before;

	sigfillset(&all);
	pthread_sigmask(SIG_SETMASK, &all, &before);

	int code = pthread_create(thread, NULL, work, context);

	pthread_sigmask(SIG_SETMASK, &before, NULL);
	return code;
}

/* Names the calling thread, for top -H and for profiles of us. */
static inline void thread_name(const char *name)
{
	pthread_setname_np(pthread_self(), name);
}
