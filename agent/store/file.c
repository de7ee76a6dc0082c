#include "agent/store/file.h"

#include <errno.h>
#include <fcntl.h>

#include "import/pprof/pprof.h"
#include "profile/pprof_fields.h"
#include "render/pprof.h"

/* Only the sample types and a few numbers come before our mark. */
enum { MARKED_HEAD_SIZE = 1024 };

/* O_NONBLOCK: a pipe under one of our names must not hang us. */
enum { READ_FLAGS = O_RDONLY | O_CLOEXEC | O_NONBLOCK | O_NOCTTY };

void store_file_encode(const struct kind_profiles *profiles, struct buffer *out)
{
	const struct profile *recorded[KIND_COUNT];
	size_t count = 0;

	for (enum profile_kind kind = 0; kind < KIND_COUNT; kind++)
		if (profiles->of[kind])
			recorded[count++] = profiles->of[kind];
	pprof_encode_gzipped(recorded, count, out);
}

struct error *store_file_read(const char *path, struct store_part part, struct profile **ret)
{
	AUTO(close) int fd = open(path, READ_FLAGS);

	if (fd < 0)
		return error_system(errno, "%s", path);

	AUTO(stream_free) struct stream *in = stream_from_fd(fd, (struct stream_options){0});
	struct import_options options = {.event = kinds[part.kind].unit ? kinds[part.kind].metric
									: NULL,
					 .is_for_views = part.is_for_views,
					 .keeps_times = part.keeps_times};
	return error_wrap(pprof_read_whole(in, &options, ret), "%s", path);
}

struct error *interval_read(const char *dir, struct interval_name name, struct store_part part,
			    struct profile **ret)
{
	AUTO(free) char *path = interval_path(dir, name, STORE_ENDING);
	struct error *err = store_file_read(path, part, ret);

	if (!err)
		(*ret)->start_ns = interval_start_ns(name, (*ret)->start_ns);
	return err;
}

bool store_file_is_ours(const char *path)
{
	AUTO(close) int fd = store_file_size(path) ? open(path, READ_FLAGS) : -1;

	if (fd < 0)
		return false;

	AUTO(stream_free) struct stream *in = stream_from_fd(fd, (struct stream_options){0});
	return span_contains(stream_peek(in, MARKED_HEAD_SIZE), SPAN(PPROF_MARK));
}
