/* The debug files of one binary: sought when first needed, on disk and then through debuginfod. */
#pragma once

#include "symbolize/binary/debug_file.h"

/* A file that may be on its way. */
struct wanted_file {
	struct debug_file file;
	struct download *download;
	bool was_sought, was_requested, was_awaited;
};

/* Set the first three members, and leave the rest zero. */
struct debug_set {
	struct debug_search search;
	const struct elf_file *binary;
	const char *binary_path;

	struct wanted_file separate; /* its symbols and DWARF, if the binary has no DWARF itself */
	struct wanted_file shared;   /* dwz's */
};

void debug_set_deinit(struct debug_set *set);

/* The separate file if it is at hand, or NULL. It lasts as long as the set. */
const struct elf_file *debug_set_separate(struct debug_set *set);

/* Starts debuginfod on the separate file, unless it is at hand. */
void debug_set_request(struct debug_set *set);

/* Gets what can be had now; waits a bounded time, once, for each download. */
void debug_set_complete(struct debug_set *set);

/* Whether a download has ended since, so that debug_set_complete() may now find more. */
bool debug_set_has_news(const struct debug_set *set);

/* The binary or its separate file, whichever has DWARF; or NULL. */
const struct elf_file *debug_set_dwarf(struct debug_set *set);
