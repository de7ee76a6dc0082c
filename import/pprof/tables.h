/* All of a pprof message but its samples, with every reference between the tables checked. */
#pragma once

#include "base/idmap.h"
#include "base/protobuf.h"

enum { PPROF_MOST_ENTRIES = 1 << 24, PPROF_MOST_SAMPLE_TYPES = 256 };

/* A message's numbers, by field. The fields that we read all come before this one. */
struct pprof_row {
	uint64_t fields[7];
};

struct pprof_table {
	VEC(struct pprof_row) rows;
	struct idmap index; /* id to position plus one, where that is not the id itself */
};

/* Where a row has PPROF_OUR_FIELD. */
enum { PPROF_ROW_OURS = 0 };

/* A location's row has the range of its lines in place of fields that we do not read. */
enum { PPROF_LOCATION_FIRST_LINE = 5, PPROF_LOCATION_LINE_COUNT = 6 };

struct pprof_line {
	uint64_t function;
	uint32_t number;
};

struct pprof_tables {
	VEC(struct span) strings; /* they point into the message */
	VEC(struct pprof_row) sample_types;
	struct pprof_table mappings, functions, locations;
	VEC(struct pprof_line) lines;
	u64_vec comments;
	struct pprof_row period_type;
	uint64_t period, default_sample_type, time_ns, duration_ns;
	size_t whole_size; /* of the part that consists of whole fields */
};

/* `tables` starts as zeros. A last field that is cut short is no error: see `whole_size`. */
struct error *pprof_tables_read(struct pprof_tables *tables, struct span message);

/* The row with that id, or NULL. */
const struct pprof_row *pprof_table_find(const struct pprof_table *table, uint64_t id);

/* False if the message is damaged. */
bool pprof_row_read(struct cursor message, struct pprof_row *ret);

/* The string that a checked row refers to. A missing row gives an empty one. */
static inline struct span pprof_row_string(const struct pprof_tables *tables,
					   const struct pprof_row *row, uint32_t field)
{
	return tables->strings.items[row ? row->fields[field] : 0];
}

void pprof_tables_deinit(struct pprof_tables *tables);
