#include "import/pprof/tables.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/quantity.h"
#include "profile/pprof_fields.h"

bool pprof_row_read(struct cursor message, struct pprof_row *ret)
{
	*ret = (struct pprof_row){0};
	for (struct protobuf_field field; protobuf_next(&message, &field);)
		if (field.number == PPROF_OUR_FIELD)
			ret->fields[PPROF_ROW_OURS] = field.value;
		else if (field.number < ARRAY_SIZE(ret->fields))
			ret->fields[field.number] = field.value;
	return !message.failed;
}

const struct pprof_row *pprof_table_find(const struct pprof_table *table, uint64_t id)
{
	if (id - 1 < table->rows.count && table->rows.items[id - 1].fields[PPROF_ID] == id)
		return &table->rows.items[id - 1];

	const uint64_t *position = idmap_find(&table->index, id);
	return position ? &table->rows.items[*position - 1] : NULL;
}

static struct error *check_room(size_t count, size_t most, const char *what)
{
	return count < most ? NULL
			    : error_new("more than %s %ss, which is our limit",
					format_count(most).text, what);
}

static struct error *add_row(struct pprof_table *table, const struct protobuf_field *field,
			     const char *what)
{
	struct pprof_row row;

	if (!pprof_row_read(field->bytes, &row))
		return error_new("a %s is damaged", what);

	uint64_t id = row.fields[PPROF_ID];
	if (!id)
		return error_new("a %s has no id", what);
	if (pprof_table_find(table, id))
		return error_new("%s %" PRIu64 " is defined twice", what, id);
	vec_push(&table->rows, row);
	if (id != table->rows.count)
		*idmap_slot(&table->index, id) = table->rows.count;
	return check_room(table->rows.count - 1, PPROF_MOST_ENTRIES, what);
}

static struct error *add_location(struct pprof_tables *tables, struct protobuf_field *location)
{
	size_t first_line = tables->lines.count;
	struct error *err = add_row(&tables->locations, location, "location");

	for (struct protobuf_field field; !err && protobuf_next(&location->bytes, &field);) {
		struct pprof_row row;

		if (field.number != PPROF_LOCATION_LINE)
			continue;
		if (!pprof_row_read(field.bytes, &row))
			return error_new("a line is damaged");

		uint64_t number = row.fields[PPROF_LINE_NUMBER];
		err = check_room(tables->lines.count, PPROF_MOST_ENTRIES, "line");
		vec_push(&tables->lines,
			 (struct pprof_line){row.fields[PPROF_LINE_FUNCTION],
					     number <= UINT32_MAX ? (uint32_t)number : 0});
	}
	if (err)
		return err;

	struct pprof_row *row = &vec_last(&tables->locations.rows);
	row->fields[PPROF_LOCATION_FIRST_LINE] = first_line;
	row->fields[PPROF_LOCATION_LINE_COUNT] = tables->lines.count - first_line;
	return NULL;
}

static struct error *add_sample_type(struct pprof_tables *tables, struct cursor message)
{
	struct pprof_row row;

	if (!pprof_row_read(message, &row))
		return error_new("a sample type is damaged");
	vec_push(&tables->sample_types, row);
	return check_room(tables->sample_types.count - 1, PPROF_MOST_SAMPLE_TYPES, "sample type");
}

static uint64_t unless_negative(uint64_t value)
{
	return value <= INT64_MAX ? value : 0;
}

