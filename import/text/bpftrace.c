/*
 * The maps that bpftrace prints. An entry is `@name[KEY, KEY...]: COUNT`, in which a key that is
 * a stack starts a new line and has one indented frame on each, leaf first:
 *
 *     @cpu[kiln,
 *         glaze+5
 *         main+24
 *     , 4101]: 3
 */
#include <ctype.h>

#include "base/log.h"
#include "base/quantity.h"
#include "import/perf/script_frame.h"
#include "import/text/aggregation.h"

enum { MAX_MAPS = 1024, MAX_SCALARS = 32 };

/* Each map measures its own thing, so they are kept apart until one is chosen. */
struct map {
	struct aggregation entries;
	bool has_stacks, has_scalars;
};

struct bpftrace_reader {
	struct text_reader text;
	struct interner map_names;
	VEC(struct map) maps;

	bool is_in_entry;
	uint32_t map; /* of this entry, or of the last */
	uint64_t key_hash;
	u32_vec scalars; /* string ids */
};

static void bpftrace_reader_deinit(struct bpftrace_reader *reader)
{
	text_reader_deinit(&reader->text);
	interner_deinit(&reader->map_names);
	vec_foreach (map, &reader->maps)
		aggregation_deinit(&map->entries);
	vec_deinit(&reader->maps);
	vec_deinit(&reader->scalars);
}

/* Takes "@name[" off the front. */
static bool take_opening(struct span *line, struct span *ret_name)
{
	size_t end = 1;

	if (!span_starts_with(*line, SPAN("@")))
		return false;
	while (end < line->size && (isalnum((uint8_t)line->data[end]) || line->data[end] == '_'))
		end++;
	if (end == line->size || line->data[end] != '[')
		return false;
	*ret_name = span_slice(*line, 0, end);
	*line = span_skip(*line, end + 1);
	return true;
}

/* Takes "]: COUNT" off the end. */
static bool take_closing(struct span *line, uint64_t *ret_count)
{
	struct span rest = *line;

	if (!parse_decimal(take_last_word(&rest), ret_count) ||
	    !span_drop_suffix(&rest, SPAN("]:")))
		return false;
	*line = rest;
	return true;
}

static bool detect(struct span head)
{
	bool is_in_entry = false;

	while (head.size) {
		struct span line = span_trim(span_cut(&head, '\n'));
		struct span name;
		uint64_t count = 0;
		bool opens = take_opening(&line, &name);

		if ((opens || is_in_entry) && take_closing(&line, &count))
			return true;
		if (opens)
			is_in_entry = !line.size || span_ends_with(line, SPAN(","));
	}
	return false;
}

static struct span without_decimal_offset(struct span name)
{
	const char *plus = name.size ? memrchr(name.data, '+', name.size) : NULL;
	size_t size = plus ? (size_t)(plus - name.data) : 0;
	uint64_t offset = 0;

	return size && parse_decimal(span_skip(name, size + 1), &offset) ? span_slice(name, 0, size)
									 : name;
}

static frame_id frame_of(struct text_reader *text, struct span line)
{
	struct span written = span_trim(line);
	struct perf_frame frame;
	frame_id known = 0;

	if (text_reader_recall(text, line, &known))
		return known;

	/* ustack(perf) and kstack(perf), in which an address with no symbol is given twice. */
	if (perf_frame_parse(written, &frame) && frame.symbol.size) {
		frame.symbol = without_decimal_offset(frame.symbol);
		if (span_starts_with(frame.symbol, SPAN("0x")) && frame.module.size)
			frame.symbol = SPAN("");
	} else {
		frame = (struct perf_frame){0, without_decimal_offset(written), SPAN("")};
	}
	return text_reader_remember(text, line, perf_frame_intern(text, frame));
}

static void read_scalars(struct bpftrace_reader *reader, struct span keys)
{
	while (keys.size) {
		const char *comma = memmem(keys.data, keys.size, ", ", 2);
		size_t size = comma ? (size_t)(comma - keys.data) : keys.size;
		struct span scalar = span_trim(span_slice(keys, 0, size));

		keys = span_skip(keys, size + (comma != NULL));
		span_drop_suffix(&scalar, SPAN(","));
		if (scalar.size && reader->scalars.count == MAX_SCALARS)
			text_reader_fail(&reader->text, "more keys than the limit of %d",
					 MAX_SCALARS);
		else if (scalar.size)
			vec_push(&reader->scalars, profile_intern(reader->text.profile, scalar));
	}
}

/* The first scalar that is no number is taken for `comm`. The others become key1, key2... */
static labels_id labels_of(struct bpftrace_reader *reader)
{
	struct profile *profile = reader->text.profile;
	struct label labels[MAX_SCALARS];
	size_t count = reader->scalars.count;
	size_t root = 0;
	uint64_t number = 0;

	for (size_t i = count; i--;)
		if (!parse_decimal(profile_string(profile, reader->scalars.items[i]), &number))
			root = i;
	for (size_t i = 0; i < count; i++) {
		AUTO(free)
		char *key = i == root ? xstrdup(LABEL_THREAD) : xasprintf("key%zu", i + (i < root));

		labels[i] = (struct label){profile_intern(profile, span_of(key)),
					   reader->scalars.items[i]};
	}
	return profile_intern_labels(profile, labels, count);
}

