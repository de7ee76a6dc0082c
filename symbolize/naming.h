/* Where names come from, and what a source of names answers. */
#pragma once

#include "base/span.h"
#include "base/vec.h"
#include "profile/profile.h"

struct naming_options {
	const char *symfs;    /* a folder that stands for the recording machine's root */
	const char *kallsyms; /* a copy of that machine's /proc/kallsyms */
	text_vec debug_dirs;  /* searched before /usr/lib/debug */
	bool raw_names;	      /* leave names as their source has them: no demangling, no tidying */
	bool no_inline;	      /* no frames for inlined functions */
	bool lines;	      /* lines are asked for, so DWARF is read even with no_inline */
	bool source_maps;     /* JavaScript frames as their sources have them */
	bool is_frequent; /* names are asked for every few seconds, so more is kept in between */
};

/* For what may outlive the original. The caller frees the list of folders. */
static inline struct naming_options naming_options_copy(const struct naming_options *options)
{
	struct naming_options copy = *options;

	copy.debug_dirs = (text_vec){0};
	vec_foreach (folder, &options->debug_dirs)
		vec_push(&copy.debug_dirs, *folder);
	return copy;
}

/* The spans last until the next call on the source that gave them. Only `name` is always set. */
struct named_frame {
	struct span name;
	struct span module;
	struct span file;
	uint32_t line;
	uint32_t start_line; /* where the function's definition begins; 0 if unknown */
	enum frame_kind kind;
	uint32_t column; /* within `line`, from 1; only source maps need it */
};

typedef VEC(struct named_frame) named_frame_vec;
