#include "symbolize/dwarf/reader.h"

#include <dwarf.h>

#include "base/bisect.h"
#include "base/clock.h"
#include "base/idmap.h"
#include "base/interner.h"
#include "symbolize/dwarf/lines.h"
#include "symbolize/dwarf/ranges.h"
#include "symbolize/dwarf/scopes.h"

enum {
	UNIT_CACHE_SIZE = 2 * 1024 * 1024,
	FEWEST_LOOKUPS_TO_KEEP = 8,
	MOST_KEPT_IN_PAUSE = 8 * 1024 * 1024,
	MAX_CACHE_SIZE = 256 * 1024 * 1024, /* even within one lookup */
	MAX_UNITS = 1024 * 1024,
	MAX_UNIT_RANGES = 2 * 1024 * 1024,
	MAX_ORIGIN_HOPS = 8,
	MAX_INLINE_DEPTH = 256,
	SECONDS_PER_BATCH = 20,
	BYTES_PER_TEXT = 64, /* beyond its own */
};

static const char *const section_names[DEBUG_SECTION_COUNT] = {
	[DEBUG_INFO] = ".debug_info",
	[DEBUG_ABBREV] = ".debug_abbrev",
	[DEBUG_ARANGES] = ".debug_aranges",
	[DEBUG_STR] = ".debug_str",
	[DEBUG_STR_OFFSETS] = ".debug_str_offsets",
	[DEBUG_ADDR] = ".debug_addr",
	[DEBUG_RANGES] = ".debug_ranges",
	[DEBUG_RNGLISTS] = ".debug_rnglists",
	[DEBUG_LINE] = ".debug_line",
	[DEBUG_LINE_STR] = ".debug_line_str",
};

struct cached_unit {
	struct dwarf_unit unit;
	bool is_valid, has_tables;
	bool is_split; /* the scopes are those of its split unit */
	struct scope_table scopes;
	struct line_table lines;

	/* Numbers in the reader's texts, plus one. With these a lookup inflates no section. */
	struct idmap functions; /* by entry: the start line and the name, as an idmap_pair() */
	struct idmap paths;	/* by file */
};

struct unit_start {
	uint64_t offset;
};

struct source {
	struct dwarf_file file;
	VEC(struct unit_start) starts; /* of the units before `listed_until` */
	uint64_t listed_until;
	struct idmap units; /* by offset */
};

struct dwarf_reader {
	struct source own, shared;
	struct range_map unit_offsets; /* by address */
	bool has_read_aranges, has_scanned_units;

	split_finder *find_split;
	void *find_context;
	struct split_file *split; /* the one that was needed last, or NULL */
	char *split_problem;	  /* the first */

	struct interner texts;
	size_t cache_size; /* of the cached units and their texts */
	size_t largest_unit_size;
	uint64_t spent_ns, lookup_start_ns; /* CPU time in this batch */
	uint64_t lookup_count;		    /* likewise */
	bool is_out_of_time;
	bool is_damaged;
};

static void open_sections(struct source *source, const struct elf_file *file)
{
	for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
		source->file.sections[i] = debug_section_open(file, section_names[i]);
}

struct dwarf_reader *dwarf_reader_new(const struct elf_file *file, const struct elf_file *shared,
				      split_finder *find_split, void *context)
{
	struct dwarf_reader *reader = xcalloc(1, sizeof(*reader));

	reader->find_split = find_split;
	reader->find_context = context;
	open_sections(&reader->own, file);
	reader->is_damaged = !reader->own.file.sections[DEBUG_INFO];
	if (shared) {
		open_sections(&reader->shared, shared);
		reader->own.file.shared = &reader->shared.file;
	}
	return reader;
}

static void for_each_section(struct dwarf_reader *reader, void (*act)(struct debug_section *))
{
	for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++) {
		act(reader->own.file.sections[i]);
		act(reader->shared.file.sections[i]);
	}
}

