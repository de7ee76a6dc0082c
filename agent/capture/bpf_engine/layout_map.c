#include "agent/capture/bpf_engine/layout_map.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/param.h>

static uint32_t layout_key(uint32_t pid, size_t number)
{
	return (uint32_t)number << PID_BITS | pid;
}

static void add_ranges(const struct layout *layout, code_range_vec *ranges)
{
	for (size_t i = 0; i < layout->range_count; i++)
		vec_push(ranges, layout->ranges[i]);
}

bool layout_read(const struct sampler *sampler, uint32_t pid, struct layout *ret,
		 code_range_vec *ret_ranges)
{
	struct layout further;

	if (bpf_map_lookup_elem(sampler->layouts_fd, &pid, ret) < 0)
		return false;
	if (ret->ranges[0].kind != RANGE_MORE)
		add_ranges(ret, ret_ranges);
	for (size_t i = 0; i < ret->range_count && ret->ranges[i].kind == RANGE_MORE; i++)
		if (bpf_map_lookup_elem(sampler->layouts_fd, &ret->ranges[i].id, &further) == 0 &&
		    further.id == ret->id)
			add_ranges(&further, ret_ranges);
	return true;
}

void layout_map_drop(struct layout_map *map, uint32_t pid)
{
	const uint64_t *further_count = idmap_find(&map->pids, pid);

	if (!further_count)
		return;
	for (size_t number = 0; number <= *further_count; number++)
		bpf_map_delete_elem(map->sampler->layouts_fd, &(uint32_t){layout_key(pid, number)});
	map->count -= 1 + *further_count;
	idmap_remove(&map->pids, pid);
}

void layout_map_drop_all(struct layout_map *map)
{
	SCOPED(vec_deinit) u32_vec pids = {0};

	idmap_foreach (entry, &map->pids)
		vec_push(&pids, (uint32_t)entry->key);
	vec_foreach (pid, &pids)
		layout_map_drop(map, *pid);
}

/* When the map is full any other process makes room, and comes back if it is sampled. */
static bool make_room(struct layout_map *map, uint32_t pid)
{
	idmap_foreach (entry, &map->pids) {
		if (entry->key != pid) {
			layout_map_drop(map, (uint32_t)entry->key);
			return true;
		}
	}
	return false;
}

static void store(struct layout_map *map, uint32_t pid, size_t number, struct layout *layout,
		  const struct code_range *ranges, size_t count)
{
	uint32_t key = layout_key(pid, number);

	layout->range_count = (uint32_t)count;
	for (size_t i = 0; i < LAYOUT_RANGES; i++)
		layout->ranges[i] = i < count ? ranges[i] : (struct code_range){INT64_MAX};
	while (bpf_map_update_elem(map->sampler->layouts_fd, &key, layout, BPF_ANY) < 0 &&
	       errno == E2BIG && make_room(map, pid))
		continue;
}

void layout_map_store(struct layout_map *map, uint32_t pid, struct layout *layout,
		      const code_range_vec *ranges)
{
	SCOPED(vec_deinit) code_range_vec spans = {0};

	for (size_t first = 0; ranges->count > LAYOUT_RANGES && first < ranges->count;
	     first += LAYOUT_RANGES) {
		const struct code_range *part = &ranges->items[first];
		size_t count = MIN(ranges->count - first, LAYOUT_RANGES);

		vec_push(&spans, (struct code_range){part->start, part[count - 1].end,
						     .id = layout_key(pid, spans.count + 1),
						     .kind = RANGE_MORE});
		store(map, pid, spans.count, layout, part, count);
	}

	const code_range_vec *first_level = spans.count ? &spans : ranges;
	store(map, pid, 0, layout, first_level->items, first_level->count);

	map->count += !idmap_find(&map->pids, pid);

	uint64_t *further_count = idmap_slot(&map->pids, pid);
	map->count += MAX(*further_count, spans.count) - *further_count;
	*further_count = MAX(*further_count, spans.count);
}

bool layout_drop_if_replaced(const struct sampler *sampler, const struct perf_record *mmap)
{
	bool is_file = mmap->mmap.path.data[0] == '/' && mmap->mmap.path.data[1] != '/';
	SCOPED(vec_deinit) code_range_vec ranges = {0};
	struct layout layout;

	layout_read(sampler, mmap->pid, &layout, &ranges);
	vec_foreach (range, &ranges) {
		/* A JIT maps its own memory over and over, and that changes nothing for us. */
		if (code_range_overlaps(range, mmap->mmap.start,
					mmap->mmap.start + mmap->mmap.size) &&
		    (is_file || range->kind == RANGE_TABLE)) {
			bpf_map_delete_elem(sampler->layouts_fd, &mmap->pid);
			return true;
		}
	}
	return false;
}
