/*
 * A line's fields, between tabs:
 *
 *   NAME SIZE START_NS DURATION_NS CPU_TOTAL OFF_CPU_TOTAL [METRIC KEY VALUE SPENT_NS]... CRC32
 *
 * An aged interval has UNRECORDED_NS after DURATION_NS. The total of a later kind of profile is the
 * first share, with no key and no value, so that lines read the same in every version.
 */
#include "agent/store/index.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <zlib.h>

#include "base/quantity.h"

enum { LARGEST_INDEX = 256 << 20, CHECKSUM_LENGTH = 8 };

static const char *const indexed_labels[] = {LABEL_PROCESS, LABEL_UNIT};

static bool has_field(enum profile_kind kind)
{
	return kind <= KIND_OFF_CPU;
}

static void add_number(struct buffer *out, uint64_t value)
{
	buffer_add_u64(out, value);
	buffer_add_char(out, '\t');
}

static void add_text(struct buffer *out, struct span text)
{
	for (size_t i = 0; i < text.size; i++)
		buffer_add_char(out, (char)(is_blank(text.data[i]) ? ' ' : text.data[i]));
	buffer_add_char(out, '\t');
}

static void add_shares(const struct profile *profile, enum profile_kind kind, const char *key,
		       struct buffer *out)
{
	uint64_t ns_per_value = kinds[kind].ns_per_value ?: profile_cpu_ns_per_value(profile);
	SCOPED(interner_deinit) struct interner values = {0};
	SCOPED(vec_deinit) u64_vec sums = {0};

	if (!ns_per_value)
		return;
	vec_foreach (sample, &profile->samples) {
		uint32_t id = interner_add(
			&values, profile_label_value(profile, sample->labels, span_of(key)));

		while (id >= sums.count)
			vec_push(&sums, 0);
		sums.items[id] += sample->value;
	}
	for (uint32_t id = 0; id < sums.count; id++) {
		add_text(out, span_of(kinds[kind].metric));
		add_text(out, span_of(key));
		add_text(out, interner_get(&values, id));
		add_number(out, sums.items[id] * ns_per_value);
	}
}

void index_describe(const struct kind_profiles *profiles, bool is_aged, struct buffer *out)
{
	add_number(out, profiles->of[KIND_CPU]->start_ns);
	add_number(out, profiles->of[KIND_CPU]->duration_ns);
	if (is_aged)
		add_number(out, profiles->of[KIND_CPU]->unrecorded_ns);
	for (enum profile_kind kind = 0; kind < KIND_COUNT; kind++) {
		const struct profile *profile = profiles->of[kind];

		if (!has_field(kind) && profile)
			buffer_printf(out, "%s\t\t\t", kinds[kind].metric);
		if (has_field(kind) || profile)
			add_number(out, profile ? profile->total : 0);
	}
	for (size_t i = 0; i < ARRAY_SIZE(indexed_labels); i++)
		for (enum profile_kind kind = 0; kind < KIND_COUNT; kind++)
			if (profiles->of[kind])
				add_shares(profiles->of[kind], kind, indexed_labels[i], out);
}

static uint64_t checksum_of(struct span text)
{
	return crc32_z(0, (const Bytef *)text.data, text.size);
}

struct error *index_append(const char *dir, struct interval_name name, uint64_t size_bytes,
			   struct span description, uint64_t *ret_bytes)
{
	AUTO(free) char *path = store_day_path(dir, interval_day(name), STORE_INDEX_FILE);
	AUTO(free) char *stem = interval_stem(name);
	SCOPED(buffer_deinit) struct buffer line = {0};

	add_text(&line, span_of(stem));
	add_number(&line, size_bytes);
	buffer_add(&line, description);
	buffer_printf(&line, "%0*" PRIx64 "\n", CHECKSUM_LENGTH, checksum_of(buffer_span(&line)));
	*ret_bytes = line.size;

	AUTO(close)
	int fd = open(path, O_WRONLY | O_APPEND | O_CREAT | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC,
		      STORE_FILE_MODE);
	ssize_t written = fd < 0 ? -1 : write(fd, line.data, line.size);
	if (written < 0 || (size_t)written < line.size)
		return error_system(written < 0 ? errno : ENOSPC, "cannot write %s", path);
	return NULL;
}

static void load_day(struct index_reader *reader, uint64_t day)
{
	AUTO(free) char *path = store_day_path(reader->dir, day, STORE_INDEX_FILE);

	reader->day = day;
	reader->text.size = 0;
	buffer_reserve(&reader->text, 0);
	idmap_deinit(&reader->lines);
	if (store_file_size(path))
		error_free(buffer_read_file(&reader->text, path, LARGEST_INDEX));

	for (struct span rest = buffer_span(&reader->text); rest.size;) {
		size_t offset = reader->text.size - rest.size;
		struct span line = span_cut(&rest, '\n');
		struct span stem = span_cut(&line, '\t');
		struct interval_name name;

		if (interval_name_take(&stem, day, &name))
			*idmap_slot(&reader->lines, interval_key(name)) = offset;
	}
}

