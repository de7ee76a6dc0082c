/* A profile's functions by source file, with all that helps to know them in another version. */
#pragma once

#include "profile/profile.h"

/* One for each distinct label. */
struct catalog_entry {
	struct span label;
	frame_id frame; /* one that has the label */
	uint32_t file;
	uint32_t stem; /* numbered alike in catalogs that are compared */
	uint32_t line, column;
	bool is_anonymous;
	uint64_t callers, callees; /* sets of stems, as a bit for each stem's hash */
	double share, samples;	   /* of its total, where recursion counts each time */

	const struct catalog_entry *match; /* in the other catalog, once found */
};

/* A function whose label names no file has one to itself, named for its stem. */
struct catalog_file {
	struct span name;
	bool is_path;
	struct catalog_entry **entries; /* by stem, then by position */
	size_t count;

	const struct catalog_file *match;
};

struct catalog {
	VEC(struct catalog_entry) entries;
	VEC(struct catalog_file) files;
	struct interner labels, file_names; /* numbered as the entries and files are */
	uint32_t *entry_of_frame;	    /* plus one; 0 for a frame without samples */
	struct catalog_entry **sorted;
};

/* What a frame's label is. */
enum label_form {
	LABEL_IS_NAME,
	LABEL_HAS_LINE, /* as under --lines */
	LABEL_IS_PATH,	/* as after profile_named_by() */
};

/* Whether any label has a part that may differ between versions. */
bool catalog_is_needed(const struct profile *profile, enum label_form form);

void catalog_init(struct catalog *catalog, const struct profile *profile, enum label_form form,
		  struct interner *stems);
void catalog_deinit(struct catalog *catalog);

/* How alike the `row`th of one list and the `column`th of another are. Not at all is 0. */
typedef double likeness(const void *context, size_t row, size_t column);

/* Lists whose lengths multiply to more are too long to try all pairs. */
enum { MOST_PAIRS_TRIED = 1 << 14 };

/* For each row, the column plus one where each is likest the other and has no equal; else 0. */
uint32_t *pair_likest(size_t rows, size_t columns, likeness *measure, const void *context);
