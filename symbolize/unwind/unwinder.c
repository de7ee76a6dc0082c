#include "symbolize/unwind/unwinder.h"

#include <sys/queue.h>

#include "base/idmap.h"
#include "bpf/shared/generated_code.h"
#include "bpf/shared/unwind_step.h"

struct cached_table {
	TAILQ_ENTRY(cached_table) link;
	uint64_t binary_serial;
	struct unwind_table *table;
};

struct unwinder {
	struct idmap tables;		   /* by the binary's serial */
	TAILQ_HEAD(, cached_table) by_use; /* least recent first */
	size_t used_bytes, budget_bytes;
};

/* The code that a walk is in. Most frames are in the same mapping as the one before. */
struct code_place {
	struct mapping mapping;
	struct binary *binary;
	const struct unwind_table *table;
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
	idmap_remove(&unwinder->tables, oldest->binary_serial);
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

/* Evicts all that is past the budget, but for the `kept_count` tables used last. */
static void trim(struct unwinder *unwinder, size_t kept_count)
{
	while (unwinder->used_bytes > unwinder->budget_bytes && unwinder->tables.count > kept_count)
		evict_oldest(unwinder);
}

static void *build_table(struct binary *binary)
{
	return unwind_table_build(binary);
}

static void discard_table(void *table)
{
	unwind_table_free(table);
}

static const struct unwind_table *use_table(struct unwinder *unwinder, struct binary *binary)
{
	uint64_t serial = binary_serial(binary);
	struct cached_table *cached = idmap_get_pointer(&unwinder->tables, serial);

	if (cached) {
		TAILQ_REMOVE(&unwinder->by_use, cached, link);
	} else {
		void *table;

		if (!binary_examine(binary, build_table, discard_table, &table))
			return NULL;
		cached = xcalloc(1, sizeof(*cached));
		cached->binary_serial = serial;
		cached->table = table;
		unwinder->used_bytes += unwind_table_size(cached->table);
		idmap_put_pointer(&unwinder->tables, serial, cached);
	}
	TAILQ_INSERT_TAIL(&unwinder->by_use, cached, link);
	return cached->table;
}

const struct unwind_table *unwinder_table(struct unwinder *unwinder, struct binary *binary)
{
	const struct unwind_table *table = use_table(unwinder, binary);

	trim(unwinder, 1);
	return table;
}

size_t unwinder_size(const struct unwinder *unwinder)
{
	return unwinder->used_bytes;
}

/* False if no executable memory is at `address`. */
static bool enter_code(struct unwinder *unwinder, const struct walk_request *request,
		       uint64_t address, struct code_place *place)
{
	if (address >= place->mapping.start && address < place->mapping.end)
		return true;

	const struct mapping *mapping =
		request->space ? space_mapping_at(request->space, address, request->time_ns) : NULL;
	if (!mapping)
		return false;
	place->mapping = *mapping;
	place->binary = mapping->module ? module_binary(mapping->module) : NULL;
	place->table = place->binary ? use_table(unwinder, place->binary) : NULL;
	return true;
}

/* NULL for generated code. A file that is not ELF, such as a memfd, may hold that too. */
static const struct unwind_rule *rule_at(const struct code_place *place, uint64_t address)
{

	uint64_t file_offset = address - place->mapping.start + place->mapping.file_offset;
	uint64_t elf_vaddr;

	if (!place->table || !binary_vaddr_of_offset(place->binary, file_offset, &elf_vaddr))
		return NULL;
	return unwind_table_lookup(place->table, elf_vaddr);
}

/* A stack seldom runs through more binaries than this. */
enum { TABLES_KEPT_FOR_WALKS = 8 };

enum walk_end unwinder_walk(struct unwinder *unwinder, const struct walk_request *request,
			    u64_vec *addresses)
{
	struct unwind_memory memory = {request->pieces, request->piece_count, request->live};
	struct unwind_registers registers = request->registers;
	struct code_place place = {0};
	enum walk_end end = WALK_GOING;

	for (size_t depth = 0; end == WALK_GOING && depth < request->max_frames; depth++) {
		uint64_t address = unwind_lookup_address(&registers);

		if (!enter_code(unwinder, request, address, &place)) {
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
		const struct unwind_rule *rule = rule_at(&place, address);
		if (!rule) {
			generated_code_rule(&registers, &memory, &generated);
			rule = &generated;
		}
		vec_push(addresses, unwind_frame_address(&registers, rule));
		end = unwind_step(&registers, rule, &memory);
	}

	/* Were a stack's own tables to evict one another, each sample would build them again. */
	trim(unwinder, TABLES_KEPT_FOR_WALKS);
	return end == WALK_COMPLETE ? WALK_COMPLETE : WALK_TRUNCATED;
}
