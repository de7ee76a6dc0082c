/*
 * Failures as values. A function that can fail returns one of these, or NULL. Each layer wraps it
 * with the fact that only it knows, and the top prints one line.
 */
#pragma once

#include "base/alloc.h"

struct error {
	char *text;
	int code; /* the errno behind it, or 0 */
};

NEVER_NULL struct error *error_new(const char *format, ...) PRINTF_LIKE(1, 2);

/* "what: No such file or directory", for the errno value `code`. */
NEVER_NULL struct error *error_system(int code, const char *format, ...) PRINTF_LIKE(2, 3);

/* Puts "context: " in front. NULL stays NULL, so a call can be wrapped unchecked. */
struct error *error_wrap(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

/* Puts "; remedy" behind. NULL stays NULL. */
struct error *error_advise(struct error *err, const char *format, ...) PRINTF_LIKE(2, 3);

void error_free(struct error *err);
DEFINE_AUTO(struct error, error_free)
