/*
 * A file with the same path, releases aside, is the same file. The others are put in buckets by
 * their name and last folders, with fewer folders each round, and pair up within a bucket by the
 * functions that they share.
 */
#include "profile/match/files.h"

#include <sys/param.h>

#include "profile/match/path_key.h"

enum {
	MOST_FOLDERS_COMPARED = 16,
	/* Among several namesakes. It bounds how often a large file is read through. */
	MOST_UNLIKE_SIZES = 256,
};

enum { OWN, MODEL };

struct stray {
	struct catalog_file *file;
	unsigned side;
	struct span folders;
	uint32_t buckets[MOST_FOLDERS_COMPARED + 1]; /* by the number of folders */
	bool is_paired;
};

struct pairing {
	VEC(struct stray) strays;
	struct interner keys;
	struct interner folder_names[2]; /* of all files on each side */
	struct buffer key;

	VEC(struct stray *) bucket[2];
};

static void pairing_deinit(struct pairing *pairing)
{
	vec_deinit(&pairing->strays);
	interner_deinit(&pairing->keys);
	buffer_deinit(&pairing->key);
	for (size_t side = OWN; side <= MODEL; side++) {
		interner_deinit(&pairing->folder_names[side]);
		vec_deinit(&pairing->bucket[side]);
	}
}

static uint32_t release_key(struct interner *keys, struct buffer *key,
			    const struct catalog_file *file)
{
	key->size = 0;
	if (file->is_path)
		path_key_add_any_release(key, file->name);
	else
		buffer_add(key, file->name);
	return interner_add(keys, buffer_span(key));
}

/* Of several releases in the model, the last in the order of versions stands for all. */
static void match_by_path(struct catalog *own, const struct catalog *model, bool *is_taken)
{
	SCOPED(interner_deinit) struct interner keys = {0};
	SCOPED(buffer_deinit) struct buffer key = {0};
	AUTO(free) uint32_t *newest = xcalloc(model->files.count, sizeof(*newest));
	const struct catalog_file *files = model->files.items;

	for (uint32_t i = 0; i < model->files.count; i++) {
		uint32_t *known = &newest[release_key(&keys, &key, &files[i])];

		if (!*known || strverscmp(files[i].name.data, files[*known - 1].name.data) > 0)
			*known = i + 1;
	}

	uint32_t count = interner_count(&keys);
	vec_foreach (file, &own->files) {
		uint32_t id = release_key(&keys, &key, file);

		if (id < count) {
			file->match = &files[newest[id] - 1];
			is_taken[newest[id] - 1] = true;
		}
	}
}

static void add_file(struct pairing *pairing, struct catalog_file *file, unsigned side,
		     bool is_stray)
{
	struct stray stray = {file, side};

	pairing->key.size = 0;
	stray.folders = path_key_add_name(&pairing->key, file->name);
	for (struct span rest = stray.folders; rest.size;)
		interner_add(&pairing->folder_names[side], path_take_last(&rest));
	if (!is_stray)
		return;

	struct span rest = stray.folders;
	for (size_t depth = 0; depth <= MOST_FOLDERS_COMPARED; depth++) {
		stray.buckets[depth] = interner_add(&pairing->keys, buffer_span(&pairing->key));
		if (rest.size) {
			buffer_add_char(&pairing->key, '/');
			buffer_add(&pairing->key, path_take_last(&rest));
		}
	}
	vec_push(&pairing->strays, stray);
}

/*
 * Whether the paths part at two folders that both profiles have, as users/ and orders/ of one
 * program, where base/ and pr/ are each in one profile alone.
 */
static bool are_in_sister_folders(const struct pairing *pairing, struct span own, struct span model)
{
	uint32_t id;

	while (own.size && model.size) {
		struct span own_last = path_take_last(&own);
		struct span model_last = path_take_last(&model);

		if (!span_equal(own_last, model_last))
			return interner_find(&pairing->folder_names[MODEL], own_last, &id) &&
			       interner_find(&pairing->folder_names[OWN], model_last, &id);
	}
	return false;
}

/* The part of their functions that two files share, and a little for how their paths start. */
static double file_likeness(const void *context, size_t row, size_t column)
{
	const struct pairing *pairing = context;
	const struct stray *own = pairing->bucket[OWN].items[row];
	const struct stray *model = pairing->bucket[MODEL].items[column];
	const struct catalog_file *a = own->file;
	const struct catalog_file *b = model->file;
	size_t shared = 0;

	if (MAX(a->count, b->count) / MIN(a->count, b->count) > MOST_UNLIKE_SIZES &&
	    pairing->bucket[OWN].count + pairing->bucket[MODEL].count > 2)
		return 0;
	for (size_t i = 0, j = 0; i < a->count && j < b->count;) {
		int order = COMPARE(a->entries[i]->stem, b->entries[j]->stem);

		shared += order == 0;
		i += order <= 0;
		j += order >= 0;
	}
	if (!shared || are_in_sister_folders(pairing, own->folders, model->folders))
		return 0;
	return (double)shared / (double)MAX(a->count, b->count) +
	       1e-6 * (double)span_common_prefix_size(own->folders, model->folders);
}

static void pair_bucket(struct pairing *pairing)
{
	size_t rows = pairing->bucket[OWN].count;
	size_t columns = pairing->bucket[MODEL].count;
	AUTO(free) uint32_t *pairs = pair_likest(rows, columns, file_likeness, pairing);

	for (size_t row = 0; row < rows; row++) {
		if (!pairs[row])
			continue;

		struct stray *own = pairing->bucket[OWN].items[row];
		struct stray *model = pairing->bucket[MODEL].items[pairs[row] - 1];
		own->file->match = model->file;
		own->is_paired = model->is_paired = true;
	}
	pairing->bucket[OWN].count = pairing->bucket[MODEL].count = 0;
}

static int compare_buckets(const void *a, const void *b, void *depth)
{
	return COMPARE(((const struct stray *)a)->buckets[*(size_t *)depth],
		       ((const struct stray *)b)->buckets[*(size_t *)depth]);
}

static void pair_at_depth(struct pairing *pairing, size_t depth)
{
	struct stray *strays = pairing->strays.items;
	size_t count = pairing->strays.count;

	qsort_r(strays, count, sizeof(*strays), compare_buckets, &depth);
	for (size_t i = 0; i < count; i++) {
		if (!strays[i].is_paired)
			vec_push(&pairing->bucket[strays[i].side], &strays[i]);
		if (i + 1 == count || strays[i + 1].buckets[depth] != strays[i].buckets[depth])
			pair_bucket(pairing);
	}
}

void match_files(struct catalog *own, const struct catalog *model)
{
	SCOPED(pairing_deinit) struct pairing pairing = {0};
	AUTO(free) bool *is_taken = xcalloc(model->files.count, sizeof(*is_taken));

	match_by_path(own, model, is_taken);
	vec_foreach (file, &own->files)
		if (file->is_path)
			add_file(&pairing, file, OWN, !file->match);
	vec_foreach (file, &model->files)
		if (file->is_path)
			add_file(&pairing, file, MODEL, !is_taken[file - model->files.items]);
	for (size_t depth = MOST_FOLDERS_COMPARED + 1; pairing.strays.count && depth--;)
		pair_at_depth(&pairing, depth);
}