static void forget_units(struct source *source)
{
	idmap_foreach (entry, &source->units) {
		struct cached_unit *cached = idmap_pointer(entry);

		scope_table_deinit(&cached->scopes);
		line_table_deinit(&cached->lines);
		dwarf_unit_deinit(&cached->unit);
		idmap_deinit(&cached->functions);
		idmap_deinit(&cached->paths);
		free(cached);
	}
	idmap_deinit(&source->units);
}

static void empty_cache(struct dwarf_reader *reader)
{
	forget_units(&reader->own);
	forget_units(&reader->shared);
	interner_deinit(&reader->texts);
	reader->cache_size = 0;
}

void dwarf_reader_rest(struct dwarf_reader *reader)
{
	if (reader->cache_size > UNIT_CACHE_SIZE || reader->lookup_count < FEWEST_LOOKUPS_TO_KEEP)
		empty_cache(reader);
	split_file_free(TAKE(reader->split));
	for_each_section(reader, debug_section_release);
	reader->spent_ns = reader->lookup_count = 0;
}

void dwarf_reader_pause(struct dwarf_reader *reader)
{
	split_file_free(TAKE(reader->split));
	if (dwarf_reader_memory(reader) > MOST_KEPT_IN_PAUSE)
		dwarf_reader_rest(reader);
	reader->spent_ns = reader->lookup_count = 0;
}

void dwarf_reader_free(struct dwarf_reader *reader)
{
	if (!reader)
		return;
	empty_cache(reader);
	split_file_free(reader->split);
	free(reader->split_problem);
	for_each_section(reader, debug_section_free);
	vec_deinit(&reader->own.starts);
	vec_deinit(&reader->shared.starts);
	range_map_deinit(&reader->unit_offsets);
	free(reader);
}

size_t dwarf_reader_memory(const struct dwarf_reader *reader)
{
	size_t size = reader->cache_size + split_file_memory(reader->split) +
		      range_map_count(&reader->unit_offsets) * sizeof(struct range);

	for (size_t i = 0; i < DEBUG_SECTION_COUNT; i++)
		size += debug_section_memory(reader->own.file.sections[i]) +
			debug_section_memory(reader->shared.file.sections[i]);
	return size;
}

const char *dwarf_reader_problem(const struct dwarf_reader *reader)
{
	if (reader->is_out_of_time)
		return "its DWARF takes too long to read";
	return reader->is_damaged ? "its DWARF is damaged or too large" : reader->split_problem;
}

/* Every other step of a lookup has a bound on its size; the number of steps has this one. */
static bool has_time(struct dwarf_reader *reader)
{
	uint64_t now_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);

	reader->spent_ns += now_ns - reader->lookup_start_ns;
	reader->lookup_start_ns = now_ns;
	reader->is_out_of_time |= reader->spent_ns > SECONDS_PER_BATCH * NS_PER_SECOND;
	return !reader->is_out_of_time;
}

/* Extends the list of units by one. */
static bool list_next_unit(struct source *source)
{
	uint8_t offset_size;
	uint64_t start;
	uint64_t end;

	if (source->starts.count == MAX_UNITS ||
	    !dwarf_read_extent(source->file.sections[DEBUG_INFO], source->listed_until,
			       &offset_size, &start, &end))
		return false;
	vec_push(&source->starts, (struct unit_start){source->listed_until});
	source->listed_until = end;
	return true;
}

/* Code that several units hold, such as a template's, was linked from the first of them. */
static void claim(struct dwarf_reader *reader, struct range range)
{
	uint64_t earlier;

	if (dwarf_is_live_range(range.start, range.end) &&
	    !range_map_find(&reader->unit_offsets, range.start, &earlier) &&
	    range_map_count(&reader->unit_offsets) < MAX_UNIT_RANGES)
		range_map_put(&reader->unit_offsets, range);
}

