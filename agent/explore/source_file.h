/* The text of a source file that a profile names, if it is at hand. */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/vec.h"

struct source_search {
	const text_vec *dirs; /* each is tried with ever shorter endings of the path */
	const char *symfs;    /* stands for the root, if given */
	pid_t pid;	      /* a running process whose root it is in, or 0 */
};

struct source_file {
	char *path; /* where it was found; NULL if it was not */
	struct buffer text;
	VEC(struct span) lines;
};

void source_file_init(struct source_file *file, const char *name, struct source_search search);
void source_file_deinit(struct source_file *file);

/* Appends a line, counted from 1, with its tabs as spaces. False if there is none. */
bool source_file_add_line(const struct source_file *file, uint32_t number, struct buffer *out);
