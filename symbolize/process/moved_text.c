#include "symbolize/process/moved_text.h"

#include <sys/param.h>

#include "base/clock.h"
#include "symbolize/elf/elf_file.h"

/* Segments that are aligned for huge pages have gaps between them. */
enum { LARGEST_GAP = 4 * 1024 * 1024 };

bool is_anonymous_path(struct span path)
{
	static const char *const starts[] = {"//anon", "/dev/zero", "/anon_hugepage", "/SYSV",
					     "[anon",  "[heap",	    "[stack"};

	for (size_t i = 0; i < ARRAY_SIZE(starts); i++)
		if (span_starts_with(path, span_of(starts[i])))
			return true;
	return !path.size;
}

static uint64_t page_floor(uint64_t address)
{
	return address - address % (uint64_t)getpagesize();
}

/* The nearest mapping of a file, `direction` (1 or -1) from `copy`, past any other copies. */
static const struct perf_mmap *find_neighbour(const struct process_maps *maps,
					      const struct perf_mmap *copy, int direction)
{
	for (size_t at = (size_t)(copy - maps->mmaps.items);
	     at + (size_t)direction < maps->mmaps.count; at += (size_t)direction) {
		const struct perf_mmap *last = &maps->mmaps.items[at];
		const struct perf_mmap *next = last + direction;
		const struct perf_mmap *lower = direction < 0 ? next : last,
				       *upper = direction < 0 ? last : next;

		if (upper->start - lower->start - lower->size > LARGEST_GAP)
			break;
		if (!is_anonymous_path(next->path) && span_starts_with(next->path, SPAN("/")))
			return next->inode == copy->inode ? NULL
							  : next; /* a deleted binary is whole */
		if (!next->executable)
			break;
	}
	return NULL;
}

/*
 * The segment that `neighbour` maps. Segments may share a page of the file, so of those that fit,
 * it is the first from the code in its direction.
 */
static const GElf_Phdr *segment_of(const struct elf_file *file, const GElf_Phdr *code,
				   const struct perf_mmap *neighbour, int direction)
{
	for (size_t at = (size_t)(code - file->segments.items); at < file->segments.count;
	     at += (size_t)direction) {
		const GElf_Phdr *segment = &file->segments.items[at];

		if (segment->p_type == PT_LOAD &&
		    !!(segment->p_flags & PF_X) == neighbour->executable &&
		    neighbour->file_offset >= page_floor(segment->p_offset) &&
		    neighbour->file_offset < segment->p_offset + segment->p_filesz)
			return segment;
	}
	return NULL;
}

static bool find_in_binary(const struct binary *binary, const struct perf_mmap *copy,
			   const struct perf_mmap *neighbour, int direction, struct mapping *ret)
{
	vec_foreach (code, &binary_file(binary)->segments) {
		const GElf_Phdr *own =
			code->p_type == PT_LOAD && code->p_flags & PF_X
				? segment_of(binary_file(binary), code, neighbour, direction)
				: NULL;

		if (!own)
			continue;

		uint64_t load_bias =
			neighbour->start - (own->p_vaddr - own->p_offset + neighbour->file_offset);
		uint64_t start = load_bias + page_floor(code->p_vaddr);
		ret->start = MAX(copy->start, start);
		ret->end = MIN(copy->start + copy->size,
			       page_floor(load_bias + code->p_vaddr + code->p_filesz +
					  (uint64_t)getpagesize() - 1));
		ret->file_offset = page_floor(code->p_offset) + ret->start - start;
		if (ret->start < ret->end)
			return true;
	}
	return false;
}

bool moved_text_find(struct module_table *modules, const struct process_maps *maps,
		     const struct perf_mmap *copy, struct mapping *ret)
{
	for (int direction = -1;
	     copy->executable && may_be_moved_text(copy->path) && direction <= 1; direction += 2) {
		const struct perf_mmap *neighbour = find_neighbour(maps, copy, direction);

		if (!neighbour)
			continue;

		struct perf_record record = {
			.tid = (uint32_t)maps->tid, .time_ns = monotonic_ns(), .mmap = *neighbour};
		struct module *module = module_table_get(modules, &record, 0);
		const struct binary *binary = module_binary(module);
		if (binary && find_in_binary(binary, copy, neighbour, direction, ret)) {
			ret->module = module;
			return true;
		}
		module_release(module);
	}
	return false;
}