/* DWARF 5, section 6.1.2. */
static void read_aranges(struct dwarf_reader *reader)
{
	struct debug_section *section = reader->own.file.sections[DEBUG_ARANGES];
	uint8_t offset_size;
	uint64_t start;
	uint64_t end;

	for (uint64_t offset = 0;
	     has_time(reader) && dwarf_read_extent(section, offset, &offset_size, &start, &end);
	     offset = end) {
		struct cursor in = dwarf_cursor(section, start, end - start);

		cursor_u16(&in); /* version */

		uint64_t unit_offset = dwarf_read_number(&in, offset_size);
		unsigned size = cursor_u8(&in);

		if (cursor_u8(&in) || (size != 4 && size != 8))
			continue;
		cursor_skip(&in, -(start - offset + in.at) % (2 * size));
		while (cursor_left(&in)) {
			uint64_t address = dwarf_read_number(&in, size);

			claim(reader,
			      (struct range){address, address + dwarf_read_number(&in, size),
					     unit_offset});
		}
		debug_section_trim(section);
	}
	debug_section_release(section);
}

/* clang writes no .debug_aranges, so its units are found by their first entries. */
static void scan_units(struct dwarf_reader *reader)
{
	struct source *source = &reader->own;
	SCOPED(vec_deinit) range_vec ranges = {0};
	SCOPED(idmap_deinit) struct idmap known = {0};

	vec_foreach (layer, &reader->unit_offsets.layers) {
		vec_foreach (range, layer)
			idmap_slot(&known, range->value);
	}
	for (size_t i = 0; i < source->starts.count || list_next_unit(source); i++) {
		uint64_t offset = source->starts.items[i].offset;
		struct dwarf_unit unit;

		for_each_section(reader, debug_section_trim);
		if (idmap_find(&known, offset))
			continue;
		if (!has_time(reader))
			return;
		ranges.count = 0;
		if (dwarf_unit_init(&unit, &source->file, offset, 0))
			dwarf_entry_ranges(&unit, &unit.root, &ranges);
		dwarf_unit_deinit(&unit);
		vec_foreach (range, &ranges)
			claim(reader, (struct range){range->start, range->end, offset});
	}
	reader->is_damaged |=
		source->listed_until < debug_section_size(source->file.sections[DEBUG_INFO]);
}

static bool find_unit_offset(struct dwarf_reader *reader, uint64_t elf_vaddr, uint64_t *ret)
{
	if (!reader->has_read_aranges)
		read_aranges(reader);
	reader->has_read_aranges = true;
	if (range_map_find(&reader->unit_offsets, elf_vaddr, ret))
		return true;
	if (!reader->has_scanned_units)
		scan_units(reader);
	reader->has_scanned_units = true;
	return range_map_find(&reader->unit_offsets, elf_vaddr, ret);
}

#define VEC_MEMORY(vec) ((vec).count * sizeof(*(vec).items))

/* NULL if it cannot be read. */
static struct cached_unit *get_unit(struct dwarf_reader *reader, struct source *source,
				    uint64_t offset)
{
	struct cached_unit *cached = idmap_get_pointer(&source->units, offset);

	if (!cached) {
		reader->is_damaged |= reader->cache_size > MAX_CACHE_SIZE;
		if (reader->cache_size > MAX_CACHE_SIZE || !has_time(reader))
			return NULL;
		cached = xcalloc(1, sizeof(*cached));
		cached->is_valid = dwarf_unit_init(&cached->unit, &source->file, offset, 0);
		idmap_put_pointer(&source->units, offset, cached);
		reader->cache_size += sizeof(*cached) + VEC_MEMORY(cached->unit.abbreviations) +
				      VEC_MEMORY(cached->unit.attributes);
		reader->is_damaged |= !cached->is_valid;
	}
	return cached->is_valid ? cached : NULL;
}

static char *root_text(const struct dwarf_unit *unit, enum dwarf_field field)
{
	struct span text = dwarf_string(unit, DEBUG_INFO, unit->root.fields[field]);

	return xasprintf("%.*s", SPAN_ARG(text));
}

