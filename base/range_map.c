#include "base/range_map.h"

#include "base/bisect.h"

/* All of `upper`, and what shows of `lower` through its gaps. */
static range_vec overlay(const range_vec *lower, const range_vec *upper)
{
	range_vec merged = {0};
	uint64_t covered_until = 0;
	size_t next = 0;

	vec_reserve(&merged, lower->count + upper->count);
	for (size_t i = 0; i <= upper->count; i++) {
		uint64_t gap_end = i < upper->count ? upper->items[i].start : UINT64_MAX;

		for (; next < lower->count && lower->items[next].start < gap_end; next++) {
			struct range part = lower->items[next];

			part.start = part.start > covered_until ? part.start : covered_until;
			part.end = part.end < gap_end ? part.end : gap_end;
			if (part.start < part.end)
				vec_push(&merged, part);
			if (lower->items[next].end > gap_end)
				break; /* it may show again in the next gap */
		}
		if (i < upper->count) {
			vec_push(&merged, upper->items[i]);
			covered_until = upper->items[i].end;
		}
	}
	return merged;
}

static void merge_similar_layers(struct range_map *map)
{
	while (map->layers.count > 1) {
		range_vec *upper = &vec_last(&map->layers);
		range_vec *lower = upper - 1;

		if (lower->count > 2 * upper->count)
			return;

		range_vec merged = overlay(lower, upper);

		vec_deinit(lower);
		vec_deinit(upper);
		*lower = merged;
		map->layers.count--;
	}
}

void range_map_put(struct range_map *map, struct range range)
{
	if (range.start >= range.end)
		return;
	if (!map->layers.count || range.start < vec_last(&vec_last(&map->layers)).end) {
		merge_similar_layers(map);
		vec_push(&map->layers, (range_vec){0});
	}

	range_vec *top = &vec_last(&map->layers);

	vec_push(top, range);
}

bool range_map_find(const struct range_map *map, uint64_t address, uint64_t *ret_value)
{
	for (size_t i = map->layers.count; i--;) {
		const struct range *range = vec_floor(&map->layers.items[i], start, address);

		if (range && address < range->end) {
			*ret_value = range->value;
			return true;
		}
	}
	return false;
}

size_t range_map_count(const struct range_map *map)
{
	size_t count = 0;

	vec_foreach (layer, &map->layers)
		count += layer->count;
	return count;
}

void range_map_deinit(struct range_map *map)
{
	vec_foreach (layer, &map->layers)
		vec_deinit(layer);
	vec_deinit(&map->layers);
}
