/* DWARF 5, sections 3.1.3 and 7.3.2, and the GNU extension to DWARF 4 that it came from. */
#include "symbolize/dwarf/split.h"

#include "base/clock.h"
#include "symbolize/dwarf/package.h"

/* For the search of one .dwo file, which has no index. */
#define MAX_SCAN_NS NS_PER_SECOND

/* The sections that are the file's own. The others are its skeletons', or not needed. */
static const char *const section_names[DEBUG_SECTION_COUNT] = {
	[DEBUG_INFO] = ".debug_info.dwo",	  [DEBUG_ABBREV] = ".debug_abbrev.dwo",
	[DEBUG_STR] = ".debug_str.dwo",		  [DEBUG_STR_OFFSETS] = ".debug_str_offsets.dwo",
	[DEBUG_RNGLISTS] = ".debug_rnglists.dwo",
};

struct split_file {
	struct elf_file *elf;
	struct dwarf_file dwarf;
	struct debug_section *index; /* a package's */
	struct dwarf_unit unit;	     /* the last one that was asked for */
	struct contributions parts;  /* of that unit */
	bool has_unit;
};

static void open_sections(struct split_file *file, const struct elf_file *elf)
{
	file->index = debug_section_open(elf, ".debug_cu_index");
	for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
		if (section_names[i])
			file->dwarf.sections[i] = debug_section_open(elf, section_names[i]);
	}
}

static void for_each_section(struct split_file *file, void (*act)(struct debug_section *))
{
	act(file->index);
	for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
		if (section_names[i])
			act(file->dwarf.sections[i]);
	}
}

static void split_file_deinit(struct split_file *file)
{
	dwarf_unit_deinit(&file->unit);
	for_each_section(file, debug_section_free);
}

struct split_file *split_file_new(struct elf_file *elf)
{
	struct split_file *file = xcalloc(1, sizeof(*file));

	file->elf = elf;
	open_sections(file, elf);
	return file;
}

void split_file_free(struct split_file *file)
{
	if (!file)
		return;
	split_file_deinit(file);
	elf_file_free(file->elf);
	free(file);
}

void split_file_trim(struct split_file *file)
{
	if (file)
		for_each_section(file, debug_section_trim);
}

size_t split_file_memory(const struct split_file *file)
{
	size_t size = file ? debug_section_memory(file->index) : 0;

	for (size_t i = 0; file && i < DEBUG_SECTION_COUNT; i++)
		size += section_names[i] ? debug_section_memory(file->dwarf.sections[i]) : 0;
	return size;
}

static bool try_unit(struct split_file *file, struct contributions parts, uint64_t dwo_id)
{
	dwarf_unit_deinit(&file->unit);
	return dwarf_unit_init(&file->unit, &file->dwarf, parts.info, parts.abbrev) &&
	       file->unit.dwo_id == dwo_id;
}

/* Units of types may come first, and under gcc each of those has a section to itself. */
static bool scan(struct split_file *file, const struct elf_file *elf, uint64_t dwo_id)
{
	uint64_t deadline_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) + MAX_SCAN_NS;
	struct debug_section **info = &file->dwarf.sections[DEBUG_INFO];
	uint8_t offset_size;
	uint64_t start;
	uint64_t end;

	vec_foreach (section, &elf->sections) {
		if (!span_ends_with(span_of(section->name), SPAN("debug_info.dwo")))
			continue;
		debug_section_free(*info);
		*info = debug_section_new(elf, section);
		for (uint64_t offset = 0;; offset = end) {
			if (clock_ns(CLOCK_THREAD_CPUTIME_ID) > deadline_ns)
				return false;
			if (!dwarf_read_extent(*info, offset, &offset_size, &start, &end))
				break;
			if (try_unit(file, (struct contributions){offset}, dwo_id))
				return true;
			split_file_trim(file);
		}
	}
	return false;
}

static bool find_unit(struct split_file *file, const struct elf_file *elf, uint64_t dwo_id)
{
	if (!file->index)
		return scan(file, elf, dwo_id);
	return package_find(file->index, dwo_id, &file->parts) &&
	       try_unit(file, file->parts, dwo_id);
}

bool split_file_has_unit(const struct elf_file *elf, uint64_t dwo_id)
{
	SCOPED(split_file_deinit) struct split_file file = {0};

	open_sections(&file, elf);
	return find_unit(&file, elf, dwo_id);
}

/* A split unit has no relocations, so it states none of the bases from which its values count. */
static void set_bases(struct dwarf_unit *unit, const struct dwarf_unit *skeleton,
		      struct contributions parts)
{
	enum { STR_OFFSETS_HEADER_SIZE = 4, RNGLISTS_HEADER_SIZE = 8 }; /* after the length */
	struct dwarf_value *own = unit->root.fields;
	const struct dwarf_value *inherited = skeleton->root.fields;
	unsigned length_size = unit->encoding.offset_size == 8 ? 12 : 4;

	unit->file->sections[DEBUG_ADDR] = skeleton->file->sections[DEBUG_ADDR];
	unit->file->sections[DEBUG_RANGES] = skeleton->file->sections[DEBUG_RANGES];
	own[FIELD_LOW_PC] = inherited[FIELD_LOW_PC];
	own[FIELD_ADDR_BASE] = inherited[FIELD_ADDR_BASE];
	own[FIELD_STR_OFFSETS_BASE].number = parts.str_offsets;
	if (unit->encoding.version < 5) {
		unit->ranges_base = inherited[FIELD_SPLIT_RANGES_BASE].number;
		return;
	}
	own[FIELD_STR_OFFSETS_BASE].number += length_size + STR_OFFSETS_HEADER_SIZE;
	own[FIELD_RNGLISTS_BASE].number = parts.rnglists + length_size + RNGLISTS_HEADER_SIZE;
	unit->ranges_base = parts.rnglists;
}

const struct dwarf_unit *split_file_unit(struct split_file *file, const struct dwarf_unit *skeleton)
{
	if (!file)
		return NULL;
	if (!file->has_unit || file->unit.dwo_id != skeleton->dwo_id)
		file->has_unit = find_unit(file, file->elf, skeleton->dwo_id);
	if (!file->has_unit)
		return NULL;
	set_bases(&file->unit, skeleton, file->parts);
	return &file->unit;
}
