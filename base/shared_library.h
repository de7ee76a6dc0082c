/*
 * Libraries that are loaded on first use. Linking libcurl and libarchive would cost every command
 * some 35 more libraries, 7 MB and 10 ms, though few commands need them.
 */
#pragma once

#include <stdbool.h>

#include "base/error.h"

struct shared_function {
	const char *name;
	void *pointer; /* to the function pointer that receives it */
};

struct shared_library {
	const char *soname;
	const char *package;			 /* Debian's, for the error */
	const struct shared_function *functions; /* ends with {0} */
	bool loaded;
};

/*
 * For a list of functions written as an X macro: the members of a struct of pointers that have the
 * header's names and types, and the entries that fill such a struct, which must be called `lib`.
 */
#define SHARED_POINTER(function) __typeof__(function) *(function);
#define SHARED_FUNCTION(function) {#function, &lib.function},

/* Fills in the pointers, once. Safe from any thread. The library is never unloaded. */
struct error *shared_library_load(struct shared_library *library);
