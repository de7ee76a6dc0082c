#include "agent/store/derived.h"

#include <sys/param.h>
#include <sys/stat.h>

#include "agent/store/reader.h"
#include "agent/view/shape.h"
#include "agent/view/view.h"
#include "base/log.h"
#include "base/quantity.h"
#include "base/timestamp.h"
#include "render/folded.h"

/* Folded text repeats the callers on every line, so deep stacks make it far larger than pprof. */
enum { LARGEST_FILE_BYTES = 64 << 20, PARTS_OF_THE_STORE = 4 };

static char *latest_path(const char *dir, const char *ending)
{
	return xasprintf("%s/" STORE_LATEST "%s", dir, ending);
}

uint64_t latest_own_size(const char *dir, const char *ending)
{
	AUTO(free) char *path = latest_path(dir, ending);
	struct stat status;

	return lstat(path, &status) == 0 && status.st_nlink == 1 ? (uint64_t)status.st_size : 0;
}

void latest_remove(const char *dir, const char *ending, uint64_t *used_bytes)
{
	AUTO(free) char *path = latest_path(dir, ending);
	uint64_t size = latest_own_size(dir, ending);

	if (unlink(path) == 0)
		*used_bytes -= MIN(size, *used_bytes);
}

struct error *latest_link(const char *dir, struct interval_name name, const char *ending,
			  uint64_t *used_bytes)
{
	AUTO(free) char *source = interval_path(dir, name, ending);
	AUTO(free) char *path = latest_path(dir, ending);
	uint64_t replaced_bytes = latest_own_size(dir, ending);
	struct error *err = store_link_file(source, path);

	if (err)
		latest_remove(dir, ending, used_bytes);
	else
		*used_bytes += latest_own_size(dir, ending) - MIN(replaced_bytes, *used_bytes);
	return err;
}

/* A stream that fails once it is given too much, which makes a renderer stop. */
struct bounded_stream {
	FILE *out;
	uint64_t size_bytes, max_bytes;
};

static ssize_t write_bounded(void *cookie, const char *bytes, size_t size)
{
	struct bounded_stream *stream = cookie;

	stream->size_bytes += size;
	if (stream->size_bytes > stream->max_bytes)
		return 0;
	return (ssize_t)fwrite(bytes, 1, size, stream->out);
}

static struct error *too_large(uint64_t max_bytes)
{
	return error_new("it would be larger than %s, so it is left out; 'flameagent query' draws "
			 "it from the .pb.gz",
			 format_size(max_bytes).text);
}

static bool keeps_every_frame(const struct view_settings *view)
{
	return !shape_matches_names(view) && !view->where.count && !view->fold_recursion &&
	       !view->no_inline;
}

/* A summary has no lines or task ids, and too few stacks for a narrow filter. */
static bool can_draw_summary(const struct view_settings *view)
{
	SCOPED(view_label_keys_deinit) struct view_label_keys labels;

	view_label_keys_init(&labels, view, NULL);
	return !view->lines && !view->focus.count && !view->root_at &&
	       task_id_need_of(&labels.keys, false) != TASK_IDS_NEEDED;
}

static struct error *render_bounded(const struct derived_files *files, struct derived_source source,
				    const struct view_format *format, FILE *out)
{
	uint64_t max_bytes = MIN(LARGEST_FILE_BYTES, files->max_store_bytes / PARTS_OF_THE_STORE);
	const struct profile *cpu =
		source.summary && format->is_picture && can_draw_summary(files->view)
			? source.summary
			: source.whole;

	if (!format->is_picture && source.summary && keeps_every_frame(files->view) &&
	    folded_surely_exceeds(cpu, max_bytes))
		return too_large(max_bytes);

	AUTO(free)
	char *title = xasprintf("Profile of %s", format_timestamp_utc(cpu->start_ns).text);
	struct view_subject subject = {.profile = cpu, .title = title, .allow_empty = true};
	struct bounded_stream stream = {out, .max_bytes = max_bytes};
	FILE *bounded = fopencookie(&stream, "w", (cookie_io_functions_t){.write = write_bounded});

	if (!bounded)
		out_of_memory();

	struct error *err = view_render(files->view, &subject, format, bounded);
	fclose(bounded);
	return err || stream.size_bytes <= max_bytes ? err : too_large(max_bytes);
}

static struct error *write_one(struct derived_files *files, struct interval_name name,
			       struct derived_source source, unsigned index, uint64_t *used_bytes)
{
	const char *ending = store_derived_endings[index];
	AUTO(free) char *path = interval_path(files->dir, name, ending);
	AUTO(atomic_file_free) struct atomic_file *file = NULL;
	AUTO(error_free) struct error *refusal = NULL;
	struct error *err = store_begin_file(path, &file);

	if (!err)
		refusal = render_bounded(files, source, view_format_of_path(path),
					 atomic_file_stream(file));
	if (refusal && !(files->warned_endings & 1U << index)) {
		log_warning("an interval has no %s file: %s", ending, refusal->text);
		files->warned_endings |= 1U << index;
	}
	if (err || refusal || (err = atomic_file_commit(file))) {
		latest_remove(files->dir, ending, used_bytes);
		return err;
	}
	*used_bytes += store_file_size(path);
	return latest_link(files->dir, name, ending, used_bytes);
}

struct error *derived_files_write(struct derived_files *files, struct interval_name name,
				  struct derived_source source, uint64_t *used_bytes)
{
	struct error *err = NULL;

	for (unsigned i = 0; store_derived_endings[i]; i++) {
		if (err)
			latest_remove(files->dir, store_derived_endings[i], used_bytes);
		else
			err = write_one(files, name, source, i, used_bytes);
	}
	return err;
}
