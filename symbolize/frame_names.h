/* What some frames or addresses stand for, kept after their source is gone. */
#pragma once

#include "base/idmap.h"
#include "base/interner.h"
#include "symbolize/naming.h"

struct kept_frame {
	uint32_t name, file, line, start_line;
	enum frame_kind kind;
};

/* All zeros is an empty one. Those that make room share one bound on memory. */
struct frame_names {
	struct idmap runs;     /* by key: the first frame and the count, as an idmap_pair() */
	struct idmap failures; /* by key: when it may be tried again */
	VEC(struct kept_frame) frames;
	struct interner strings;
	size_t size;
};

/* Whether it is unknown, and has not just been tried in vain. */
bool frame_names_want(const struct frame_names *names, uint64_t key);

/* `frames` is NULL for one that could not be read. */
void frame_names_add(struct frame_names *names, uint64_t key, const named_frame_vec *frames);

/* Replaces the content of `ret`. The spans last until room is next made. */
bool frame_names_find(const struct frame_names *names, uint64_t key, named_frame_vec *ret);

/* Past the bound, to which `reader_size` counts too, a large one starts afresh and returns true. */
bool frame_names_make_room(struct frame_names *names, size_t reader_size);

void frame_names_deinit(struct frame_names *names);
