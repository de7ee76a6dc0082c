#include "import/perf/metadata.h"

#include <inttypes.h>
#include <time.h>

#include "base/buffer.h"

enum {
	PIPE_HEADER_SIZE = 16,
	FILE_HEADER_SIZE = 104,
	SECTION_SIZE = 16,
	RECORD_HEADER_SIZE = sizeof(struct perf_event_header),
	BUILD_ID_FIELD_SIZE = 20,
	MISC_BUILD_ID_SIZE = 1 << 15,
	EVENT_UPDATE_NAME = 2,
};

enum feature {
	FEATURE_BUILD_ID = 2,
	FEATURE_OS_RELEASE = 4,
	FEATURE_ARCH = 6,
	FEATURE_EVENT_DESC = 12,
	FEATURE_STAT = 19,
	FEATURE_DIR_FORMAT = 24,
	FEATURE_CLOCK_DATA = 29,
};

struct section {
	uint64_t offset, size;
};

static struct section read_section_place(struct cursor *in)
{
	uint64_t offset = cursor_u64(in);

	return (struct section){offset, cursor_u64(in)};
}

/*
 * A cursor that has failed if the section is not there. From an input that cannot seek, only what
 * lies a little ahead can be had.
 */
static struct cursor load_section(struct stream *in, struct section section, struct buffer *copy)
{
	int fd = stream_plain_fd(in);
	uint64_t ahead = section.offset - stream_offset(in);
	bool is_sane = section.size <= PERF_MAX_METADATA_SIZE && section.offset <= INT64_MAX;

	copy->size = 0;
	if (is_sane && fd >= 0) {
		ssize_t got = pread(fd, buffer_reserve(copy, section.size), section.size,
				    (off_t)section.offset);

		copy->size = got > 0 ? (size_t)got : 0;
	} else if (is_sane && ahead <= PERF_MAX_METADATA_SIZE) {
		struct cursor bytes = cursor_over(stream_peek(in, ahead + section.size));

		cursor_skip(&bytes, ahead);
		buffer_add(copy, cursor_bytes(&bytes, section.size));
	}

	struct cursor loaded = cursor_over(buffer_span(copy));
	loaded.origin = section.offset;
	if (copy->size != section.size)
		cursor_fail(&loaded);
	return loaded;
}

/* For a recording that has lost its names, as a killed one has. The caller frees it. */
static char *name_of_attr(const struct perf_event_attr *attr)
{
	static const char *const hardware[] = {"cycles",
					       "instructions",
					       "cache-references",
					       "cache-misses",
					       "branches",
					       "branch-misses",
					       "bus-cycles",
					       "stalled-cycles-frontend",
					       "stalled-cycles-backend",
					       "ref-cycles"};
	static const char *const software[] = {
		"cpu-clock",	    "task-clock",   "page-faults",  "context-switches",
		"cpu-migrations",   "minor-faults", "major-faults", "alignment-faults",
		"emulation-faults", "dummy"};
	const char *modifier = attr->exclude_kernel ? ":u" : attr->exclude_user ? ":k" : "";

	/* On a hybrid CPU the upper half tells the kind of core. */
	uint32_t counter = (uint32_t)attr->config;
	if (attr->type == PERF_TYPE_HARDWARE && counter < ARRAY_SIZE(hardware))
		return xasprintf(counter == attr->config ? "%s%s" : "cpu_core/%s/%s",
				 hardware[counter], modifier);
	if (attr->type == PERF_TYPE_SOFTWARE && attr->config < ARRAY_SIZE(software))
		return xasprintf("%s%s", software[attr->config], modifier);
	return xasprintf("event-%u-0x%" PRIx64 "%s", attr->type, (uint64_t)attr->config, modifier);
}

static struct error *add_event(struct perf_metadata *metadata, struct span attr_bytes,
			       struct cursor ids)
{
	struct perf_event_attr attr = {0};

	if (attr_bytes.size < PERF_ATTR_SIZE_VER0)
		return error_new("an event's description is too short");
	if (metadata->attrs.count == PERF_MAX_EVENTS)
		return error_new("more than %d events", PERF_MAX_EVENTS);
	memcpy(&attr, attr_bytes.data,
	       attr_bytes.size < sizeof(attr) ? attr_bytes.size : sizeof(attr));
	vec_push(&metadata->attrs, attr);
	if (attr.use_clockid && attr.clockid == CLOCK_MONOTONIC)
		tracker_expect_monotonic_times(metadata->tracker);

	AUTO(free) char *name = name_of_attr(&attr);
	uint32_t event = perf_events_add(metadata->events, span_of(name));
	while (cursor_left(&ids) >= sizeof(uint64_t))
		*idmap_slot(&metadata->events_by_id, cursor_u64(&ids)) = event;
	return NULL;
}

