#include "agent/gather/pack.h"

#include <stdatomic.h>

#include "agent/gather/facts.h"
#include "agent/view/view.h"
#include "base/archive.h"
#include "base/atomic_file.h"
#include "base/log.h"
#include "base/quantity.h"
#include "import/pack.h"

static const struct view_settings usual_view;
static const struct atomic_file_options for_invoker = {.for_invoker = true};

struct pack {
	const struct host *host;
	struct view_subject subject;
	struct zip_writer *zip;
};

static struct error *add_member(const struct pack *pack, const char *name, struct span content)
{
	AUTO(free) char *path = xasprintf("%s/%s", pack->host->file_name, name);

	return zip_writer_add(pack->zip, path, content);
}

static struct error *add_view(const struct pack *pack, const char *name, const char *format)
{
	AUTO(free) char *content = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&content, &size);
	if (!out)
		out_of_memory();

	struct error *err =
		view_render(&usual_view, &pack->subject, view_format_named(format), out);
	if (fclose(out) != 0)
		out_of_memory();
	return err ? err : add_member(pack, name, (struct span){content, size});
}

/* Without Graphviz, a pack holds the graph's source. */
static struct error *add_call_graph(const struct pack *pack)
{
	static atomic_flag has_warned = ATOMIC_FLAG_INIT;
	AUTO(error_free) struct error *err = add_view(pack, "profile.callgraph.svg", "callgraph");

	if (!err)
		return NULL;
	if (!atomic_flag_test_and_set(&has_warned))
		log_warning("call graphs are packed as profile.dot: %s", err->text);
	return add_view(pack, "profile.dot", "dot");
}

static struct error *add_members(const struct pack *pack, const struct reply *reply)
{
	static const struct {
		const char *name, *format;
	} views[] = {
		{PACK_PROFILE, "pprof"},
		{"profile.folded", "folded"},
		{"profile.svg", "svg"},
		{"top.txt", "top"},
	};
	SCOPED(buffer_deinit) struct buffer facts = {0};
	struct error *err = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(views) && !err; i++)
		err = add_view(pack, views[i].name, views[i].format);
	if (!err)
		err = add_call_graph(pack);
	if (err)
		return err;
	facts_write(pack->host->name, reply, pack->subject.profile, &facts);
	return add_member(pack, "host.txt", buffer_span(&facts));
}

struct error *pack_write(const char *path, const struct host *host, const struct reply *reply,
			 const struct profile *profile)
{
	AUTO(atomic_file_free) struct atomic_file *file = NULL;
	AUTO(zip_writer_free) struct zip_writer *zip = NULL;

	struct error *err = atomic_file_open(path, for_invoker, &file);
	if (!err)
		err = zip_writer_new(atomic_file_stream(file), &zip);
	if (!err)
		err = add_members(&(struct pack){host, {profile, .title = host->name}, zip}, reply);
	if (!err)
		err = zip_writer_finish(zip);
	return err ? err : atomic_file_commit(file);
}

static struct error *write_view(const char *path, const struct view_subject *subject)
{
	AUTO(atomic_file_free) struct atomic_file *file = NULL;

	struct error *err = atomic_file_open(path, for_invoker, &file);
	if (!err)
		err = view_render(&usual_view, subject, view_format_of_path(path),
				  atomic_file_stream(file));
	return err ? err : atomic_file_commit(file);
}

struct error *pack_write_merged(const char *folder, const struct profile *profile,
				size_t host_count)
{
	static const char *const names[] = {PACK_MERGED_PROFILE, "merged.folded", "merged.svg"};
	AUTO(free)
	char *title = xasprintf("%s host%s", format_count(host_count).text, plural(host_count));
	struct error *err = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(names) && !err; i++) {
		AUTO(free) char *path = xasprintf("%s/%s", folder, names[i]);

		err = write_view(path, &(struct view_subject){profile, .title = title});
	}
	return err;
}