static void end_printout(struct bpftrace_reader *reader)
{
	if (reader->maps.count)
		aggregation_end_printout(&reader->maps.items[reader->map].entries);
}

static void open_entry(struct bpftrace_reader *reader, struct span name)
{
	if (reader->is_in_entry)
		text_reader_skip_line(&reader->text);
	reader->is_in_entry = true;
	reader->scalars.count = 0;
	reader->text.leaf_first.count = 0;
	reader->key_hash = 0;

	uint32_t map = interner_add(&reader->map_names, name);
	if (map != reader->map)
		end_printout(reader);
	reader->map = map;
	if (reader->map == reader->maps.count)
		vec_push(&reader->maps, (struct map){0});
	if (reader->maps.count > MAX_MAPS)
		text_reader_fail(&reader->text, "more maps than the limit of %d", MAX_MAPS);
}

static void close_entry(struct bpftrace_reader *reader, uint64_t count)
{
	struct map *map = &reader->maps.items[reader->map];
	struct sample sample = {text_reader_take_stack(&reader->text), labels_of(reader), count};

	aggregation_add(&map->entries, &reader->text, reader->key_hash, sample);
	map->has_stacks |= sample.stack != EMPTY_STACK;
	map->has_scalars |= sample.labels != NO_LABELS;
	reader->is_in_entry = false;
}

/* Lines outside entries are the script's own output, and no loss. */
static void read_line(struct bpftrace_reader *reader, struct span line)
{
	struct span keys = span_trim(line);
	struct span name;
	uint64_t count = 0;
	bool opens = take_opening(&keys, &name);

	if (opens)
		open_entry(reader, name);
	if (!reader->is_in_entry) {
		end_printout(reader);
		return;
	}

	bool closes = take_closing(&keys, &count);
	reader->key_hash = aggregation_hash_key(reader->key_hash, keys);
	if (opens || closes || span_starts_with(keys, SPAN(","))) {
		/* A histogram's bars follow on later lines, and it has no count. */
		if (span_ends_with(keys, SPAN("]:")))
			reader->is_in_entry = false;
		read_scalars(reader, keys);
	} else if (keys.size) {
		text_reader_add_caller(&reader->text, frame_of(&reader->text, line));
	}
	if (closes)
		close_entry(reader, count);
}

static struct span name_of(const struct bpftrace_reader *reader, const struct map *map)
{
	return interner_get(&reader->map_names, (uint32_t)(map - reader->maps.items));
}

/* The one asked for, with or without its '@'; else the fullest of those that have stacks. */
static const struct map *choose_map(const struct bpftrace_reader *reader, const char *wanted)
{
	const struct map *best = NULL;

	vec_foreach (map, &reader->maps) {
		struct span name = name_of(reader, map);

		if (wanted && !span_equal(name, span_of(wanted)) &&
		    !span_equal(span_skip(name, 1), span_of(wanted)))
			continue;
		if (!best || (COMPARE(map->has_stacks, best->has_stacks)
				      ?: COMPARE(map->entries.total, best->entries.total)) > 0)
			best = map;
	}
	return best;
}

static struct error *add_chosen_map(struct bpftrace_reader *reader)
{
	const struct import_job *job = reader->text.job;
	struct profile *profile = reader->text.profile;
	const struct map *chosen = choose_map(reader, job->options->event);
	SCOPED(buffer_deinit) struct buffer others = {0};

	vec_foreach (map, &reader->maps)
		if (map != chosen && map->entries.total)
			buffer_printf(&others, "%s%s", others.size ? ", " : "",
				      name_of(reader, map).data);
	if (!chosen)
		return others.size ? error_new("no map is called %s; it has %s",
					       job->options->event, buffer_text(&others))
				   : NULL;
	if (others.size && !job->options->event)
		log_warning("%s: showing the map %s, and leaving out %s; -e NAME chooses another",
			    job->name, name_of(reader, chosen).data, buffer_text(&others));

	aggregation_finish(&chosen->entries, &reader->text, name_of(reader, chosen).data,
			   reader->is_in_entry);
	if (chosen->has_scalars)
		profile->group_by = profile_intern(profile, SPAN(LABEL_THREAD));
	return NULL;
}

static struct error *read_bpftrace(const struct import_job *job, struct profile **ret)
{
	SCOPED(bpftrace_reader_deinit) struct bpftrace_reader reader = {0};
	struct span line;

	text_reader_init(&reader.text, job);
	while (text_reader_line(&reader.text, &line))
		read_line(&reader, line);
	if (reader.is_in_entry)
		text_reader_skip_line(&reader.text);
	if (!reader.text.failure)
		reader.text.failure = add_chosen_map(&reader);
	return text_reader_finish(&reader.text, ret);
}

const struct import_format import_format_bpftrace = {
	.name = "bpftrace",
	.detect = detect,
	.read = read_bpftrace,
};
