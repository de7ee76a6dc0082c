#include "symbolize/unwind/unwinder.h"

#include <sys/queue.h>

#include "base/hash.h"
#include "base/idmap.h"
#include "bpf/shared/generated_code.h"
#include "bpf/shared/unwind_step.h"
#include "symbolize/unwind/table_cache.h"

/* Were a stack's own parts to evict one another, each sample would build them again. */
enum { PARTS_KEPT_FOR_WALKS = 64 };

struct cached_table {
	TAILQ_ENTRY(cached_table) link;
	uint64_t key;
	struct unwind_table *table;
};

struct unwinder {
	struct idmap tables;		   /* parts, by part_key() */
	TAILQ_HEAD(, cached_table) by_use; /* least recent first */
	size_t used_bytes, budget_bytes;
};

/* The code that a walk is in. Most frames are in the same mapping as the one before. */
struct code_place {
	struct mapping mapping;
	struct binary *binary;
	const struct unwind_table *part;
};

struct unwinder *unwinder_new(size_t budget_bytes)
{
	struct unwinder *unwinder = xcalloc(1, sizeof(*unwinder));

	TAILQ_INIT(&unwinder->by_use);
	unwinder->budget_bytes = budget_bytes;
	return unwinder;
}

static void evict_oldest(struct unwinder *unwinder)
{
	struct cached_table *oldest = TAILQ_FIRST(&unwinder->by_use);

	TAILQ_REMOVE(&unwinder->by_use, oldest, link);
	idmap_remove(&unwinder->tables, oldest->key);
	unwinder->used_bytes -= unwind_table_size(oldest->table);
	unwind_table_free(oldest->table);
	free(oldest);
}

void unwinder_free(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	while (!TAILQ_EMPTY(&unwinder->by_use))
		evict_oldest(unwinder);
	idmap_deinit(&unwinder->tables);
	free(unwinder);
}

static uint64_t part_key(const struct binary *binary, uint64_t elf_vaddr)
{
	return hash_u64(binary_serial(binary)) + elf_vaddr / TABLE_PART_SIZE;
}

struct part_job {
	struct binary_job base;
	uint64_t elf_vaddr;
	struct unwind_table *table;
};

static void run_part_job(struct job *base)
{
	struct part_job *job = (struct part_job *)base;
	uint64_t identity = binary_identity(job->base.binary);

	job->table = table_cache_find(identity, job->elf_vaddr - job->elf_vaddr % TABLE_PART_SIZE);
	if (job->table)
		return;
	job->table = unwind_table_build_part(job->base.binary, job->elf_vaddr);
	if (!job->table->depends_on_debug_file)
		table_cache_keep(identity, job->table);
}

static void part_job_deinit(struct job *base)
{
	unwind_table_free(((struct part_job *)base)->table);
	binary_job_deinit(base);
}

static struct unwind_table *build_part(struct binary *binary, uint64_t elf_vaddr)
{
	SCOPED(job_release) struct part_job *job = xmalloc(sizeof(*job));

	*job = (struct part_job){{{run_part_job, part_job_deinit}}, elf_vaddr};
	return binary_call(binary, &job->base) ? TAKE(job->table) : NULL;
}

const struct unwind_table *unwinder_part(struct unwinder *unwinder, struct binary *binary,
					 uint64_t elf_vaddr)
{
	uint64_t key = part_key(binary, elf_vaddr);
	struct cached_table *cached = idmap_get_pointer(&unwinder->tables, key);

	if (cached) {
		TAILQ_REMOVE(&unwinder->by_use, cached, link);
	} else {
		struct unwind_table *table = build_part(binary, elf_vaddr);

		if (!table)
			return NULL;
		unwinder->used_bytes += unwind_table_size(table);
		while (unwinder->used_bytes > unwinder->budget_bytes &&
		       unwinder->tables.count >= PARTS_KEPT_FOR_WALKS)
			evict_oldest(unwinder);
		cached = xmemdup(&(struct cached_table){.key = key, .table = table},
				 sizeof(*cached));
		idmap_put_pointer(&unwinder->tables, key, cached);
	}
	TAILQ_INSERT_TAIL(&unwinder->by_use, cached, link);
	return cached->table;
}

size_t unwinder_size(const struct unwinder *unwinder)
{
	return unwinder->used_bytes;
}

/* False if no executable memory is at `address`. */
static bool enter_code(const struct walk_request *request, uint64_t address,
		       struct code_place *place)
{
	if (address >= place->mapping.start && address < place->mapping.end)
		return true;

	const struct mapping *mapping =
		request->space ? space_mapping_at(request->space, address, request->time_ns) : NULL;
	if (!mapping)
		return false;
	place->mapping = *mapping;
	place->binary = mapping->module ? module_binary(mapping->module) : NULL;
	place->part = NULL;
	return true;
}

/* NULL for generated code. A file that is not ELF, such as a memfd, may hold that too. */
static const struct unwind_rule *rule_at(struct unwinder *unwinder, struct code_place *place,
					 uint64_t address)
{
	static const struct unwind_rule unusable = {.kind = RULE_UNUSABLE};
	uint64_t file_offset = address - place->mapping.start + place->mapping.file_offset;
	uint64_t elf_vaddr;

	if (!place->binary || !binary_vaddr_of_offset(place->binary, file_offset, &elf_vaddr))
		return NULL;
	if (!place->part || elf_vaddr - place->part->base_vaddr >= TABLE_PART_SIZE)
		place->part = unwinder_part(unwinder, place->binary, elf_vaddr);
	return place->part ? unwind_table_lookup(place->part, elf_vaddr) : &unusable;
}

enum walk_end unwinder_walk(struct unwinder *unwinder, const struct walk_request *request,
			    u64_vec *addresses)
{
	struct unwind_memory memory = {request->pieces, request->piece_count, request->live};
	struct unwind_registers registers = request->registers;
	struct code_place place = {0};
	enum walk_end end = WALK_GOING;

	if (registers.arch == ARCH_ARM64 && request->space)
		registers.address_mask = ADDRESS_MASK_UP_TO(space_last_address(request->space));
	for (size_t depth = 0; end == WALK_GOING && depth < request->max_frames; depth++) {
		uint64_t address = unwind_lookup_address(&registers);

		if (!enter_code(request, address, &place)) {
			if (registers.exact || !request->space)
				vec_push(addresses, address);
			break;
		}

		uint64_t shift = runtime_shift(request->runtime, &place.mapping);
		if (shift || runtime_owns(request->runtime, address, !place.mapping.module)) {
			end = runtime_step(request->runtime, shift, &registers, &memory, addresses);
			continue;
		}

		struct unwind_rule generated;
		const struct unwind_rule *rule = rule_at(unwinder, &place, address);
		if (!rule) {
			generated_code_rule(request->interpreter, &registers, &memory, &generated);
			rule = &generated;
		}
		vec_push(addresses, unwind_frame_address(&registers, rule));
		end = unwind_step(&registers, rule, &memory);
	}
	if (request->ret_last_pc)
		*request->ret_last_pc = registers.pc;
	return end == WALK_COMPLETE ? WALK_COMPLETE : WALK_TRUNCATED;
}
