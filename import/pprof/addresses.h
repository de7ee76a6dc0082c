/*
 * The stacks of gperftools and jemalloc, which are addresses in a process. A copy of its
 * /proc/PID/maps follows them, and in a symbolized profile a list of names comes before.
 */
#pragma once

#include "base/range_map.h"
#include "import/text/text_reader.h"

struct listed_mapping {
	uint64_t start, file_offset, inode;
	string_id path;
};

/* All zeros is an empty one. */
struct addresses {
	struct idmap symbols; /* by address: its names, as a string id */
	VEC(struct listed_mapping) mappings;
	struct range_map places; /* values are places in `mappings` */
	bool has_frames;
};

void addresses_deinit(struct addresses *addresses);

/* Adds the next frame outwards to the reader's stack. It has no name before addresses_finish(). */
void addresses_add_caller(struct addresses *addresses, struct text_reader *reader, uint64_t address,
			  bool is_return_address);

/* Reads the lines after "--- symbol", up to "---". */
void addresses_read_symbols(struct addresses *addresses, struct text_reader *reader);

/* Reads the rest of the input. */
void addresses_read_maps(struct addresses *addresses, struct text_reader *reader);

/* As text_reader_finish(), with each address made into frames and each value times `factor`. */
struct error *addresses_finish(struct addresses *addresses, struct text_reader *reader,
			       uint64_t factor, struct profile **ret);
