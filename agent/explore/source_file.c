/* A profile can name any file, so only regular ones are read, by a job that can be left behind. */
#include "agent/explore/source_file.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "symbolize/target/job.h"
#include "symbolize/target/proc.h"
#include "symbolize/target/target_root.h"

#define LONGEST_WAIT_NS NS_PER_SECOND

enum { MOST_BYTES = 16 << 20, LONGEST_LINE_BYTES = 1024, TAB_COLUMNS = 4 };

struct reading {
	struct job job;
	VEC(char *) paths; /* the last is in the process's root */
	pid_t pid;
	char *found;
	struct buffer text;
};

static bool read_text(int root_fd, const char *path, struct buffer *text)
{
	AUTO(close) int fd = target_root_open(root_fd, path);
	struct stat status;

	/* The files of /proc have no size, and reading one may take something away. */
	if (fd < 0 || fstat(fd, &status) != 0 || !status.st_size)
		return false;
	text->size = 0;

	AUTO(error_free) struct error *err = buffer_read_fd(text, fd, MOST_BYTES);
	return !err && text->size && !memchr(text->data, 0, text->size);
}

static void read_first(struct job *job)
{
	struct reading *reading = (struct reading *)job;

	vec_foreach (path, &reading->paths) {
		bool is_in_process =
			reading->pid && path == &vec_last(&reading->paths) && **path == '/';
		AUTO(close)
		int root_fd = is_in_process ? open(process_path(reading->pid, "root").text,
						   O_PATH | O_CLOEXEC)
					    : -1;

		if (read_text(root_fd, *path, &reading->text)) {
			reading->found = TAKE(*path);
			return;
		}
	}
}

static void reading_deinit(struct job *job)
{
	struct reading *reading = (struct reading *)job;

	vec_foreach (path, &reading->paths)
		free(*path);
	vec_deinit(&reading->paths);
	free(reading->found);
	buffer_deinit(&reading->text);
}

void source_file_init(struct source_file *file, const char *name, struct source_search search)
{
	SCOPED(job_release) struct reading *reading = xmalloc(sizeof(*reading));
	static _Atomic uint64_t deadline_ns;

	*file = (struct source_file){0};
	*reading = (struct reading){{read_first, reading_deinit}, .pid = search.pid};
	for (struct span rest = span_of(name); rest.size && rest.size < PATH_MAX;
	     span_cut(&rest, '/'))
		vec_foreach (dir, search.dirs)
			if (rest.data[0] != '/')
				vec_push(&reading->paths, xasprintf("%s/%s", *dir, rest.data));
	vec_push(&reading->paths,
		 xasprintf("%s%s", search.symfs && *name == '/' ? search.symfs : "", name));

	deadline_ns = monotonic_ns() + LONGEST_WAIT_NS;
	job_start_worker(&deadline_ns);

	bool is_done = job_call(&reading->job);
	job_stop_worker();
	if (!is_done || !reading->found)
		return;
	*file = (struct source_file){TAKE(reading->found), reading->text};
	reading->text = (struct buffer){0};

	struct span rest = buffer_span(&file->text);
	span_drop_prefix(&rest, SPAN("\xef\xbb\xbf"));
	while (rest.size)
		vec_push(&file->lines, span_cut(&rest, '\n'));
}

void source_file_deinit(struct source_file *file)
{
	free(file->path);
	buffer_deinit(&file->text);
	vec_deinit(&file->lines);
}

bool source_file_add_line(const struct source_file *file, uint32_t number, struct buffer *out)
{
	if (!number || number > file->lines.count)
		return false;

	struct span line = file->lines.items[number - 1];
	size_t start = out->size;
	span_drop_suffix(&line, SPAN("\r"));
	for (size_t at = 0; at < MIN(line.size, LONGEST_LINE_BYTES); at++) {
		if (line.data[at] == '\t')
			buffer_printf(out, "%*s",
				      (int)(TAB_COLUMNS - (out->size - start) % TAB_COLUMNS), "");
		else
			buffer_add_char(out, line.data[at]);
	}
	return true;
}
