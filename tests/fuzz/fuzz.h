/* What every fuzz target includes. A target defines LLVMFuzzerTestOneInput() and returns 0. */
#pragma once

#include <stdint.h>

#include "import/format.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static inline struct span fuzz_span(const uint8_t *data, size_t size)
{
	return (struct span){(const char *)data, size};
}

/* For parsers that open a file: the path of one that holds these bytes until the next call. */
const char *fuzz_file(struct span content);

/* A folder for the whole run, which goes at its end. */
const char *fuzz_folder(void);

/* Replaces a file's content, or aborts. */
void fuzz_write(const char *path, struct span content);

/* Shows the bytes to the format's detector and reader, and checks any profile that comes out. */
int fuzz_import(const struct import_format *format, const uint8_t *data, size_t size);

/* The whole of a target for one importer. */
#define FUZZ_IMPORT(format)                                                                        \
	int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)                               \
	{                                                                                          \
		return fuzz_import(&(format), data, size);                                         \
	}
