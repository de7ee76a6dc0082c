#include "agent/capture/bpf_engine/layouts.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/param.h>

#include "base/bisect.h"
#include "base/clock.h"

#define FRESH_START_GAP_NS (600 * NS_PER_SECOND)

/* A JIT maps many small regions. Those this close together are listed as one. */
enum { GENERATED_CODE_GAP = 1024 * 1024 };

typedef VEC(struct code_range) code_range_vec;

void layouts_init(struct layouts *layouts, const struct sampler *sampler, struct recorder *recorder)
{
	*layouts = (struct layouts){
		.sampler = sampler, .tracker = recorder->tracker, .runtimes = &recorder->runtimes};
	layouts->interpreters = (struct interpreter_map){sampler, recorder->tracker};
	kernel_tables_init(&layouts->tables, sampler, recorder);
}

void layouts_deinit(struct layouts *layouts)
{
	kernel_tables_deinit(&layouts->tables);
	runtime_programs_deinit(&layouts->programs);
	interpreters_deinit(&layouts->interpreters.known);
	idmap_deinit(&layouts->pids);
}

static bool overlaps(const struct code_range *range, uint64_t start, uint64_t end)
{
	return range->start < end && start < range->end;
}

static const struct code_range *find_overlap(const code_range_vec *ranges, uint64_t start,
					     uint64_t end)
{
	vec_foreach (range, ranges)
		if (overlaps(range, start, end))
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

static struct code_range range_with_table(const struct mapping *mapping,
					  const struct kernel_table *table, uint64_t load_bias)
{
	return (struct code_range){
		mapping->start,		 mapping->end, load_bias + table->base_vaddr, table->root,
		(uint16_t)table->levels, RANGE_TABLE};
}

/* False if the kernel side cannot be told. It follows unwinder_walk() in what has no table. */
static bool describe_mapping(struct layouts *layouts, const struct mapping *mapping,
			     uint64_t address, struct code_range *ret)
{
	struct binary *binary = module_binary(mapping->module);
	uint64_t elf_vaddr;

	*ret = (struct code_range){mapping->start, mapping->end, .kind = RANGE_GENERATED};
	if (!binary || !binary_vaddr_of_offset(
			       binary, address - mapping->start + mapping->file_offset, &elf_vaddr))
		return true;

	const struct kernel_table *table = kernel_tables_get(&layouts->tables, binary);
	if (table)
		*ret = range_with_table(mapping, table, address - elf_vaddr);
	return table;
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

		if (own.start < own.end && own.end < ARCH_USER_ADDRESS_END &&
		    !find_overlap(ranges, own.start, own.end))
			vec_push(ranges,
				 (struct code_range){own.start, own.end, .kind = RANGE_RUNTIME});
	}
}

static void describe_addresses(struct layouts *layouts, struct space *space,
			       const mapping_vec *mappings, const uint64_t *addresses, size_t count,
			       code_range_vec *ranges)
{
	bool is_starting = runtimes_attach(layouts->runtimes, space) == RUNTIME_STARTING;
	uint32_t pid = (uint32_t)space_pid(space);

	describe_runtime(runtime_of(space), ranges);
	for (size_t i = 0; i < count && ranges->count < LAYOUT_RANGES; i++) {
		uint64_t address = addresses[i];

		if (find_overlap(ranges, address, address + 1))
			continue;

		const struct mapping *mapping = vec_floor(mappings, start, address);
		struct code_range range;
		if (!mapping || address >= mapping->end)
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
		if (range.bias || describe_mapping(layouts, mapping, address, &range))
			add_range(ranges, range, address);
	}
}

/* Code whose table is loaded costs nothing to list, and spares the process a copy of its stack. */
static void describe_loaded(struct layouts *layouts, uint32_t pid, const struct runtime *runtime,
			    const mapping_vec *mappings, code_range_vec *ranges)
{
	vec_foreach (mapping, mappings) {
		struct binary *binary =
			mapping->module ? module_known_binary(mapping->module) : NULL;
		const struct kernel_table *table =
			binary ? kernel_tables_find(&layouts->tables, binary) : NULL;
		uint64_t elf_vaddr;

		if (ranges->count >= LAYOUT_RANGES / 2)
			return;
		if (!table || find_overlap(ranges, mapping->start, mapping->end) ||
		    runtime_shift(runtime, mapping) ||
		    !binary_vaddr_of_offset(binary, mapping->file_offset, &elf_vaddr))
			continue;
		interpreter_map_add_sampled(&layouts->interpreters, pid, mapping);
		vec_push(ranges, range_with_table(mapping, table, mapping->start - elf_vaddr));
	}
}

static int compare_ranges(const void *a, const void *b)
{
	return COMPARE(((const struct code_range *)a)->start,
		       ((const struct code_range *)b)->start);
}

static void drop_layout(struct layouts *layouts, uint32_t pid)
{
	bpf_map_delete_elem(layouts->sampler->layouts_fd, &pid);
	idmap_remove(&layouts->pids, pid);
	layouts->count = layouts->pids.count;
}

