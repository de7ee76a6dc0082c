/* A mutex that is held to the end of a scope. */
#pragma once

#include <pthread.h>

static inline void unlock_on_exit(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}

#define LOCKED(mutex)                                                                              \
	__attribute__((cleanup(unlock_on_exit), unused)) pthread_mutex_t *held_ =                  \
		(pthread_mutex_lock(mutex), (mutex))
