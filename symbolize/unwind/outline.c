#include "symbolize/unwind/outline.h"

#include <sys/param.h>

#include "base/bisect.h"
#include "symbolize/unwind/go_code.h"

/* With less code a scan costs nothing. With fewer entries, .eh_frame may describe only a part. */
enum { LEAST_INDEXED_CODE = 256 * 1024, MOST_CODE_PER_ENTRY = 2048 };

static uint64_t code_bytes(const struct outline *outline)
{
	uint64_t sum = 0;

	vec_foreach (range, &outline->layout.code)
		sum += range->bytes.size;
	return sum;
}

/* Linkers leave the FDEs of discarded functions in .debug_frame, at 0 or -1. */
static bool add_function(const struct outline *outline, enum rule_source source, uint64_t start,
			 uint64_t end, size_t where, function_vec *functions)
{
	uint64_t base = outline->base_vaddr;

	if (!start || start < base || start >= end ||
	    end > machine_code_end(&vec_last(&outline->layout.code)) || where > UINT32_MAX)
		return false;
	vec_push(functions,
		 (struct described_function){(uint32_t)(start - base), (uint32_t)(end - base),
					     source, (uint32_t)where});
	return true;
}

static void list_fdes(struct outline *outline, enum rule_source source,
		      const struct cfi_section *section)
{
	struct cfi_reader reader = {section};
	struct fde fde;

	for (enum cfi_found found; (found = cfi_next_fde(&reader, &fde)) != CFI_END;) {
		if (found != CFI_FDE)
			outline->lost_count++;
		else if (add_function(outline, source, fde.start, fde.end, fde.offset,
				      &outline->functions))
			outline->described_bytes[source] += fde.end - fde.start;
	}
}

static void list_go_functions(struct outline *outline)
{
	struct go_function function;
	uint64_t end = 0;

	/* Functions that overlap are damaged, and would have their code decoded over and over. */
	for (size_t i = 0; i < outline->go.function_count; i++) {
		if (!go_function_read(&outline->go, i, &function) || function.elf_vaddr < end)
			continue;
		end = function.elf_vaddr + function.size;
		if (add_function(outline, SOURCE_GO, function.elf_vaddr, end, i,
				 &outline->functions))
			outline->described_bytes[SOURCE_GO] += function.size;
	}
}

static bool eh_frame_covers_most(const struct outline *outline)
{
	return outline->described_bytes[SOURCE_EH_FRAME] > code_bytes(outline) / 2;
}

/* Looking for a debug file takes time. */
static bool wants_debug_frame(const struct outline *outline)
{
	return elf_file_section(outline->file, ".debug_frame") || !eh_frame_covers_most(outline);
}

static int compare_functions(const void *left, const void *right)
{
	const struct described_function *a = left, *b = right;

	if (a->start != b->start)
		return COMPARE(a->start, b->start);
	return a->source != b->source ? COMPARE(a->source, b->source) : COMPARE(a->where, b->where);
}

static void drop_nested(function_vec *functions)
{
	size_t kept = 0;

	vec_foreach (function, functions)
		if (!kept || function->end > functions->items[kept - 1].end)
			functions->items[kept++] = *function;
	functions->count = kept;
}

static void list_functions(struct outline *outline, struct binary *binary, bool is_go)
{
	struct binary_section section;

	list_fdes(outline, SOURCE_EH_FRAME, &outline->layout.eh_frame);
	outline->depends_on_debug_file = !is_go && !eh_frame_covers_most(outline) &&
					 !elf_file_section(outline->file, ".debug_frame");
	if (is_go) {
		/* Its .debug_frame says less: nothing of frame pointers, nor of switches between
		 * stacks. */
		list_go_functions(outline);
	} else if (wants_debug_frame(outline) &&
		   binary_find_section(binary, ".debug_frame", &section)) {
		outline->debug_frame = (struct cfi_section){section.bytes, .is_debug_frame = true};
		list_fdes(outline, SOURCE_DEBUG_FRAME, &outline->debug_frame);
	}
	vec_sort(&outline->functions, compare_functions);
	drop_nested(&outline->functions);
}

static bool adopt_index(struct outline *outline)
{
	struct function_index index;

	if (code_bytes(outline) < LEAST_INDEXED_CODE ||
	    elf_file_section(outline->file, ".debug_frame") ||
	    !function_index_of_linker(&index, outline->file) ||
	    index.count < code_bytes(outline) / MOST_CODE_PER_ENTRY)
		return false;
	outline->index = index;
	return true;
}