/* NULL if it is not to be had. Valid until the next call. */
static const struct dwarf_unit *get_split_unit(struct dwarf_reader *reader,
					       const struct dwarf_unit *skeleton, bool is_needed)
{
	const struct dwarf_unit *unit = split_file_unit(reader->split, skeleton);

	if (unit)
		return unit;
	split_file_free(TAKE(reader->split));

	AUTO(free) char *comp_dir = root_text(skeleton, FIELD_COMP_DIR);
	AUTO(free) char *name = root_text(skeleton, FIELD_DWO_NAME);
	AUTO(free) char *refused = NULL;
	struct elf_file *file =
		reader->find_split(reader->find_context,
				   (struct dwo_link){skeleton->dwo_id, comp_dir, name}, &refused);

	reader->split = file ? split_file_new(file) : NULL;
	unit = split_file_unit(reader->split, skeleton);
	if (unit || reader->split_problem)
		return unit;
	if (refused)
		reader->split_problem =
			xasprintf("%s is damaged, or is not from the same build", refused);
	else if (is_needed)
		reader->split_problem = xasprintf(
			"%s is not found (--debug-dir DIR gives a folder with .dwo or .dwp files)",
			name);
	return NULL;
}

/* With -fsplit-dwarf-inlining a skeleton has the inlined calls too, which serve as a fallback. */
static void build_scopes(struct dwarf_reader *reader, struct cached_unit *cached)
{
	reader->is_damaged |= !scope_table_init(&cached->scopes, &cached->unit);
	if (!cached->unit.root.fields[FIELD_DWO_NAME].form)
		return;

	const struct dwarf_unit *split =
		get_split_unit(reader, &cached->unit, !cached->scopes.scopes.count);

	if (!split)
		return;
	cached->is_split = true;
	scope_table_deinit(&cached->scopes);
	reader->is_damaged |= !scope_table_init(&cached->scopes, split);
}

static void build_tables(struct dwarf_reader *reader, struct cached_unit *cached)
{
	cached->has_tables = true;
	build_scopes(reader, cached);
	reader->is_damaged |= !line_table_init(&cached->lines, &cached->unit);

	size_t size = VEC_MEMORY(cached->scopes.scopes) + VEC_MEMORY(cached->lines.rows) +
		      VEC_MEMORY(cached->lines.files) +
		      range_map_count(&cached->scopes.innermost) * sizeof(struct range);

	reader->cache_size += size;
	if (size > reader->largest_unit_size)
		reader->largest_unit_size = size;
}

/* Moves `*unit` and `*offset` to the entry that a reference means. */
static bool follow(struct dwarf_reader *reader, struct dwarf_value reference,
		   const struct dwarf_unit **unit, uint64_t *offset)
{
	struct source *source = (*unit)->file == &reader->own.file ? &reader->own : &reader->shared;

	*offset = reference.number;
	if (reference.form >= DW_FORM_ref1 && reference.form <= DW_FORM_ref_udata) {
		*offset += (*unit)->offset;
		return true;
	}
	if ((*unit)->file != &source->file) { /* a split unit, which must stand alone */
		reader->is_damaged |= reference.form != 0;
		return false;
	}
	if (reference.form == DW_FORM_GNU_ref_alt || reference.form == DW_FORM_ref_sup4 ||
	    reference.form == DW_FORM_ref_sup8)
		source = &reader->shared;
	else if (reference.form != DW_FORM_ref_addr)
		return false;
	while (source->listed_until <= *offset) {
		if (!list_next_unit(source))
			return false;
	}

	const struct unit_start *start = vec_floor(&source->starts, offset, *offset);
	const struct cached_unit *cached = start ? get_unit(reader, source, start->offset) : NULL;

	if (cached)
		*unit = &cached->unit;
	return cached;
}

/*
 * An instance points to its definition, and that to its declaration. Each leaves out what the next
 * has right, so the first name and the first line count.
 */
static struct named_frame read_function(struct dwarf_reader *reader, const struct dwarf_unit *unit,
					uint64_t offset)
{
	struct named_frame function = {SPAN("")};
	struct span linkage = SPAN("");
	struct dwarf_entry entry;

	for (int hops = 0; hops < MAX_ORIGIN_HOPS && dwarf_read_entry(unit, offset, &entry);
	     hops++) {
		if (!linkage.size)
			linkage = dwarf_string(unit, DEBUG_INFO, entry.fields[FIELD_LINKAGE_NAME]);
		if (linkage.size)
			function.name = linkage;
		else if (!function.name.size)
			function.name = dwarf_string(unit, DEBUG_INFO, entry.fields[FIELD_NAME]);
		if (!function.start_line)
			function.start_line = (uint32_t)entry.fields[FIELD_DECL_LINE].number;
		if ((linkage.size && function.start_line) ||
		    !follow(reader, entry.fields[FIELD_ORIGIN], &unit, &offset))
			break;
	}
	return function;
}

