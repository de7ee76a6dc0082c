/* Background threads. */
#pragma once

#include <pthread.h>
#include <signal.h>

/* As pthread_create(), but the thread takes no signals, whatever its parent does with them. */
static inline int thread_start(pthread_t *thread, void *(*work)(void *), void *context)
{
	pthread_attr_t attributes;
	sigset_t all;

	sigfillset(&all);
	pthread_attr_init(&attributes);
	pthread_attr_setsigmask_np(&attributes, &all);

	int code = pthread_create(thread, &attributes, work, context);

	pthread_attr_destroy(&attributes);
	return code;
}