static void drop_all(struct layouts *layouts)
{
	idmap_foreach (entry, &layouts->pids)
		bpf_map_delete_elem(layouts->sampler->layouts_fd,
				    &(uint32_t){(uint32_t)entry->key});
	idmap_deinit(&layouts->pids);
	layouts->count = 0;
}

/* Rules are shared and never taken out one by one, so months of new binaries fill their array. */
static void start_afresh_if_full(struct layouts *layouts, uint64_t now_ns)
{
	if (!layouts->tables.lacks_rules || now_ns < layouts->next_fresh_start_ns)
		return;
	layouts->next_fresh_start_ns = now_ns + FRESH_START_GAP_NS;
	drop_all(layouts);
	sampler_wait_for_programs(layouts->sampler);
	kernel_tables_clear(&layouts->tables);
}

static void store_layout(struct layouts *layouts, uint32_t pid, const struct layout *layout)
{
	int fd = layouts->sampler->layouts_fd;
	size_t position = 0;

	/* When the map is full any other process makes room, and comes back if it is sampled. */
	while (bpf_map_update_elem(fd, &pid, layout, BPF_ANY) < 0) {
		const struct idmap_entry *other = idmap_next(&layouts->pids, &position);

		if (errno != E2BIG || !other)
			return;
		drop_layout(layouts, (uint32_t)other->key);
	}
	idmap_slot(&layouts->pids, pid);
	layouts->count = layouts->pids.count;
}

void layouts_describe(struct layouts *layouts, const struct stack_end *end, struct space *space,
		      const uint64_t *addresses, size_t count)
{
	SCOPED(vec_deinit) code_range_vec ranges = {0};
	SCOPED(vec_deinit) mapping_vec mappings = {0};
	struct layout old;

	if (!space || space_has_ended(space))
		return;

	start_afresh_if_full(layouts, end->time_ns);

	/* The latest: any that has been replaced since the sample must not be listed. */
	space_mappings(space, &mappings);
	describe_addresses(layouts, space, &mappings, addresses, count, &ranges);
	if (!ranges.count)
		return;

	struct layout layout = {.identity = end->identity};
	if (runtime_of(space))
		layout.runtime = runtime_description(runtime_of(space))->layout;
	runtime_programs_load(&layouts->programs, layouts->sampler, layout.runtime.kind);
	if (bpf_map_lookup_elem(layouts->sampler->layouts_fd, &end->pid, &old) < 0 ||
	    memcmp(&old.identity, &layout.identity, sizeof(old.identity)) != 0 ||
	    old.runtime.kind != layout.runtime.kind)
		old = (struct layout){0};

	bool keeps_id = old.id;
	for (const struct code_range *kept = old.ranges; kept < old.ranges + old.range_count;
	     kept++) {
		if (find_overlap(&ranges, kept->start, kept->end))
			continue;
		if (ranges.count < LAYOUT_RANGES)
			vec_push(&ranges, *kept);
		else
			keeps_id = false; /* that code could be replaced unnoticed */
	}
	describe_loaded(layouts, end->pid, runtime_of(space), &mappings, &ranges);
	vec_sort(&ranges, compare_ranges);

	layouts->last_id += layouts->last_id == UINT32_MAX; /* 0 means none */
	layout.id = keeps_id ? old.id : ++layouts->last_id;
	layout.range_count = (uint32_t)ranges.count;
	for (size_t i = 0; i < LAYOUT_RANGES; i++)
		layout.ranges[i] =
			i < ranges.count ? ranges.items[i] : (struct code_range){INT64_MAX};
	if (memcmp(&layout, &old, sizeof(layout)) != 0)
		store_layout(layouts, end->pid, &layout);
}

bool layout_drop_if_replaced(const struct sampler *sampler, const struct perf_record *mmap)
{
	bool is_file = mmap->mmap.path.data[0] == '/' && mmap->mmap.path.data[1] != '/';
	struct layout layout;

	if (bpf_map_lookup_elem(sampler->layouts_fd, &mmap->pid, &layout) < 0)
		return false;
	for (size_t i = 0; i < layout.range_count; i++) {
		const struct code_range *range = &layout.ranges[i];

		/* A JIT maps its own memory over and over, and that changes nothing for us. */
		if (overlaps(range, mmap->mmap.start, mmap->mmap.start + mmap->mmap.size) &&
		    (is_file || range->kind == RANGE_TABLE)) {
			bpf_map_delete_elem(sampler->layouts_fd, &mmap->pid);
			return true;
		}
	}
	return false;
}

void layouts_observe(struct layouts *layouts, const struct perf_record *record)
{
	interpreter_map_observe(&layouts->interpreters, record);
	if (!record) {
		drop_all(layouts);
		return;
	}
	if (!idmap_find(&layouts->pids, record->pid))
		return;
	if (record->type == PERF_RECORD_MMAP) {
		layout_drop_if_replaced(layouts->sampler, record);
	} else if (record->type == PERF_RECORD_EXIT) {
		const struct space *space =
			tracker_space_at(layouts->tracker, (pid_t)record->pid, record->time_ns);

		if (!space || space_has_ended(space))
			drop_layout(layouts, record->pid);
	}
}
