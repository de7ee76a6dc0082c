#include "agent/push/place.h"

#include <errno.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/atomic_file.h"
#include "base/buffer.h"
#include "base/quantity.h"

enum { MAX_PLACE_SIZE = 4096 };

struct error *place_prepare(const char *store_dir, char **ret_path)
{
	AUTO(free) char *folder = xasprintf("%s/push", store_dir);

	if ((mkdir(folder, 0777) < 0 && errno != EEXIST) || access(folder, W_OK) < 0)
		return error_system(errno, "%s", folder);
	*ret_path = xasprintf("%s/place", folder);
	return NULL;
}

struct error *place_read(const char *path, struct place *ret)
{
	SCOPED(buffer_deinit) struct buffer content = {0};
	AUTO(error_free) struct error *err = buffer_read_file(&content, path, MAX_PLACE_SIZE);

	*ret = (struct place){0};
	if (err)
		return err->code == ENOENT ? NULL : TAKE(err);

	struct span rest = buffer_span(&content);
	struct span line = span_trim(span_cut(&rest, '\n'));
	struct place place;
	if (!parse_decimal(span_cut(&line, ' '), &place.start_ns) ||
	    !parse_decimal(span_cut(&line, ' '), &place.parts))
		return error_new("%s: expected two numbers", path);
	*ret = place;
	return NULL;
}

struct error *place_write(const char *path, struct place place, bool sync)
{
	AUTO(atomic_file_free) struct atomic_file *file = NULL;
	struct error *err =
		atomic_file_open(path, (struct atomic_file_options){.sync = sync}, &file);

	if (err)
		return err;
	fprintf(atomic_file_stream(file), "%" PRIu64 " %" PRIu64 "\n", place.start_ns, place.parts);
	return atomic_file_commit(file);
}
