/* Locals that release themselves, and the few macros that every file needs. */
#pragma once

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* `AUTO(thing_free) struct thing *t = ...` calls thing_free(t) when t leaves scope. */
#define AUTO(release) __attribute__((cleanup(release##_on_exit)))

/* Lets AUTO() take `release`, which frees a `type *` and accepts NULL. */
#define DEFINE_AUTO(type, release)                                                                 \
	static inline void release##_on_exit(type **pointer)                                       \
	{                                                                                          \
		release(*pointer);                                                                 \
	}

/* `SCOPED(thing_deinit) struct thing t = {0}` calls thing_deinit(&t) when t leaves scope. */
#define SCOPED(deinit) __attribute__((cleanup(deinit)))

/* Hands a pointer over, so that AUTO() no longer releases it. */
#define TAKE(pointer)                                                                              \
	({                                                                                         \
		__typeof__(pointer) taken_ = (pointer);                                            \
		(pointer) = NULL;                                                                  \
		taken_;                                                                            \
	})

#define TAKE_FD(fd)                                                                                \
	({                                                                                         \
		int taken_ = (fd);                                                                 \
		(fd) = -1;                                                                         \
		taken_;                                                                            \
	})

#define ARRAY_SIZE(array) (sizeof(array) / sizeof((array)[0]))
#define PRINTF_LIKE(format_index, first_argument)                                                  \
	__attribute__((format(printf, format_index, first_argument)))

static inline void free_on_exit(void *pointer)
{
	free(*(void **)pointer);
}

static inline void close_on_exit(const int *fd)
{
	if (*fd >= 0)
		close(*fd);
}

static inline void fclose_on_exit(FILE **file)
{
	if (*file)
		fclose(*file);
}
