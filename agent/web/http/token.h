/* The secret that every request must carry, and the random names that nobody can guess. */
#pragma once

#include "base/error.h"
#include "base/span.h"

/* Fills `ret` with `size - 1` random hex digits and a NUL. */
void random_hex(char *ret, size_t size);

/* Writes a new random token to `path`, for its owner's eyes only, unless the file exists. */
struct error *token_ensure(const char *path);

/* The caller frees the token. */
struct error *token_read(const char *path, char **ret);

/* Takes a time that depends on the length of `offered` alone. */
bool token_matches(const char *token, struct span offered);