/* Text in a field that is padded with NULs. */
static struct span padded_text(struct cursor *in, uint64_t size)
{
	struct span field = cursor_bytes(in, size);

	return span_cut(&field, '\0');
}

static struct span sized_text(struct cursor *in)
{
	return padded_text(in, cursor_u32(in));
}

static void read_build_id(struct perf_metadata *metadata, struct cursor *in)
{
	cursor_skip(in, sizeof(uint32_t));
	uint16_t misc = cursor_u16(in);
	struct cursor entry = cursor_part(in, (uint64_t)cursor_u16(in) - RECORD_HEADER_SIZE);
	unsigned mode = misc & PERF_RECORD_MISC_CPUMODE_MASK;

	cursor_skip(&entry, sizeof(uint32_t)); /* the machine's pid */
	struct span id = cursor_bytes(&entry, BUILD_ID_FIELD_SIZE);
	uint8_t size = (uint8_t)cursor_u32(&entry);
	struct span path = padded_text(&entry, cursor_left(&entry));

	if (misc & MISC_BUILD_ID_SIZE && size < id.size)
		id.size = size;
	if (path.size && mode != PERF_RECORD_MISC_GUEST_KERNEL &&
	    mode != PERF_RECORD_MISC_GUEST_USER)
		tracker_expect_build_id(metadata->tracker, path, id);
}

static void rename_event(struct perf_metadata *metadata, uint64_t event, struct span name)
{
	if (event < metadata->attrs.count && name.size)
		perf_events_rename(metadata->events, (uint32_t)event, name);
}

static void read_event_names(struct perf_metadata *metadata, struct cursor *in)
{
	uint32_t count = cursor_u32(in);
	uint32_t attr_size = cursor_u32(in);

	for (uint32_t i = 0; i < count && !in->failed; i++) {
		cursor_skip(in, attr_size);
		uint64_t id_count = cursor_u32(in);
		struct span name = sized_text(in);
		struct cursor ids = cursor_part(in, id_count * sizeof(uint64_t));
		const uint64_t *event = idmap_find(&metadata->events_by_id, cursor_u64(&ids));

		rename_event(metadata, event && id_count ? *event : i, name);
	}
}

static void read_clock_data(struct perf_metadata *metadata, struct cursor *in)
{
	cursor_skip(in, 2 * sizeof(uint32_t)); /* version and clock */
	uint64_t wall_ns = cursor_u64(in);
	uint64_t own_ns = cursor_u64(in);

	if (!in->failed)
		metadata->clock_offset_ns = wall_ns - own_ns;
}

/* All are optional, so one that is damaged gives what it can. */
static void read_feature(struct perf_metadata *metadata, uint64_t feature, struct cursor in)
{
	struct span text;

	switch (feature) {
	case FEATURE_BUILD_ID:
		while (cursor_left(&in))
			read_build_id(metadata, &in);
		break;
	case FEATURE_OS_RELEASE:
		if ((text = sized_text(&in)).size)
			tracker_expect_kernel_release(metadata->tracker, text);
		break;
	case FEATURE_ARCH:
		text = sized_text(&in);
		metadata->is_foreign = text.size && !span_equal(text, SPAN("x86_64")) &&
				       !span_equal(text, SPAN("aarch64"));
		break;
	case FEATURE_EVENT_DESC:
		read_event_names(metadata, &in);
		break;
	case FEATURE_STAT:
		metadata->is_from_stat = true;
		break;
	case FEATURE_DIR_FORMAT:
		metadata->is_part_of_folder = true;
		break;
	case FEATURE_CLOCK_DATA:
		read_clock_data(metadata, &in);
		break;
	default:
		break;
	}
}

void perf_metadata_read_trailer(struct perf_metadata *metadata, struct stream *in)
{
	SCOPED(buffer_deinit) struct buffer table_bytes = {0};
	SCOPED(buffer_deinit) struct buffer bytes = {0};
	uint64_t count = (uint64_t)__builtin_popcountll(metadata->features);
	struct section place = {metadata->data_offset + metadata->data_size, count * SECTION_SIZE};

	if (!metadata->data_size || !count)
		return;

	struct cursor table = load_section(in, place, &table_bytes);
	for (; metadata->features && !table.failed; metadata->features &= metadata->features - 1)
		read_feature(metadata, (uint64_t)__builtin_ctzll(metadata->features),
			     load_section(in, read_section_place(&table), &bytes));
	metadata->features = 0;
}

static struct error *read_attrs(struct perf_metadata *metadata, struct stream *in,
				struct section section, uint64_t entry_size)
{
	SCOPED(buffer_deinit) struct buffer bytes = {0};
	SCOPED(buffer_deinit) struct buffer id_bytes = {0};
	struct cursor table = load_section(in, section, &bytes);
	uint64_t ids_size = 0;