/* Empty if there is none. */
static struct span find_line(struct index_reader *reader, struct interval_name name)
{
	if (!reader->text.data || reader->day != interval_day(name))
		load_day(reader, interval_day(name));

	const uint64_t *offset = idmap_find(&reader->lines, interval_key(name));
	struct span rest = offset ? span_skip(buffer_span(&reader->text), *offset) : SPAN("");
	return span_cut(&rest, '\n');
}

struct error *index_prune(const char *dir, uint64_t day, const struct interval_name *kept,
			  size_t count)
{
	AUTO(free) char *path = store_day_path(dir, day, STORE_INDEX_FILE);
	SCOPED(index_reader_deinit) struct index_reader reader = {.dir = dir};
	SCOPED(buffer_deinit) struct buffer text = {0};

	for (size_t i = 0; i < count; i++) {
		struct span line = find_line(&reader, kept[i]);

		buffer_add(&text, line);
		if (line.size)
			buffer_add_char(&text, '\n');
	}
	if (text.size)
		return store_write_file(path, buffer_span(&text));
	if (unlink(path) < 0 && errno != ENOENT)
		return error_system(errno, "cannot remove %s", path);
	return NULL;
}

static bool take_number(struct span *rest, uint64_t *ret)
{
	return parse_decimal(span_cut(rest, '\t'), ret);
}

static bool parse_description(struct span text, bool is_aged, struct index_entry *ret)
{
	bool is_whole = take_number(&text, &ret->start_ns) && take_number(&text, &ret->duration_ns);

	ret->unrecorded_ns = 0;
	is_whole = is_whole && (!is_aged || take_number(&text, &ret->unrecorded_ns));
	for (enum profile_kind kind = 0; kind < KIND_COUNT; kind++) {
		struct span rest = text;

		ret->totals[kind] = 0;
		if (!has_field(kind) && span_drop_prefix(&rest, span_of(kinds[kind].metric)) &&
		    span_drop_prefix(&rest, SPAN("\t\t\t")))
			text = rest;
		else if (!has_field(kind))
			continue;
		is_whole = is_whole && take_number(&text, &ret->totals[kind]);
	}

	ret->shares = text;
	return is_whole;
}

static bool parse_line(struct span line, bool is_aged, struct index_entry *ret)
{
	uint64_t checksum;

	if (line.size < CHECKSUM_LENGTH ||
	    !parse_hex(span_skip(line, line.size - CHECKSUM_LENGTH), &checksum))
		return false;
	line.size -= CHECKSUM_LENGTH;
	if (checksum != checksum_of(line))
		return false;
	span_cut(&line, '\t');
	return take_number(&line, &ret->size_bytes) && parse_description(line, is_aged, ret);
}

static struct error *rebuild(struct index_reader *reader, struct interval_name name,
			     struct index_entry *ret)
{
	SCOPED(kind_profiles_deinit) struct kind_profiles profiles = {0};

	for (enum profile_kind kind = 0; kind < KIND_COUNT; kind++) {
		AUTO(error_free)
		struct error *err = interval_read(reader->dir, name, (struct store_part){kind},
						  &profiles.of[kind]);

		if (err && kind == KIND_CPU)
			return TAKE(err);
	}
	reader->rebuilt.size = 0;
	index_describe(&profiles, interval_is_aged(name), &reader->rebuilt);
	parse_description(buffer_span(&reader->rebuilt), interval_is_aged(name), ret);
	return NULL;
}

struct error *index_lookup(struct index_reader *reader, struct interval_name name,
			   struct index_entry *ret)
{
	uint64_t size_bytes = interval_size(reader->dir, name, STORE_ENDING);

	if (parse_line(find_line(reader, name), interval_is_aged(name), ret) &&
	    ret->size_bytes == size_bytes) {
		ret->start_ns = interval_start_ns(name, ret->start_ns);
		return NULL;
	}
	ret->size_bytes = size_bytes;
	return rebuild(reader, name, ret);
}

void index_reader_deinit(struct index_reader *reader)
{
	buffer_deinit(&reader->text);
	idmap_deinit(&reader->lines);
	buffer_deinit(&reader->rebuilt);
}

void index_visit_shares(const struct index_entry *entry, enum profile_kind kind,
			const char *label_key, store_share_visitor *visit, void *context)
{
	for (struct span rest = entry->shares; rest.size;) {
		struct span metric_name = span_cut(&rest, '\t');
		struct span key = span_cut(&rest, '\t');
		struct store_share share = {entry->start_ns, entry->duration_ns,
					    span_cut(&rest, '\t')};

		if (take_number(&rest, &share.spent_ns) &&
		    span_equal(metric_name, span_of(kinds[kind].metric)) &&
		    span_equal(key, span_of(label_key)))
			visit(context, &share);
	}
}