static uint32_t keep_text(struct dwarf_reader *reader, struct span text)
{
	reader->cache_size += text.size + BYTES_PER_TEXT;
	return interner_add(&reader->texts, text) + 1;
}

/* False if its split unit has gone since the scopes were read. */
static bool name_scope(struct dwarf_reader *reader, struct cached_unit *cached,
		       const struct scope *scope, struct named_frame *frame)
{
	uint64_t *known = idmap_slot(&cached->functions, scope->entry);

	if (!*known) {
		const struct dwarf_unit *unit =
			cached->is_split ? get_split_unit(reader, &cached->unit, true)
					 : &cached->unit;

		if (!unit)
			return false;

		struct named_frame function =
			read_function(reader, unit, unit->offset + scope->entry);

		*known = idmap_pair(function.start_line, keep_text(reader, function.name));
	}
	frame->name = interner_get(&reader->texts, (uint32_t)*known - 1);
	frame->start_line = (uint32_t)(*known >> 32);
	return true;
}

static struct span file_path(struct dwarf_reader *reader, struct cached_unit *cached, uint32_t file)
{
	SCOPED(buffer_deinit) struct buffer path = {0};
	uint64_t *text = idmap_slot(&cached->paths, file);

	if (!*text) {
		line_table_path(&cached->lines, &cached->unit, file, &path);
		*text = keep_text(reader, buffer_span(&path));
	}
	return interner_get(&reader->texts, (uint32_t)*text - 1);
}

static void reverse(named_frame_vec *frames)
{
	for (size_t i = 0; i < frames->count / 2; i++) {
		struct named_frame first = frames->items[i];

		frames->items[i] = frames->items[frames->count - 1 - i];
		frames->items[frames->count - 1 - i] = first;
	}
}

static void describe(struct dwarf_reader *reader, struct cached_unit *cached, uint64_t elf_vaddr,
		     named_frame_vec *ret)
{
	const struct line_row *row = line_table_find(&cached->lines, elf_vaddr);
	const struct scope *scope = scope_table_find(&cached->scopes, elf_vaddr);
	struct named_frame frame = {SPAN(""), .file = SPAN("")};

	if (row) {
		frame.file = file_path(reader, cached, row->file);
		frame.line = row->line;
	}
	if (row && !scope)
		vec_push(ret, frame);
	for (; scope; scope = scope_caller(&cached->scopes, scope)) {
		reader->is_damaged |= ret->count == MAX_INLINE_DEPTH;
		if (ret->count == MAX_INLINE_DEPTH || !name_scope(reader, cached, scope, &frame)) {
			ret->count = 0;
			return;
		}
		vec_push(ret, frame);
		if (scope->caller)
			frame.file = file_path(reader, cached, scope->call_file);
		frame.line = scope->call_line;
	}
	reverse(ret);
}

void dwarf_reader_lookup(struct dwarf_reader *reader, uint64_t elf_vaddr, named_frame_vec *ret)
{
	uint64_t offset;

	ret->count = 0;
	reader->lookup_count++;
	reader->lookup_start_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	if (reader->is_out_of_time || !find_unit_offset(reader, elf_vaddr, &offset))
		return;
	for_each_section(reader, debug_section_trim);
	split_file_trim(reader->split);

	/* There is always room for a few units, between which the linker may have interleaved code.
	 */
	if (reader->cache_size > UNIT_CACHE_SIZE + 4 * reader->largest_unit_size ||
	    reader->cache_size > MAX_CACHE_SIZE / 2)
		empty_cache(reader);

	struct cached_unit *cached = get_unit(reader, &reader->own, offset);

	if (cached && !cached->has_tables)
		build_tables(reader, cached);
	if (cached)
		describe(reader, cached, elf_vaddr, ret);
	has_time(reader);
}
