#include "agent/capture/bpf_engine/layouts.h"

#include <sys/param.h>

#include "base/bisect.h"
#include "base/clock.h"

#define FRESH_START_GAP_NS (600 * NS_PER_SECOND)

/* A JIT maps many small regions. Those this close together are listed as one. */
enum { GENERATED_CODE_GAP = 1024 * 1024 };

void layouts_init(struct layouts *layouts, const struct sampler *sampler, struct recorder *recorder)
{
	*layouts = (struct layouts){.sampler = sampler,
				    .tracker = recorder->tracker,
				    .runtimes = &recorder->runtimes,
				    .map = {sampler}};
	layouts->interpreters =
		(struct interpreter_map){sampler, recorder->tracker, &layouts->programs};
	kernel_tables_init(&layouts->tables, sampler, recorder);
}

void layouts_deinit(struct layouts *layouts)
{
	kernel_tables_deinit(&layouts->tables);
	runtime_programs_deinit(&layouts->programs);
	interpreters_deinit(&layouts->interpreters.known);
	idmap_deinit(&layouts->map.pids);
}

static const struct code_range *find_overlap(const code_range_vec *ranges, uint64_t start,
					     uint64_t end)
{
	vec_foreach (range, ranges)
		if (code_range_overlaps(range, start, end))
			return range;
	return NULL;
}

static bool adjoins_generated_code(const struct mapping *below)
{
	return !below[0].module && !below[1].module &&
	       below[1].start - below[0].end <= GENERATED_CODE_GAP;
}

static struct code_range generated_range(const mapping_vec *mappings, const struct mapping *mapping)
{
	const struct mapping *first = mapping;
	const struct mapping *last = mapping;

	while (first > mappings->items && adjoins_generated_code(first - 1))
		first--;
	while (last < &vec_last(mappings) && adjoins_generated_code(last))
		last++;
	return (struct code_range){first->start, last->end, .kind = RANGE_GENERATED};
}

/* It follows unwinder_walk() in what has no table. */
static struct code_range describe_mapping(struct layouts *layouts, const struct mapping *mapping,
					  uint64_t address)
{
	struct binary *binary = module_binary(mapping->module);
	uint64_t elf_vaddr;

	if (!binary || !binary_vaddr_of_offset(
			       binary, address - mapping->start + mapping->file_offset, &elf_vaddr))
		return (struct code_range){mapping->start, mapping->end, .kind = RANGE_GENERATED};
	return kernel_tables_range(&layouts->tables, binary, mapping, address - elf_vaddr);
}

/*
 * Where a miss costs much or cuts the stack, as it does below a switch of stacks, the whole table
 * is loaded so that there is no next one.
 */
static void load_rules(struct layouts *layouts, const struct missed_walk *walk,
		       const struct mapping *mapping, uint64_t address)
{
	struct binary *binary = module_binary(mapping->module);
	uint64_t elf_vaddr;

	if (!binary || !binary_vaddr_of_offset(
			       binary, address - mapping->start + mapping->file_offset, &elf_vaddr))
		return;
	kernel_tables_load(&layouts->tables, binary, elf_vaddr);

	const struct unwind_table *part =
		walk->was_cut ? unwinder_part(layouts->tables.unwinder, binary, elf_vaddr) : NULL;
	if (walk->was_costly || (part && part->switches_stacks))
		kernel_tables_load_whole(&layouts->tables, binary);
}

/* A runtime's own ranges are listed first. Whatever else holds `address` gives way to them. */
static void add_range(code_range_vec *ranges, struct code_range range, uint64_t address)
{
	vec_foreach (other, ranges) {
		if (other->end <= address)
			range.start = MAX(range.start, other->end);
		else
			range.end = MIN(range.end, other->start);
	}
	vec_push(ranges, range);
}

static void describe_runtime(const struct runtime *runtime, code_range_vec *ranges)
{
	for (size_t i = 0; runtime && i < MAX_RUNTIME_RANGES; i++) {
		struct runtime_range own = runtime_description(runtime)->ranges[i];

		if (own.start < own.end && own.end < USER_ADDRESS_END &&
		    !find_overlap(ranges, own.start, own.end))
			vec_push(ranges,
				 (struct code_range){own.start, own.end, .kind = RANGE_RUNTIME});
	}
}

static void describe_addresses(struct layouts *layouts, const struct missed_walk *walk,
			       const mapping_vec *mappings, code_range_vec *ranges)
{
	struct space *space = walk->space;
	bool is_starting = runtimes_attach(layouts->runtimes, space) == RUNTIME_STARTING;
	uint32_t pid = (uint32_t)space_pid(space);

	describe_runtime(runtime_of(space), ranges);
	for (size_t i = 0; i < walk->count && ranges->count < LAYOUT_RANGES; i++) {
		uint64_t address = walk->addresses[i];
		const struct mapping *mapping = vec_floor(mappings, start, address);

		if (!mapping || address >= mapping->end || (i && address == walk->addresses[i - 1]))
			continue;

		const struct code_range *listed = find_overlap(ranges, address, address + 1);
		struct code_range range;
		if (listed && listed->kind == RANGE_TABLE)
			load_rules(layouts, walk, mapping, address);
		if (listed)
			continue;
		if (!mapping->module) {
			space_read_jit_files(space);
			range = generated_range(mappings, mapping);
			if (runtime_owns(runtime_of(space), address, true))
				range.kind = RANGE_RUNTIME;

			/* While the runtime starts, its code stays unlisted, so that we are asked
			 * again. */
			if (!is_starting)
				add_range(ranges, range, address);
			continue;
		}
		interpreter_map_add_sampled(&layouts->interpreters, pid, mapping);
		range = (struct code_range){mapping->start, mapping->end,
					    runtime_shift(runtime_of(space), mapping),
					    .kind = RANGE_RUNTIME};
		if (!range.bias) {
			range = describe_mapping(layouts, mapping, address);
			load_rules(layouts, walk, mapping, address);
		}
		add_range(ranges, range, address);
	}
}

