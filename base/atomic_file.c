#include "base/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/file_copy.h"
#include "base/hash.h"
#include "base/invoker.h"
#include "base/path_walk.h"

struct atomic_file {
	char *path;
	struct atomic_file_options options;
	struct path_end end;
	bool is_in_place;
	char *hidden_name;
	bool has_hidden_name;
	FILE *stream;
	char stream_buffer[64 * 1024]; /* stdio's own would make a system call for each page */
};

static struct error *write_error(const struct atomic_file *file, int code)
{
	struct error *err = error_system(code, "cannot write %s", file->path);

	if (code == ENOSPC || code == EDQUOT)
		return error_advise(err, "free some space or write elsewhere");
	if (code == EACCES || code == EROFS || code == ENOENT)
		return error_advise(err, "choose a folder that exists and that you may write to");
	return err;
}

static struct error *locate(const char *path, struct atomic_file_options options,
			    struct atomic_file **ret)
{
	struct atomic_file *file = *ret = xcalloc(1, sizeof(*file));

	*file = (struct atomic_file){xstrdup(path), options, .end.folder_fd = -1};
	file->hidden_name = xasprintf(ATOMIC_FILE_PREFIX "%016" PRIx64, hash_u64(monotonic_ns()));

	AUTO(error_free) struct error *err = path_walk(path, options.for_invoker, &file->end);
	if (err && err->code)
		return write_error(file, err->code);
	return error_wrap(TAKE(err), "cannot write %s", path);
}

static struct error *open_in_place(const struct atomic_file *file, int *ret_fd)
{
	const struct path_end *end = &file->end;
	struct stat opened;

	if (end->is_foreign && !S_ISDIR(end->status.st_mode))
		return error_new(
			"cannot write %s: it belongs to user %u and is in a shared folder; "
			"name another file",
			file->path, end->status.st_uid);
	*ret_fd = openat(end->folder_fd, end->name,
			 O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC |
				 (end->is_descriptor ? 0 : O_NOFOLLOW));
	if (*ret_fd < 0 || fstat(*ret_fd, &opened) < 0)
		return write_error(file, errno);
	if (opened.st_dev != end->status.st_dev || opened.st_ino != end->status.st_ino)
		return error_new("cannot write %s: it was replaced while we opened it", file->path);
	return NULL;
}

static int create_beside(struct atomic_file *file)
{
	mode_t mode = file->options.mode ? file->options.mode : 0666;

	/* A nameless file can only be linked through /proc. */
	if (access("/proc/self/fd", X_OK) == 0) {
		int fd = openat(file->end.folder_fd, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);

		if (fd >= 0)
			return fd;
	}

	int fd = openat(file->end.folder_fd, file->hidden_name,
			O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, mode);
	file->has_hidden_name = fd >= 0;
	return fd;
}

static struct error *open_beside(struct atomic_file *file, int *ret_fd)
{
	const struct path_end *old = &file->end;

	*ret_fd = create_beside(file);
	if (*ret_fd < 0)
		return write_error(file, errno);
	if (S_ISREG(old->status.st_mode) && !old->is_foreign && !file->options.mode)
		fchmod(*ret_fd, old->status.st_mode & 0777);
	if (file->options.for_invoker)
		invoker_give(*ret_fd);
	return NULL;
}

struct error *atomic_file_open(const char *path, struct atomic_file_options options,
			       struct atomic_file **ret)
{
	AUTO(atomic_file_free) struct atomic_file *file = NULL;
	AUTO(close) int fd = -1;
	struct error *err = locate(path, options, &file);

	if (err)
		return err;

	mode_t type = file->end.status.st_mode & S_IFMT;
	file->is_in_place =
		options.for_invoker && type && (type != S_IFREG || file->end.is_descriptor);
	err = file->is_in_place ? open_in_place(file, &fd) : open_beside(file, &fd);
	if (err)
		return err;
	file->stream = fdopen(TAKE_FD(fd), "w");
	if (!file->stream)
		out_of_memory();
	setvbuf(file->stream, file->stream_buffer, _IOFBF, sizeof(file->stream_buffer));
	*ret = TAKE(file);
	return NULL;
}

FILE *atomic_file_stream(struct atomic_file *file)
{
	return file->stream;
}

static bool link_hidden_name(struct atomic_file *file, int fd)
{
	AUTO(free) char *link = xasprintf("/proc/self/fd/%d", fd);

	file->has_hidden_name = linkat(AT_FDCWD, link, file->end.folder_fd, file->hidden_name,
				       AT_SYMLINK_FOLLOW) == 0;
	return file->has_hidden_name;
}

static bool rename_into_place(struct atomic_file *file)
{
	int folder_fd = file->end.folder_fd;

	if (renameat(folder_fd, file->hidden_name, folder_fd, file->end.name) < 0)
		return false;
	file->has_hidden_name = false;
	if (!file->options.sync)
		return true;

	AUTO(close) int readable = openat(folder_fd, ".", O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	return readable >= 0 && fsync(readable) == 0;
}

static bool put_in_place(struct atomic_file *file)
{
	int fd = fileno(file->stream);

	return (!file->options.sync || fsync(fd) == 0) &&
	       (file->has_hidden_name || link_hidden_name(file, fd)) && rename_into_place(file);
}

struct error *atomic_file_commit(struct atomic_file *file)
{
	/* After a failed write, errno is long gone. Another write fails the same way. */
	bool failed_earlier = ferror(file->stream);
	if (failed_earlier)
		fputc('\n', file->stream);

	if (fflush(file->stream) != 0)
		return write_error(file, errno);
	if (failed_earlier)
		return write_error(file, EIO);
	if (!file->is_in_place && !put_in_place(file))
		return write_error(file, errno);
	return NULL;
}

struct error *atomic_file_link(int source_fd, const char *path, struct atomic_file_options options)
{
	AUTO(atomic_file_free) struct atomic_file *link = NULL;
	AUTO(atomic_file_free) struct atomic_file *copy = NULL;
	struct error *err = locate(path, options, &link);

	if (err)
		return err;
	if (link_hidden_name(link, source_fd))
		return rename_into_place(link) ? NULL : write_error(link, errno);

	err = atomic_file_open(path, options, &copy);
	if (err)
		return err;
	return file_copy_rest(source_fd, fileno(copy->stream)) ? atomic_file_commit(copy)
							       : write_error(copy, errno);
}

void atomic_file_free(struct atomic_file *file)
{
	if (!file)
		return;
	if (file->stream)
		fclose(file->stream);
	if (file->has_hidden_name)
		unlinkat(file->end.folder_fd, file->hidden_name, 0);
	path_end_deinit(&file->end);
	free(file->hidden_name);
	free(file->path);
	free(file);
}
