/* One decoded source map (ECMA-426). The sections of an index map are joined into one. */
#pragma once

#include "base/buffer.h"
#include "base/interner.h"
#include "symbolize/source_maps/source_text.h"

#define NO_SOURCE UINT32_MAX

/* It holds from its position to the next segment, or to the end of that line. */
struct map_segment {
	uint64_t generated;
	uint32_t source;       /* NO_SOURCE for code that stems from none */
	uint32_t line, column; /* in the source, from 0 */
	uint32_t name;	       /* in `strings`; 0 is the empty one */
};

struct map_source {
	uint32_t root, url; /* in `strings` */
	struct source_text content;
};

/* All zeros is an empty one. */
struct source_map {
	VEC(struct map_segment) segments; /* in order of `generated` */
	VEC(struct map_source) sources;
	struct interner strings;
	size_t content_cost;
};

/*
 * Fills an empty map, which then takes at most `room` bytes. If that is short, the sources' content
 * is left out. The error's code is EFBIG if it is too short even so.
 */
struct error *source_map_parse(struct source_map *map, struct span json, size_t room);

void source_map_deinit(struct source_map *map);

size_t source_map_cost(const struct source_map *map);

/* The segment that holds at a position of the script, or NULL if it stems from no source. */
const struct map_segment *source_map_find(const struct source_map *map, uint64_t generated);

/* The first segment of a script's line, if the line starts and ends in one line of a source. */
const struct map_segment *source_map_find_line(const struct source_map *map, uint32_t line);

/* Appends the path or URL of a source. `base` is the path of the file that holds the map. */
void source_map_locate(const struct source_map *map, uint32_t source, struct span base,
		       struct buffer *out);
