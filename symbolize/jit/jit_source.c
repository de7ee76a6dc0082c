#include "symbolize/jit/jit_source.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "symbolize/jit/jit_symbols.h"
#include "symbolize/target/pin.h"
#include "symbolize/target/proc.h"

/* File times come from a clock that lags by up to a timer tick. */
#define FILE_TIME_SLACK_NS (20 * NS_PER_MS)

struct jit_source {
	atomic_size_t references;
	const struct naming_options *options;
	struct jit_process process;
	struct pin *root, *mounts;
	struct jit_source *parent;   /* which has no parent itself */
	struct jit_symbols *symbols; /* NULL until needed */
	bool is_live, has_ended, was_read, is_final;
};

struct jit_source *jit_source_of_recorded(pid_t pid, const struct naming_options *options)
{
	struct jit_source *source = xmalloc(sizeof(*source));

	*source = (struct jit_source){
		.references = 1,
		.options = options,
		.process = {.root_fd = -1, .inner_pid = pid, .owner = (uid_t)-1},
	};
	return source;
}

struct jit_source *jit_source_of_live(pid_t pid, pid_t tid, const struct naming_options *options)
{
	struct jit_source *source = jit_source_of_recorded(pid, options);
	struct process_identity identity;

	source->is_live = true;
	source->root = pin_root(tid);
	source->mounts = pin_mount_namespace(tid);
	source->process.root_fd = pin_fd(source->root);

	/* Of a process that is gone we can only assume that it shared our namespaces and user. */
	source->process.owner = geteuid();
	if (process_identify(pid, &identity)) {
		source->process.inner_pid = identity.inner_pid;
		source->process.owner = identity.owner;
		source->process.started_ns = identity.started_ns - FILE_TIME_SLACK_NS;
	}
	return source;
}

struct jit_source *jit_source_hold(struct jit_source *source)
{
	if (source)
		source->references++;
	return source;
}

void jit_source_release(struct jit_source *source)
{
	while (source && !--source->references) {
		struct jit_source *parent = source->parent;

		jit_symbols_free(source->symbols);
		pin_release(source->root);
		pin_release(source->mounts);
		free(source);
		source = parent;
	}
}

void jit_source_set_start(struct jit_source *source, uint64_t start_ns)
{
	if (source->is_live && start_ns)
		source->process.started_ns =
			realtime_ns() - monotonic_ns() + start_ns - FILE_TIME_SLACK_NS;
}

void jit_source_set_parent(struct jit_source *source, struct jit_source *parent)
{
	if (parent && !source->parent && parent != source)
		source->parent = jit_source_hold(parent->parent ?: parent);
}

/* A recording's files may have been copied under --symfs, or to where they were. */
static void choose_root(struct jit_source *source, const char *dump)
{
	const char *symfs = source->options->symfs;
	AUTO(free) char *map = xasprintf("%s/tmp/perf-%d.map", symfs, source->process.inner_pid);
	AUTO(free) char *copy = dump ? xasprintf("%s/%s", symfs, dump) : NULL;

	if (!access(map, F_OK) || (copy && !access(copy, F_OK)))
		source->root = pin_folder(symfs);
	source->process.root_fd = pin_fd(source->root);
}

/* `dump` is the path of a jitdump that is about to be added, or NULL. */
static struct jit_symbols *symbols_of(struct jit_source *source, const char *dump)
{
	if (source->symbols)
		return source->symbols;
	if (!source->is_live && source->options->symfs)
		choose_root(source, dump);
	source->symbols = jit_symbols_new(source->process, source->options);
	return source->symbols;
}

void jit_source_add_dump(struct jit_source *source, const char *path)
{
	jit_symbols_add_dump(symbols_of(source, path), path);
}

static void refresh_own(struct jit_source *source)
{
	if (source->is_final)
		return;
	jit_symbols_refresh(symbols_of(source, NULL));
	source->was_read = true;
	source->is_final = source->has_ended || !source->is_live;
}

void jit_source_end(struct jit_source *source)
{
	source->has_ended = true;
	if (source->was_read)
		refresh_own(source);
}

void jit_source_expect_naming(struct jit_source *source)
{
	for (; source; source = source->parent)
		if (source->is_live && !source->was_read)
			refresh_own(source);
}

void jit_source_refresh(struct jit_source *source)
{
	for (; source; source = source->parent)
		refresh_own(source);
}

bool jit_source_name_address(struct jit_source *source, uint64_t address, struct named_frame *ret)
{
	for (; source; source = source->parent)
		if (jit_symbols_name_address(symbols_of(source, NULL), address, ret))
			return true;
	return false;
}