static void init(struct outline *outline, struct binary *binary, bool may_use_index)
{
	*outline = (struct outline){binary_file(binary)};
	code_layout_init(&outline->layout, outline->file);
	if (!outline->layout.code.count)
		return;
	outline->base_vaddr = outline->layout.code.items[0].elf_vaddr;

	bool is_go = gopclntab_init(&outline->go, outline->file);
	if (is_go || !may_use_index || !adopt_index(outline))
		list_functions(outline, binary, is_go);
}

void outline_scan(struct outline *outline, struct binary *binary)
{
	init(outline, binary, false);
}

void outline_open(struct outline *outline, struct binary *binary)
{
	init(outline, binary, true);
}

void outline_deinit(struct outline *outline)
{
	code_layout_deinit(&outline->layout);
	vec_deinit(&outline->functions);
}

/* A damaged entry is taken to reach to the next, and gets the offset of no FDE. */
static void add_indexed(const struct outline *outline, struct cfi_reader *reader, size_t number,
			function_vec *ret)
{
	const struct function_index *index = &outline->index;
	uint64_t start = index->elf_vaddr + (uint64_t)index->entries[number].start;
	uint64_t offset = index->elf_vaddr + (uint64_t)index->entries[number].fde -
			  reader->section->elf_vaddr;
	struct fde fde;

	elf_file_read(outline->file, reader->section->bytes, offset, 1);
	reader->next_offset = offset;
	if (cfi_next_fde(reader, &fde) == CFI_FDE && fde.offset == offset && fde.start == start) {
		add_function(outline, SOURCE_EH_FRAME, start, fde.end, offset, ret);
		return;
	}

	uint64_t end = number + 1 < index->count
			       ? index->elf_vaddr + (uint64_t)index->entries[number + 1].start
			       : machine_code_end(&vec_last(&outline->layout.code));
	add_function(outline, SOURCE_EH_FRAME, start, end, UINT32_MAX, ret);
}

static void list_indexed(const struct outline *outline, uint64_t from_vaddr, uint64_t until_vaddr,
			 function_vec *ret)
{
	const struct function_index *index = &outline->index;
	struct cfi_reader reader = {&outline->layout.eh_frame};
	size_t first = UPPER_BOUND(index->entries, index->count, start,
				   (int64_t)(from_vaddr - index->elf_vaddr));

	/* No two functions start at one byte, so only a damaged index has more. */
	size_t end = MIN(index->count, first + (until_vaddr - from_vaddr) + 2);

	/* An entry may describe no code, and is then passed over. */
	for (size_t i = first; i-- && !ret->count;)
		add_indexed(outline, &reader, i, ret);
	for (size_t i = first; i < end; i++) {
		add_indexed(outline, &reader, i, ret);
		if (ret->count && outline->base_vaddr + vec_last(ret).start > until_vaddr)
			break;
	}
}

void outline_list(const struct outline *outline, uint64_t from_vaddr, uint64_t until_vaddr,
		  function_vec *ret)
{
	const function_vec *all = &outline->functions;
	uint64_t base = outline->base_vaddr;

	if (outline->index.count) {
		list_indexed(outline, from_vaddr, until_vaddr, ret);
		return;
	}

	size_t first = UPPER_BOUND(all->items, all->count, start, MAX(from_vaddr, base) - base);
	for (size_t i = first - !!first; i < all->count; i++) {
		vec_push(ret, all->items[i]);
		if (base + all->items[i].start > until_vaddr)
			break;
	}
}

const char *outline_describe(const struct outline *outline)
{
	const uint64_t *bytes = outline->described_bytes;

	if (bytes[SOURCE_GO])
		return bytes[SOURCE_EH_FRAME] ? ".gopclntab and .eh_frame" : ".gopclntab";
	if (bytes[SOURCE_DEBUG_FRAME])
		return bytes[SOURCE_EH_FRAME] ? ".eh_frame and .debug_frame" : ".debug_frame";
	if (!outline->layout.code.count)
		return "nothing: it holds no x86-64 or arm64 code";
	if (!bytes[SOURCE_EH_FRAME])
		return "instructions and frame pointers";
	return eh_frame_covers_most(outline) ? ".eh_frame" : ".eh_frame and instructions";
}
