#include "import/v8/code_map.h"

#include <search.h>

#include "base/hash.h"

enum { RECENT_COUNT = 1 << 14 };

struct v8_code_map {
	void *tree; /* of struct v8_code, for tsearch() */

	/*
	 * Evicted entries are emptied and reused, never freed. So a pointer here is always safe to
	 * follow, and it is the answer whenever it holds the address.
	 */
	const struct v8_code *recent[RECENT_COUNT];
	VEC(struct v8_code *) unused;
};

struct v8_code_map *v8_code_map_new(void)
{
	return xcalloc(1, sizeof(struct v8_code_map));
}

void v8_code_map_free(struct v8_code_map *map)
{
	if (!map)
		return;
	tdestroy(map->tree, free);
	vec_foreach (code, &map->unused)
		free(*code);
	vec_deinit(&map->unused);
	free(map);
}

/* Those in the tree never overlap, so calling overlaps equal still orders them. */
static int compare_ranges(const void *left, const void *right)
{
	const struct v8_code *a = left, *b = right;

	return a->end <= b->start ? -1 : a->start >= b->end;
}

static struct v8_code *find_overlap(const struct v8_code_map *map, uint64_t start, uint64_t end)
{
	struct v8_code **found = tfind(&(struct v8_code){start, end}, &map->tree, compare_ranges);

	return found ? *found : NULL;
}

static void evict(struct v8_code_map *map, struct v8_code *code)
{
	tdelete(code, &map->tree, compare_ranges);
	*code = (struct v8_code){0};
	vec_push(&map->unused, code);
}

void v8_code_map_add(struct v8_code_map *map, struct v8_code code)
{
	if (code.start >= code.end)
		return;
	for (struct v8_code *old; (old = find_overlap(map, code.start, code.end));)
		evict(map, old);

	struct v8_code *kept =
		map->unused.count ? map->unused.items[--map->unused.count] : xmalloc(sizeof(*kept));
	*kept = code;
	if (!tsearch(kept, &map->tree, compare_ranges))
		out_of_memory();
}

static struct v8_code *find_start(const struct v8_code_map *map, uint64_t start)
{
	struct v8_code *code = find_overlap(map, start, start + 1);

	return code && code->start == start ? code : NULL;
}

void v8_code_map_move(struct v8_code_map *map, uint64_t from, uint64_t to)
{
	struct v8_code *code = find_start(map, from);

	if (!code)
		return;

	struct v8_code moved = {to, to + (code->end - from), code->frame, code->is_function};
	evict(map, code);
	v8_code_map_add(map, moved);
}

void v8_code_map_delete(struct v8_code_map *map, uint64_t start)
{
	struct v8_code *code = find_start(map, start);

	if (code)
		evict(map, code);
}

const struct v8_code *v8_code_map_find(struct v8_code_map *map, uint64_t address)
{
	const struct v8_code **recent = &map->recent[hash_u64(address) % RECENT_COUNT];

	if (!*recent || address < (*recent)->start || address >= (*recent)->end)
		*recent = find_overlap(map, address, address + 1);
	return *recent;
}
