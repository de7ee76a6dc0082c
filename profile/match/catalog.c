#include "profile/match/catalog.h"

#include "base/hash.h"
#include "profile/diff/diff.h"
#include "profile/frame_name.h"
#include "profile/match/place.h"

struct label_reader {
	const struct profile *profile;
	enum label_form form;
	struct buffer label, scratch;
};

static void label_reader_deinit(struct label_reader *reader)
{
	buffer_deinit(&reader->label);
	buffer_deinit(&reader->scratch);
}

static struct span read_label(struct label_reader *reader, frame_id id)
{
	reader->label.size = 0;
	frame_add_name(reader->profile, profile_frame(reader->profile, id),
		       reader->form == LABEL_HAS_LINE, &reader->label);
	return buffer_span(&reader->label);
}

static struct place read_place(struct label_reader *reader, frame_id id, struct span label)
{
	if (profile_frame(reader->profile, id)->kind == FRAME_GROUP)
		return (struct place){.stem = label};
	if (reader->form == LABEL_IS_PATH)
		return (struct place){.stem = SPAN("path"), .path = label};
	return place_of_label(label, &reader->scratch);
}

bool catalog_is_needed(const struct profile *profile, enum label_form form)
{
	SCOPED(label_reader_deinit) struct label_reader reader = {profile, form};

	for (frame_id id = 0; id < profile_frame_count(profile); id++) {
		struct span label = read_label(&reader, id);

		if (!span_equal(read_place(&reader, id, label).stem, label))
			return true;
	}
	return false;
}

static uint32_t intern_file(struct catalog *catalog, const struct place *place)
{
	uint32_t id =
		interner_add(&catalog->file_names, place->path.size ? place->path : place->stem);

	while (catalog->files.count <= id)
		vec_push(&catalog->files, {interner_get(&catalog->file_names, id)});
	catalog->files.items[id].is_path |= place->path.size > 0;
	catalog->files.items[id].count++;
	return id;
}

static struct catalog_entry *entry_of(struct catalog *catalog, struct label_reader *reader,
				      frame_id frame, struct interner *stems)
{
	uint32_t *number = &catalog->entry_of_frame[frame];

	if (!*number)
		*number = interner_add(&catalog->labels, read_label(reader, frame)) + 1;
	while (catalog->entries.count < *number) {
		struct span label = interner_get(&catalog->labels, *number - 1);
		struct place place = read_place(reader, frame, label);

		vec_push(&catalog->entries, {label, frame, intern_file(catalog, &place),
					     interner_add(stems, place.stem), place.line,
					     place.column, place.is_anonymous});
	}
	return &catalog->entries.items[*number - 1];
}

static void note_calls(struct catalog *catalog, const struct profile *profile,
		       const struct interner *stems)
{
	AUTO(free) uint64_t *bits = xcalloc(catalog->entries.count + 1, sizeof(*bits));
	struct catalog_entry *entries = catalog->entries.items;

	for (size_t i = 0; i < catalog->entries.count; i++)
		bits[i + 1] = UINT64_C(1)
			      << hash_bytes_stable(interner_get(stems, entries[i].stem)) % 64;
	bits[0] = 1; /* the root */
	for (stack_id id = 1; id < profile->nodes.count; id++) {
		const struct stack_node *node = &profile->nodes.items[id];
		uint32_t callee = catalog->entry_of_frame[node->frame];
		uint32_t caller =
			node->caller
				? catalog->entry_of_frame[profile->nodes.items[node->caller].frame]
				: 0;

		if (callee)
			entries[callee - 1].callers |= bits[caller];
		if (callee && caller)
			entries[caller - 1].callees |= bits[callee];
	}
}

static int compare_entries(const void *left, const void *right)
{
	const struct catalog_entry *a = *(struct catalog_entry *const *)left;
	const struct catalog_entry *b = *(struct catalog_entry *const *)right;

	return COMPARE(a->file, b->file) ?: COMPARE(a->stem, b->stem) ?: COMPARE(a->line, b->line) ?: COMPARE(a->column, b->column) ?: span_compare(a->label, b->label);
}

static void sort_into_files(struct catalog *catalog)
{
	size_t start = 0;

	catalog->sorted = xcalloc(catalog->entries.count, sizeof(struct catalog_entry *));
	for (size_t i = 0; i < catalog->entries.count; i++)
		catalog->sorted[i] = &catalog->entries.items[i];
	qsort(catalog->sorted, catalog->entries.count, sizeof(struct catalog_entry *),
	      compare_entries);
	vec_foreach (file, &catalog->files) {
		file->entries = catalog->sorted + start;
		start += file->count;
	}
}

void catalog_init(struct catalog *catalog, const struct profile *profile, enum label_form form,
		  struct interner *stems)
{
	SCOPED(label_reader_deinit) struct label_reader reader = {profile, form};
	AUTO(free) uint64_t *totals = xcalloc(profile->nodes.count, sizeof(*totals));
	double sample_value = profile_value_per_sample(profile);

	*catalog = (struct catalog){
		.entry_of_frame = xcalloc(profile_frame_count(profile), sizeof(uint32_t))};
	vec_foreach (sample, &profile->samples)
		totals[sample->stack] += sample->value;
	for (size_t id = profile->nodes.count - 1; id > 0; id--) {
		const struct stack_node *node = &profile->nodes.items[id];

		totals[node->caller] += totals[id];
		if (!totals[id])
			continue;

		struct catalog_entry *entry = entry_of(catalog, &reader, node->frame, stems);
		entry->share += (double)totals[id] / (double)profile->total;
		entry->samples += (double)totals[id] / sample_value;
	}
	note_calls(catalog, profile, stems);
	sort_into_files(catalog);
}

void catalog_deinit(struct catalog *catalog)
{
	vec_deinit(&catalog->entries);
	vec_deinit(&catalog->files);
	interner_deinit(&catalog->labels);
	interner_deinit(&catalog->file_names);
	free(catalog->entry_of_frame);
	free(catalog->sorted);
}

struct likest {
	double likeness;
	uint32_t number; /* plus one; 0 for none, or a tie */
};

static void consider(struct likest *best, double value, size_t index)
{
	if (value >= best->likeness)
		*best = (struct likest){value, value > best->likeness ? (uint32_t)index + 1 : 0};
}

uint32_t *pair_likest(size_t rows, size_t columns, likeness *measure, const void *context)
{
	AUTO(free) struct likest *of_row = xcalloc(rows, sizeof(*of_row));
	AUTO(free) struct likest *of_column = xcalloc(columns, sizeof(*of_column));
	uint32_t *pairs = xcalloc(rows, sizeof(*pairs));

	for (size_t row = 0; row < rows && rows * columns <= MOST_PAIRS_TRIED; row++) {
		for (size_t column = 0; column < columns; column++) {
			double value = measure(context, row, column);

			consider(&of_row[row], value, column);
			consider(&of_column[column], value, row);
		}
	}
	for (size_t row = 0; row < rows; row++)
		if (of_row[row].number && of_column[of_row[row].number - 1].number == row + 1)
			pairs[row] = of_row[row].number;
	return pairs;
}
