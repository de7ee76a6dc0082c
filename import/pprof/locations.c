#include "import/pprof/locations.h"

#include "profile/frame_name.h"
#include "profile/pprof_fields.h"
#include "symbolize/demangle.h"

void pprof_locations_init(struct pprof_locations *known, const struct pprof_tables *tables,
			  const struct import_options *options, bool is_ours,
			  struct profile *profile)
{
	*known = (struct pprof_locations){
		tables,
		options,
		is_ours,
		profile,
		.strings = xcalloc(tables->strings.count, sizeof(*known->strings)),
		.names = xcalloc(tables->strings.count, sizeof(*known->names)),
		.runs = xcalloc(tables->locations.rows.count, sizeof(*known->runs)),
	};
	vec_reserve(&known->frames, tables->lines.count);
}

void pprof_locations_deinit(struct pprof_locations *known)
{
	free(known->strings);
	free(known->names);
	free(known->runs);
	vec_deinit(&known->frames);
	buffer_deinit(&known->scratch);
}

static string_id string_at(struct pprof_locations *known, uint64_t index)
{
	if (!known->strings[index])
		known->strings[index] =
			profile_intern(known->profile, known->tables->strings.items[index]);
	return known->strings[index];
}

string_id pprof_intern_string(struct pprof_locations *known, const struct pprof_row *row,
			      uint32_t field)
{
	return row ? string_at(known, row->fields[field]) : 0;
}

static enum frame_kind function_kind(const struct pprof_locations *known,
				     const struct pprof_row *function, struct span module)
{
	if (!known->is_ours)
		return span_starts_with(module, SPAN("[kernel")) ? FRAME_KERNEL : FRAME_NATIVE;

	struct span name = pprof_row_string(known->tables, function, PPROF_FUNCTION_SYSTEM_NAME);
	for (enum frame_kind kind = FRAME_NATIVE + 1; kind < FRAME_KIND_COUNT; kind++)
		if (span_ends_with(name, pprof_kind_ending(kind)))
			return kind;
	return FRAME_NATIVE;
}

static string_id function_name(struct pprof_locations *known, const struct pprof_row *function)
{
	const struct pprof_tables *tables = known->tables;
	uint32_t field = pprof_row_string(tables, function, PPROF_FUNCTION_NAME).size
				 ? PPROF_FUNCTION_NAME
				 : PPROF_FUNCTION_SYSTEM_NAME;

	if (!function || known->is_ours || known->options->naming.raw_names)
		return pprof_intern_string(known, function, field);

	string_id *name = &known->names[function->fields[field]];
	if (!*name)
		*name = profile_intern(
			known->profile,
			demangle(pprof_row_string(tables, function, field), &known->scratch));
	return *name;
}

/* In other tools' files only unnamed frames keep their address, to be named by it later. */
static void add_address(struct pprof_locations *known, const struct pprof_row *mapping,
			uint64_t address, struct frame *frame)
{
	const uint64_t *fields = mapping->fields;
	uint64_t level = fields[PPROF_ROW_OURS] & PPROF_ORIGIN_LEVEL_MASK;
	uint64_t distance = address - fields[PPROF_MAPPING_START];
	struct segment segment = {fields[PPROF_ROW_OURS] - level,
				  fields[PPROF_MAPPING_LIMIT] - fields[PPROF_MAPPING_START],
				  fields[PPROF_MAPPING_OFFSET], level};

	if (address < fields[PPROF_MAPPING_START] || address >= fields[PPROF_MAPPING_LIMIT] ||
	    frame->kind == FRAME_KERNEL || level > NAMES_LINES ||
	    (level == NAMES_LINES && known->options->is_for_views))
		return;
	if (level == NAMES_UNREAD) {
		distance += segment.file_offset;
		segment = UNREAD_SEGMENT;
		if (distance >= segment.size ||
		    !span_starts_with(profile_string(known->profile, frame->name), SPAN("[")))
			return;
	}
	frame->segment = profile_intern(known->profile, SPAN_OF_OBJECT(segment));
	frame->address = segment.address + distance;
}

static void add_frame(struct pprof_locations *known, const struct pprof_row *mapping,
		      const struct pprof_row *location, struct pprof_line line, bool is_inlined)
{
	const struct pprof_tables *tables = known->tables;
	const struct pprof_row *function = pprof_table_find(&tables->functions, line.function);
	struct span module = pprof_row_string(tables, mapping, PPROF_MAPPING_FILE);
	struct frame frame = {
		.name = function_name(known, function),
		.module = pprof_intern_string(known, mapping, PPROF_MAPPING_FILE),
		.build_id = pprof_intern_string(known, mapping, PPROF_MAPPING_BUILD_ID),
		.file = pprof_intern_string(known, function, PPROF_FUNCTION_FILE),
		.line = line.number,
		.kind = is_inlined ? FRAME_INLINED : function_kind(known, function, module),
		.start_line = function ? (uint32_t)function->fields[PPROF_FUNCTION_START_LINE] : 0,
		.function_start = known->is_ours ? location->fields[PPROF_ROW_OURS] : 0,
	};

	if (!frame.name) {
		known->scratch.size = 0;
		frame_add_module_name(module, 0, &known->scratch);
		frame.name = profile_intern(known->profile, buffer_span(&known->scratch));
	}
	if (mapping && frame.module)
		add_address(known, mapping, location->fields[PPROF_LOCATION_ADDRESS], &frame);
	vec_push(&known->frames, profile_intern_frame(known->profile, frame));
}

struct frame_run pprof_location_frames(struct pprof_locations *known, uint64_t id)
{
	const struct pprof_tables *tables = known->tables;
	const struct pprof_table *locations = &tables->locations;

	/* Most writers count ids up from 1, and then the row need not be fetched. */
	if (!locations->index.count && id - 1 < locations->rows.count && known->runs[id - 1].count)
		return known->runs[id - 1];

	const struct pprof_row *location = pprof_table_find(locations, id);
	if (!location)
		return (struct frame_run){0};

	struct frame_run *run = &known->runs[location - locations->rows.items];
	if (run->count)
		return *run;

	const struct pprof_row *mapping =
		pprof_table_find(&tables->mappings, location->fields[PPROF_LOCATION_MAPPING]);
	uint64_t first = location->fields[PPROF_LOCATION_FIRST_LINE];
	uint64_t count = location->fields[PPROF_LOCATION_LINE_COUNT];

	run->first = (uint32_t)known->frames.count;
	if (!count)
		add_frame(known, mapping, location, (struct pprof_line){0}, false);
	for (uint64_t i = count; i > 0; i--)
		add_frame(known, mapping, location, tables->lines.items[first + i - 1], i < count);
	run->count = (uint32_t)known->frames.count - run->first;
	return *run;
}
