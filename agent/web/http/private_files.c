#include "agent/web/http/private_files.h"

#include <errno.h>
#include <libgen.h>
#include <sys/stat.h>

#include "base/atomic_file.h"
#include "base/path_walk.h"

static struct error *hand_over(int fd, const char *path)
{
	AUTO(free) char *copy = xstrdup(path);
	struct stat above;

	if (geteuid() == 0 &&
	    (stat(dirname(copy), &above) < 0 || fchown(fd, above.st_uid, above.st_gid) < 0))
		return error_system(errno, "cannot give %s to the owner of its folder", path);
	return NULL;
}

struct error *private_folder_make(const char *path)
{
	AUTO(close) int fd = -1;
	AUTO(error_free) struct error *err = path_make_folder(path, 0700, &fd);

	if (!err)
		return hand_over(fd, path);
	return err->code == EEXIST ? NULL : error_wrap(TAKE(err), "cannot make %s", path);
}

struct error *private_file_write(const char *path, struct span content)
{
	AUTO(atomic_file_free) struct atomic_file *file = NULL;
	struct error *err = atomic_file_open(
		path, (struct atomic_file_options){.mode = 0600, .sync = true}, &file);
	if (err)
		return err;

	FILE *stream = atomic_file_stream(file);
	fwrite(content.data, 1, content.size, stream);
	err = hand_over(fileno(stream), path);
	return err ? err : atomic_file_commit(file);
}
