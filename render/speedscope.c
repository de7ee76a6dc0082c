#include "render/speedscope.h"

#include "base/json_writer.h"
#include "profile/frame_name.h"
#include "profile/summary.h"
#include "profile/tree/call_tree.h"

enum { FLUSH_SIZE = 64 << 10 };

/* What speedscope calls a sample. */
struct entry {
	uint32_t node;
	uint64_t weight;
};

struct writer {
	const struct render_job *job;
	FILE *out;
	struct call_tree tree;
	VEC(struct entry) entries;
	struct buffer text;
	struct json_writer json;
};

static void writer_deinit(struct writer *writer)
{
	call_tree_deinit(&writer->tree);
	vec_deinit(&writer->entries);
	buffer_deinit(&writer->text);
}

static void flush(struct writer *writer, size_t least_size)
{
	if (writer->text.size < least_size)
		return;
	fwrite(writer->text.data, 1, writer->text.size, writer->out);
	writer->text.size = 0;
}

static void add_entry(struct writer *writer, uint32_t node, uint64_t weight)
{
	if (writer->entries.count && vec_last(&writer->entries).node == node)
		vec_last(&writer->entries).weight += weight;
	else if (weight)
		vec_push(&writer->entries, (struct entry){node, weight});
}

static int compare_times(const void *left, const void *right)
{
	const struct sample_time *a = left, *b = right;

	return COMPARE(a->ms, b->ms) ?: COMPARE(a->sample, b->sample);
}

/* What has no time comes last, in the tree's order. */
static void list_entries(struct writer *writer)
{
	struct call_tree *tree = &writer->tree;
	SCOPED(vec_deinit) VEC(struct sample_time) times = {0};

	vec_foreach (time, &writer->job->profile->times)
		vec_push(&times, *time);
	vec_sort(&times, compare_times);
	vec_foreach (time, &times) {
		uint32_t node = tree->sample_nodes.items[time->sample];
		uint64_t *untimed = &tree->nodes.items[node].self[AFTER];
		uint64_t weight = time->value < *untimed ? time->value : *untimed;

		*untimed -= weight;
		add_entry(writer, node, weight);
	}
	for (uint32_t node = 1; node < tree->nodes.count; node++)
		add_entry(writer, node, tree->nodes.items[node].self[AFTER]);
}

static void write_frames(struct writer *writer)
{
	struct json_writer *json = &writer->json;
	SCOPED(buffer_deinit) struct buffer name = {0};

	json_open(json, "frames", '[');
	vec_foreach (symbol, &writer->tree.symbols) {
		name.size = 0;
		buffer_add(&name, symbol->name);
		if (writer->job->annotate && symbol->kind == FRAME_KERNEL)
			buffer_add(&name, frame_annotation(symbol->kind));
		json_open(json, NULL, '{');
		json_put_span(json, "name", buffer_span(&name));
		if (symbol->file.size)
			json_put_span(json, "file", symbol->file);
		json_close(json, '}');
		flush(writer, FLUSH_SIZE);
	}
	json_close(json, ']');
}

static void write_stacks(struct writer *writer)
{
	const struct call_node *nodes = writer->tree.nodes.items;
	struct json_writer *json = &writer->json;
	SCOPED(vec_deinit) u32_vec symbols = {0};

	json_open(json, "samples", '[');
	for (size_t i = 0; i < writer->entries.count && !ferror(writer->out); i++) {
		for (uint32_t node = writer->entries.items[i].node; node; node = nodes[node].parent)
			vec_push(&symbols, nodes[node].symbol);
		json_open(json, NULL, '[');
		while (symbols.count)
			json_put_u64(json, NULL, symbols.items[--symbols.count]);
		json_close(json, ']');
		flush(writer, FLUSH_SIZE);
	}
	json_close(json, ']');
}

static const char *unit_of(const struct profile *profile)
{
	static const char *const units[] = {"bytes", UNIT_NANOSECONDS, UNIT_MICROSECONDS,
					    "milliseconds", "seconds"};

	for (size_t i = 0; i < ARRAY_SIZE(units); i++)
		if (!strcmp(profile_unit_name(profile), units[i]))
			return units[i];
	return "none";
}

/* The stacks come last, so that a file that is cut short is still of use. */
static void write_profile(struct writer *writer, const char *name)
{
	const struct profile *profile = writer->job->profile;
	struct json_writer *json = &writer->json;

	json_open(json, NULL, '{');
	json_put_text(json, "type", "sampled");
	json_put_text(json, "name", name);
	json_put_text(json, "unit", unit_of(profile));
	json_put_u64(json, "startValue", 0);
	json_put_u64(json, "endValue", profile->total);
	json_open(json, "weights", '[');
	vec_foreach (entry, &writer->entries) {
		json_put_u64(json, NULL, entry->weight);
		flush(writer, FLUSH_SIZE);
	}
	json_close(json, ']');
	write_stacks(writer);
	json_close(json, '}');
}

struct error *speedscope_write(const struct render_job *job, FILE *out)
{
	SCOPED(writer_deinit) struct writer writer = {job, out, .json.out = &writer.text};
	struct json_writer *json = &writer.json;
	const char *name = job->drawing.title ?: profile_unit_name(job->profile);

	call_tree_init(&writer.tree, job->profile, NULL,
		       (struct call_tree_options){.lines = job->lines,
						  .merges_tiers = true,
						  .may_borrow_names = true,
						  .lists_samples = true});
	list_entries(&writer);

	json_open(json, NULL, '{');
	json_put_text(json, "$schema", "https://www.speedscope.app/file-format-schema.json");
	json_put_text(json, "exporter", "flameagent");
	json_put_text(json, "name", name);
	json_open(json, "shared", '{');
	write_frames(&writer);
	json_close(json, '}');
	json_open(json, "profiles", '[');
	write_profile(&writer, name);
	json_close(json, ']');
	json_close(json, '}');
	buffer_add_char(&writer.text, '\n');
	flush(&writer, 0);
	return NULL;
}
