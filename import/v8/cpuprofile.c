/* V8's .cpuprofile, in the nested and the flat layout, and its .heapprofile. */
#include "base/clock.h"
#include "import/v8/tree.h"

/* Longer spans than this come from clocks in some other unit. */
#define MAX_DURATION_NS (365 * 24 * 3600 * 1e9)

static bool detect(struct span head)
{
	/* Any one will do: in another order of keys, the head may hold a single long array. */
	static const char *const keys[] = {
		"nodes", "head", "samples", "timeDeltas", "timestamps", "profile", "result", NULL,
	};

	return json_head_has_key(head, keys);
}

struct cpuprofile {
	struct v8_tree tree;
	double start_time, end_time;
	bool is_nested;
};

static void cpuprofile_deinit(struct cpuprofile *file)
{
	v8_tree_deinit(&file->tree);
}

static void read_member(struct cpuprofile *file, struct v8_reader *reader, struct span key)
{
	struct json *json = &reader->json;

	file->is_nested |= span_equal(key, SPAN("head"));
	if (span_equal(key, SPAN("startTime")))
		json_number(json, &file->start_time);
	else if (span_equal(key, SPAN("endTime")))
		json_number(json, &file->end_time);
	else if (span_equal(key, SPAN("snapshot")))
		json_fail(json, "a heap snapshot holds objects, not stacks; `node --heap-prof` "
				"records allocations by stack");
	else if (!v8_tree_read_member(&file->tree, reader, key))
		json_skip(json);
}

/* An answer saved from the inspector has the profile inside {"result": {"profile": ...}}. */
static void read_document(struct cpuprofile *file, struct v8_reader *reader)
{
	struct json *json = &reader->json;

	for (size_t depth = json_enter_object(json); depth;) {
		struct span key;

		if (!json_next_key(json, &key))
			depth--;
		else if (span_equal(key, SPAN("result")) || span_equal(key, SPAN("profile")))
			depth += json_enter_object(json);
		else
			read_member(file, reader, key);
	}
}

static struct error *read_cpuprofile(const struct import_job *job, struct profile **ret)
{
	SCOPED(v8_reader_deinit) struct v8_reader reader;
	SCOPED(cpuprofile_deinit) struct cpuprofile file = {0};

	v8_reader_init(&reader, job);
	read_document(&file, &reader);

	/* The nested layout's start is on another clock than its timestamps. */
	file.tree.start_us = file.start_time;
	if (file.is_nested && file.tree.times_us.count && !file.tree.has_deltas)
		file.tree.start_us = file.tree.times_us.items[0];
	v8_tree_add_to_profile(&file.tree, &reader, NO_LABELS, file.tree.start_us);

	struct profile *profile = reader.text.profile;
	double duration_ns = (file.end_time - file.start_time) *
			     (double)(file.is_nested ? NS_PER_SECOND : NS_PER_US);
	if (duration_ns > 0 && duration_ns < MAX_DURATION_NS)
		profile->duration_ns = (uint64_t)duration_ns;
	if (file.tree.holds_bytes)
		profile_set_metric(profile, "inuse_space", "bytes");
	return v8_reader_finish(&reader, ret);
}

const struct import_format import_format_cpuprofile = {
	.name = "cpuprofile",
	.has_one_event = true,
	.detect = detect,
	.read = read_cpuprofile,
};
