/*
 * Lines come out in bytewise order without being held in memory. That is not the order of the
 * tree ("a 1" < "a.cold 1" < "a;b 1"), so each child of a node makes up to two entries, its own
 * line "name COUNT" and the lines below it "name;", and the entries are sorted as text.
 */
#include "render/folded.h"

#include "base/hash.h"
#include "base/utf8.h"
#include "profile/frame_name.h"

struct entry {
	size_t text_start, text_size; /* in the writer's `texts` */
	size_t prefix_size;	      /* of the line, up to this entry */
	uint32_t opens;		      /* the node whose children follow, or 0 for a whole line */
};

struct writer {
	const struct render_job *job;
	struct call_tree tree;
	VEC(struct entry) pending; /* the next is last */
	struct buffer texts;
	struct buffer line;
};

static void writer_deinit(struct writer *writer)
{
	call_tree_deinit(&writer->tree);
	vec_deinit(&writer->pending);
	buffer_deinit(&writer->texts);
	buffer_deinit(&writer->line);
}

static struct span entry_text(const struct buffer *texts, const struct entry *entry)
{
	return (struct span){texts->data + entry->text_start, entry->text_size};
}

static int compare_last_first(const void *a, const void *b, void *texts)
{
	return span_compare(entry_text(texts, b), entry_text(texts, a));
}

static void add_entry(struct writer *writer, uint32_t id, bool opens)
{
	const struct render_job *job = writer->job;
	const struct call_symbol *symbol = call_tree_symbol(&writer->tree, id);
	const uint64_t *self = writer->tree.nodes.items[id].self;
	struct buffer *texts = &writer->texts;
	size_t start = texts->size;

	buffer_add(texts, symbol->name);
	if (job->annotate)
		buffer_add(texts, frame_annotation(symbol->kind));
	buffer_add_char(texts, opens ? ';' : ' ');
	if (!opens && job->before) {
		buffer_add_u64(texts, comparison_scale(&job->comparison, self[BEFORE]));
		buffer_add_char(texts, ' ');
	}
	if (!opens)
		buffer_add_u64(texts, self[AFTER]);
	vec_push(&writer->pending,
		 (struct entry){start, texts->size - start, writer->line.size, opens ? id : 0});
}

static void add_children(struct writer *writer, uint32_t parent)
{
	const struct call_node *nodes = writer->tree.nodes.items;
	size_t first = writer->pending.count;

	for (uint32_t id = parent + 1; id < nodes[parent].end; id = nodes[id].end) {
		const struct call_node *node = &nodes[id];

		if (node->self[AFTER] || node->self[BEFORE])
			add_entry(writer, id, false);
		if (node->end > id + 1)
			add_entry(writer, id, true);
	}
	if (writer->pending.count - first > 1)
		qsort_r(writer->pending.items + first, writer->pending.count - first,
			sizeof(struct entry), compare_last_first, &writer->texts);
}

struct error *folded_write(const struct render_job *job, FILE *out)
{
	SCOPED(writer_deinit) struct writer writer = {job};
	bool to_terminal = isatty(fileno(out));

	call_tree_init(&writer.tree, job->profile, job->before,
		       (struct call_tree_options){.lines = job->lines,
						  .by_name_alone = job->before || !job->annotate,
						  .folded_names = true});
	add_children(&writer, 0);
	while (writer.pending.count && !ferror(out)) {
		struct entry entry = writer.pending.items[--writer.pending.count];

		writer.line.size = entry.prefix_size;
		if (to_terminal)
			utf8_add_printable(&writer.line, entry_text(&writer.texts, &entry));
		else
			buffer_add(&writer.line, entry_text(&writer.texts, &entry));
		if (entry.opens) {
			add_children(&writer, entry.opens);
		} else {
			buffer_add_char(&writer.line, '\n');
			fwrite(writer.line.data, 1, writer.line.size, out);
		}
	}
	return NULL;
}

bool folded_surely_exceeds(const struct profile *profile, uint64_t max_bytes)
{
	struct name {
		string_id id;
		uint32_t size;
	};
	AUTO(free) struct name *names = xcalloc(profile_frame_count(profile), sizeof(*names));
	SCOPED(idmap_deinit) struct idmap lines = {0}; /* by a hash of their names */
	uint64_t total_bytes = 0;

	for (frame_id id = 0; id < profile_frame_count(profile); id++) {
		string_id name = profile_frame(profile, id)->name;

		names[id] = (struct name){name, (uint32_t)profile_string(profile, name).size};
	}
	vec_foreach (sample, &profile->samples) {
		uint64_t hash = 0, line_bytes = 0;

		for (stack_id id = sample->stack; id != EMPTY_STACK;
		     id = profile->nodes.items[id].caller) {
			struct name name = names[profile->nodes.items[id].frame];

			hash = hash_u64(hash + name.id);
			line_bytes += name.size + 1;
		}
		if (!(*idmap_slot(&lines, hash))++ && (total_bytes += line_bytes) > max_bytes)
			return true;
	}
	return false;
}
