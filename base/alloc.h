/* Allocation that cannot fail: running out of memory ends the program. */
#pragma once

#include <stdarg.h>
#include <stddef.h>

#include "base/cleanup.h"

#define NEVER_NULL __attribute__((returns_nonnull, warn_unused_result))

_Noreturn void out_of_memory(void);

NEVER_NULL void *xmalloc(size_t size);
NEVER_NULL void *xcalloc(size_t count, size_t size);
NEVER_NULL void *xreallocarray(void *pointer, size_t count, size_t size);
NEVER_NULL void *xmemdup(const void *data, size_t size);
NEVER_NULL char *xstrdup(const char *text);
NEVER_NULL char *xvasprintf(const char *format, va_list arguments) PRINTF_LIKE(1, 0);
NEVER_NULL char *xasprintf(const char *format, ...) PRINTF_LIKE(1, 2);

/* For memory that will all be used. If it is large, it comes in huge pages. */
NEVER_NULL void *xcalloc_table(size_t count, size_t size);
NEVER_NULL void *xmalloc_table(size_t count, size_t size);

/* Inside a printf-like function: its message, which the caller frees. */
#define FORMATTED(format)                                                                          \
	({                                                                                         \
		va_list arguments_;                                                                \
		va_start(arguments_, format);                                                      \
		char *text_ = xvasprintf(format, arguments_);                                      \
		va_end(arguments_);                                                                \
		text_;                                                                             \
	})
