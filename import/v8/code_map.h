/*
 * V8's generated code, by address, as it stands at one point of a log. Code is moved and its
 * memory reused with no notice of death, so new code evicts the whole of whatever it overlaps.
 */
#pragma once

#include "profile/profile.h"

struct v8_code {
	uint64_t start, end;
	frame_id frame;
	bool is_function; /* JavaScript, as opposed to a builtin, a stub or a regular expression */
};

struct v8_code_map;

struct v8_code_map *v8_code_map_new(void);
void v8_code_map_free(struct v8_code_map *map);

void v8_code_map_add(struct v8_code_map *map, struct v8_code code);

/* Both do nothing unless some code starts at exactly that address. */
void v8_code_map_move(struct v8_code_map *map, uint64_t from, uint64_t to);
void v8_code_map_delete(struct v8_code_map *map, uint64_t start);

/* NULL if there is none. Valid until the next change. */
const struct v8_code *v8_code_map_find(struct v8_code_map *map, uint64_t address);
