/* A mutex that is held to the end of a scope. */
#pragma once

#include <pthread.h>

static inline void unlock_on_exit(pthread_mutex_t **mutex)
{
	pthread_mutex_unlock(*mutex);
}

static inline pthread_mutex_t *lock_until_exit(pthread_mutex_t *mutex)
{
	pthread_mutex_lock(mutex);
	return mutex;
}

#define LOCKED(mutex)                                                                              \
	__attribute__((cleanup(unlock_on_exit), unused)) pthread_mutex_t *held_ =                  \
		lock_until_exit(mutex)
