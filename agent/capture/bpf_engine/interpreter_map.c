#include "agent/capture/bpf_engine/interpreter_map.h"

#include <bpf/bpf.h>

#include "base/clock.h"

/* False if the mapping holds no interpreter's loop. */
static bool announce(struct interpreter_map *map, uint32_t pid, const struct mapping *mapping)
{
	struct binary *binary = module_binary(mapping->module);
	const struct interpreter *interpreter =
		binary ? interpreters_find(&map->known, binary) : NULL;

	if (!interpreter)
		return false;

	/* A mapping may begin below its segment, so the bias is taken where the loop is. */
	struct interpreter_layout layout = interpreter->layout;
	uint64_t loop_offset = interpreter->loop_file_offset - mapping->file_offset;
	if (loop_offset >= mapping->end - mapping->start)
		return false;
	layout.load_bias = mapping->start + loop_offset - interpreter->loop[0].elf_vaddr;
	bpf_map_update_elem(map->sampler->interpreters_fd, &pid, &layout, BPF_ANY);
	runtime_programs_load(map->programs, map->sampler, INTERPRETER_COPY(layout.kind));
	return true;
}

bool interpreter_map_find(const struct interpreter_map *map, uint32_t pid,
			  struct interpreter_layout *ret)
{
	return !bpf_map_lookup_elem(map->sampler->interpreters_fd, &pid, ret);
}

void interpreter_map_add_sampled(struct interpreter_map *map, uint32_t pid,
				 const struct mapping *mapping)
{
	struct binary *binary = module_binary(mapping->module);

	announce(map, pid, mapping);
	if (binary)
		interpreters_warn(&map->known, binary);
}

static bool announce_if_likely(struct interpreter_map *map, uint32_t pid,
			       const struct mapping *mapping)
{
	return mapping && mapping->module &&
	       interpreter_of_path(span_of(module_path(mapping->module))) &&
	       announce(map, pid, mapping);
}

void interpreter_map_add_process(struct interpreter_map *map, uint32_t pid)
{
	struct space *space = tracker_space_at(map->tracker, (pid_t)pid, monotonic_ns());
	SCOPED(vec_deinit) mapping_vec mappings = {0};
	bool has_one = false;

	if (space)
		space_mappings(space, &mappings);
	vec_foreach (mapping, &mappings)
		has_one |= announce_if_likely(map, pid, mapping);
	if (!has_one)
		bpf_map_delete_elem(map->sampler->interpreters_fd, &pid);
}

static void drop_entry(void *context, const void *key, const void *value)
{
}

void interpreter_map_observe(struct interpreter_map *map, const struct perf_record *record)
{
	int fd = map->sampler->interpreters_fd;

	if (!record) {
		map_scan((struct map_scan){fd, sizeof(uint32_t), sizeof(struct interpreter_layout),
					   true, drop_entry});
	} else if ((record->type == PERF_RECORD_COMM && record->comm.is_exec) ||
		   (record->type == PERF_RECORD_EXIT && record->pid == record->tid)) {
		bpf_map_delete_elem(fd, &record->pid);
	} else if (record->type == PERF_RECORD_MMAP && interpreter_of_path(record->mmap.path)) {
		struct space *space =
			tracker_space_at(map->tracker, (pid_t)record->pid, record->time_ns);

		if (space)
			announce_if_likely(
				map, record->pid,
				space_mapping_at(space, record->mmap.start, record->time_ns));
	}
}
