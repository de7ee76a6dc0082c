#include "agent/web/http/private_files.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <sys/stat.h>

#include "base/atomic_file.h"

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
	if (mkdir(path, 0700) < 0)
		return errno == EEXIST ? NULL : error_system(errno, "cannot make %s", path);

	AUTO(close) int fd = open(path, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return hand_over(fd, path);
}

struct error *private_file_write(const char *path, struct span content)
{
	AUTO(atomic_file_free) struct atomic_file *file = NULL;
	struct error *err = atomic_file_open(
		path, (struct atomic_file_options){.mode = 0600, .sync = true}, &file);
	if (err)
		return err;

	/* Through a link to a device, this would be the device, which must not be given away. */
	FILE *stream = atomic_file_stream(file);
	struct stat fresh;
	if (fstat(fileno(stream), &fresh) < 0 || !S_ISREG(fresh.st_mode))
		return error_new("cannot write %s: it is not a regular file", path);
	fwrite(content.data, 1, content.size, stream);
	err = hand_over(fileno(stream), path);
	return err ? err : atomic_file_commit(file);
}