	if (entry_size < PERF_ATTR_SIZE_VER0 + SECTION_SIZE || section.size < entry_size)
		return error_new("offset 16: the header is damaged: it describes no event");
	if (table.failed && stream_plain_fd(in) < 0 && section.offset > metadata->data_offset)
		return error_new("its events are described at its end, so it must be read from a "
				 "plain file");

	while (cursor_left(&table) >= entry_size) {
		struct span attr = cursor_bytes(&table, entry_size - SECTION_SIZE);
		struct section place = read_section_place(&table);
		struct cursor ids = load_section(in, place, &id_bytes);
		struct error *err = cursor_check(&ids, "the list of an event's ids");

		ids_size += place.size;
		if (!err && ids_size > PERF_MAX_METADATA_SIZE)
			err = error_new("offset %" PRIu64 ": too many event ids", place.offset);
		if (err || (err = add_event(metadata, attr, ids)))
			return err;
	}
	return cursor_check(&table, "the list of events");
}

static struct error *check_magic(struct span magic)
{
	if (span_equal(magic, SPAN(PERF_MAGIC_SWAPPED)))
		return error_new("it was recorded on a big-endian machine; run perf script there, "
				 "and convert its output");
	if (!span_equal(magic, SPAN(PERF_MAGIC)))
		return error_new("offset 0: it does not start with " PERF_MAGIC);
	return NULL;
}

struct error *perf_metadata_read(struct perf_metadata *metadata, struct stream *in)
{
	struct cursor head = cursor_over(stream_peek(in, FILE_HEADER_SIZE));
	struct error *err = check_magic(cursor_bytes(&head, strlen(PERF_MAGIC)));
	uint64_t size = cursor_u64(&head);

	if (err)
		return err;
	metadata->is_pipe = size == PIPE_HEADER_SIZE;
	if (metadata->is_pipe) {
		stream_skip(in, PIPE_HEADER_SIZE);
		return NULL;
	}

	uint64_t entry_size = cursor_u64(&head);
	struct section attrs = read_section_place(&head);
	metadata->data_offset = cursor_u64(&head);
	metadata->data_size = cursor_u64(&head);
	read_section_place(&head); /* event types, long unused */
	metadata->features = size >= FILE_HEADER_SIZE ? cursor_u64(&head) : 0;
	if ((err = cursor_check(&head, "the header")) ||
	    (err = read_attrs(metadata, in, attrs, entry_size)))
		return err;

	if (stream_plain_fd(in) >= 0)
		perf_metadata_read_trailer(metadata, in);
	if (metadata->data_offset < head.at || !stream_skip(in, metadata->data_offset))
		return error_new("offset %" PRIu64 ": the header says that the records start here, "
				 "but they do not",
				 metadata->data_offset);
	return NULL;
}

static struct error *read_attr_record(struct perf_metadata *metadata, struct cursor *in)
{
	struct cursor start = *in;

	cursor_skip(&start, offsetof(struct perf_event_attr, size));
	struct span attr = cursor_bytes(in, cursor_u32(&start) ?: PERF_ATTR_SIZE_VER0);
	return add_event(metadata, attr, *in);
}

static void read_event_update(struct perf_metadata *metadata, struct cursor *in)
{
	uint64_t kind = cursor_u64(in);
	const uint64_t *event = idmap_find(&metadata->events_by_id, cursor_u64(in));

	if (kind == EVENT_UPDATE_NAME && event)
		rename_event(metadata, *event, padded_text(in, cursor_left(in)));
}

struct error *perf_metadata_apply(struct perf_metadata *metadata, struct span record)
{
	struct cursor whole = cursor_over(record);
	struct cursor in = whole;
	uint32_t type = cursor_u32(&in);

	cursor_seek(&in, RECORD_HEADER_SIZE);
	if (type == PERF_USER_RECORD_ATTR)
		return read_attr_record(metadata, &in);
	if (type == PERF_USER_RECORD_BUILD_ID)
		read_build_id(metadata, &whole);
	if (type == PERF_USER_RECORD_EVENT_UPDATE)
		read_event_update(metadata, &in);
	if (type == PERF_USER_RECORD_FEATURE) {
		uint64_t feature = cursor_u64(&in);

		read_feature(metadata, feature, in);
	}
	return NULL;
}

bool perf_metadata_find_event(const struct perf_metadata *metadata, struct span record,
			      uint32_t *ret)
{
	/* The records that perf makes up for what was there before it have the id 0. */
	uint64_t id =
		metadata->attrs.count > 1 ? perf_record_event_id(metadata->attrs.items, record) : 0;
	const uint64_t *event = id ? idmap_find(&metadata->events_by_id, id) : NULL;

	*ret = event ? (uint32_t)*event : 0;
	return metadata->attrs.count && (event || !id);
}

void perf_metadata_deinit(struct perf_metadata *metadata)
{
	vec_deinit(&metadata->attrs);
	idmap_deinit(&metadata->events_by_id);
}