static struct error *read_field(struct pprof_tables *tables, struct protobuf_field *field)
{
	switch (field->number) {
	case PPROF_SAMPLE_TYPE:
		return add_sample_type(tables, field->bytes);
	case PPROF_MAPPING:
		return add_row(&tables->mappings, field, "mapping");
	case PPROF_FUNCTION:
		return add_row(&tables->functions, field, "function");
	case PPROF_LOCATION:
		return add_location(tables, field);
	case PPROF_STRING:
		vec_push(&tables->strings, cursor_bytes(&field->bytes, field->bytes.size));
		return check_room(tables->strings.count - 1, PPROF_MOST_ENTRIES, "string");
	case PPROF_PERIOD_TYPE:
		if (!pprof_row_read(field->bytes, &tables->period_type))
			return error_new("the period type is damaged");
		break;
	case PPROF_COMMENT:
		if (!protobuf_take_numbers(field, PPROF_MOST_ENTRIES, &tables->comments))
			return error_new("the comments are damaged, or too many");
		break;
	case PPROF_TIME_NANOS:
		tables->time_ns = unless_negative(field->value);
		break;
	case PPROF_DURATION_NANOS:
		tables->duration_ns = unless_negative(field->value);
		break;
	case PPROF_PERIOD:
		tables->period = unless_negative(field->value);
		break;
	case PPROF_DEFAULT_SAMPLE_TYPE:
		tables->default_sample_type = field->value;
		break;
	}
	return NULL;
}

static uint64_t highest_of(const struct pprof_row *row, uint32_t first_field, uint32_t last_field,
			   uint64_t highest)
{
	for (uint32_t field = first_field; field <= last_field; field++)
		highest = MAX(highest, row->fields[field]);
	return highest;
}

static struct error *check_strings(const struct pprof_tables *tables)
{
	uint64_t highest = highest_of(&tables->period_type, PPROF_VALUE_TYPE, PPROF_VALUE_UNIT,
				      tables->default_sample_type);

	vec_foreach (row, &tables->sample_types)
		highest = highest_of(row, PPROF_VALUE_TYPE, PPROF_VALUE_UNIT, highest);
	vec_foreach (row, &tables->mappings.rows)
		highest = highest_of(row, PPROF_MAPPING_FILE, PPROF_MAPPING_BUILD_ID, highest);
	vec_foreach (row, &tables->functions.rows)
		highest = highest_of(row, PPROF_FUNCTION_NAME, PPROF_FUNCTION_FILE, highest);
	vec_foreach (comment, &tables->comments)
		highest = MAX(highest, *comment);

	if (highest >= tables->strings.count)
		return error_new("string %" PRIu64 " is not defined", highest);
	if (tables->strings.items[0].size)
		return error_new("the first string is not empty, as pprof requires");
	return NULL;
}

static struct error *check_ids(const struct pprof_tables *tables)
{
	vec_foreach (row, &tables->locations.rows) {
		uint64_t mapping = row->fields[PPROF_LOCATION_MAPPING];

		if (mapping && !pprof_table_find(&tables->mappings, mapping))
			return error_new("location %" PRIu64 ": mapping %" PRIu64 " is not defined",
					 row->fields[PPROF_ID], mapping);
	}
	vec_foreach (line, &tables->lines)
		if (line->function && !pprof_table_find(&tables->functions, line->function))
			return error_new("function %" PRIu64 " is not defined", line->function);
	return NULL;
}

struct error *pprof_tables_read(struct pprof_tables *tables, struct span message)
{
	struct cursor in = cursor_over(message);

	tables->whole_size = message.size;
	for (size_t offset = 0; cursor_left(&in); offset = in.at) {
		struct protobuf_field field;

		if (!protobuf_next(&in, &field)) {
			tables->whole_size = offset;
			break;
		}

		struct error *err = read_field(tables, &field);
		if (err)
			return error_wrap(err, "offset %zu", offset);
	}
	if (!tables->sample_types.count)
		return error_new("it has no sample type");

	struct error *err = check_strings(tables);
	return err ? err : check_ids(tables);
}

static void table_deinit(struct pprof_table *table)
{
	vec_deinit(&table->rows);
	idmap_deinit(&table->index);
}

void pprof_tables_deinit(struct pprof_tables *tables)
{
	vec_deinit(&tables->strings);
	vec_deinit(&tables->sample_types);
	table_deinit(&tables->mappings);
	table_deinit(&tables->functions);
	table_deinit(&tables->locations);
	vec_deinit(&tables->lines);
	vec_deinit(&tables->comments);
}