/* A binary that is open costs nothing to list, and may spare the process a copy of its stack. */
static void describe_open(struct layouts *layouts, uint32_t pid, const struct runtime *runtime,
			  const mapping_vec *mappings, code_range_vec *ranges)
{
	vec_foreach (mapping, mappings) {
		struct binary *binary =
			mapping->module ? module_known_binary(mapping->module) : NULL;
		uint64_t elf_vaddr;

		if (ranges->count >= LAYOUT_RANGES)
			return;
		if (!binary || find_overlap(ranges, mapping->start, mapping->end) ||
		    runtime_shift(runtime, mapping) ||
		    !binary_vaddr_of_offset(binary, mapping->file_offset, &elf_vaddr))
			continue;
		interpreter_map_add_sampled(&layouts->interpreters, pid, mapping);
		vec_push(ranges, kernel_tables_range(&layouts->tables, binary, mapping,
						     mapping->start - elf_vaddr));
	}
}

static int compare_ranges(const void *a, const void *b)
{
	return COMPARE(((const struct code_range *)a)->start,
		       ((const struct code_range *)b)->start);
}

/* Rules are shared and never taken out one by one, so months of new binaries fill their array. */
static void start_afresh_if_full(struct layouts *layouts, uint64_t now_ns)
{
	if (!layouts->tables.lacks_rules || now_ns < layouts->next_fresh_start_ns)
		return;
	layouts->next_fresh_start_ns = now_ns + FRESH_START_GAP_NS;
	layout_map_drop_all(&layouts->map);
	sampler_wait_for_programs(layouts->sampler);
	kernel_tables_clear(&layouts->tables);
}

/* False if some did not fit. */
static bool keep_old_ranges(const code_range_vec *old, code_range_vec *ranges)
{
	size_t new_count = ranges->count;

	vec_foreach (kept, old) {
		if (find_overlap(&(code_range_vec){ranges->items, new_count}, kept->start,
				 kept->end))
			continue;
		if (ranges->count == MOST_RANGES)
			return false;
		vec_push(ranges, *kept);
	}
	return true;
}

void layouts_describe(struct layouts *layouts, const struct missed_walk *walk)
{
	const struct stack_end *end = walk->end;
	struct space *space = walk->space;
	SCOPED(vec_deinit) code_range_vec ranges = {0};
	SCOPED(vec_deinit) code_range_vec old_ranges = {0};
	SCOPED(vec_deinit) mapping_vec mappings = {0};
	struct layout old;

	if (!space || space_has_ended(space))
		return;

	start_afresh_if_full(layouts, end->time_ns);

	/* The latest: any that has been replaced since the sample must not be listed. */
	space_mappings(space, &mappings);
	describe_addresses(layouts, walk, &mappings, &ranges);
	if (!ranges.count)
		return;

	struct layout layout = {.identity = end->identity};
	if (runtime_of(space))
		layout.runtime = runtime_description(runtime_of(space))->layout;
	runtime_programs_load(&layouts->programs, layouts->sampler, layout.runtime.kind);

	/* Code that is not listed could be replaced unnoticed, so losing a range changes the id. */
	bool keeps_id = layout_read(layouts->sampler, end->pid, &old, &old_ranges) &&
			!memcmp(&old.identity, &layout.identity, sizeof(old.identity)) &&
			old.runtime.kind == layout.runtime.kind &&
			keep_old_ranges(&old_ranges, &ranges);
	describe_open(layouts, end->pid, runtime_of(space), &mappings, &ranges);
	vec_sort(&ranges, compare_ranges);

	layouts->last_id += layouts->last_id == UINT32_MAX; /* 0 means none */
	layout.id = keeps_id ? old.id : ++layouts->last_id;
	if (!keeps_id || ranges.count != old_ranges.count ||
	    memcmp(ranges.items, old_ranges.items, ranges.count * sizeof(*ranges.items)) != 0 ||
	    memcmp(&layout.runtime, &old.runtime, sizeof(old.runtime)) != 0)
		layout_map_store(&layouts->map, end->pid, &layout, &ranges);
}

void layouts_observe(struct layouts *layouts, const struct perf_record *record)
{
	interpreter_map_observe(&layouts->interpreters, record);
	if (!record) {
		layout_map_drop_all(&layouts->map);
		return;
	}
	if (!idmap_find(&layouts->map.pids, record->pid))
		return;
	if (record->type == PERF_RECORD_MMAP) {
		layout_drop_if_replaced(layouts->sampler, record);
	} else if (record->type == PERF_RECORD_EXIT) {
		const struct space *space =
			tracker_space_at(layouts->tracker, (pid_t)record->pid, record->time_ns);

		if (!space || space_has_ended(space))
			layout_map_drop(&layouts->map, record->pid);
	}
}
