#include "base/atomic_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <libgen.h>
#include <limits.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/invoker.h"

struct atomic_file {
	char *path;
	struct atomic_file_options options;
	int folder_fd; /* -1 when writing in place */
	char *name;    /* within the folder */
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

static int open_beside(struct atomic_file *file)
{
	/* A link that the user names is written through, as by the shell's >. */
	char *resolved = file->options.for_invoker ? realpath(file->path, NULL) : NULL;
	AUTO(free) char *folder = resolved ? resolved : xstrdup(file->path);
	AUTO(free) char *name = xstrdup(folder);
	mode_t mode = file->options.mode ? file->options.mode : 0666;

	file->name = xstrdup(basename(name));
	file->hidden_name = xasprintf(ATOMIC_FILE_PREFIX "%016" PRIx64, hash_u64(monotonic_ns()));
	file->folder_fd = open(dirname(folder),
			       (file->options.sync ? O_RDONLY : O_PATH) | O_DIRECTORY | O_CLOEXEC);
	if (file->folder_fd < 0)
		return -1;

	/* A nameless file can only be linked through /proc. */
	if (access("/proc/self/fd", X_OK) == 0) {
		int fd = openat(file->folder_fd, ".", O_TMPFILE | O_WRONLY | O_CLOEXEC, mode);

		if (fd >= 0)
			return fd;
	}

	int fd = openat(file->folder_fd, file->hidden_name, O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC,
			mode);
	file->has_hidden_name = fd >= 0;
	return fd;
}

static bool names_a_descriptor(const char *path)
{
	return !strcmp(path, "/dev/stdout") || !strcmp(path, "/dev/stderr") ||
	       span_starts_with(span_of(path), SPAN("/dev/fd/"));
}

struct error *atomic_file_open(const char *path, struct atomic_file_options options,
			       struct atomic_file **ret)
{
	AUTO(atomic_file_free) struct atomic_file *file = xcalloc(1, sizeof(*file));
	*file = (struct atomic_file){.path = xstrdup(path), .options = options, .folder_fd = -1};

	struct stat old;
	bool exists = stat(path, &old) == 0;
	if (!exists && (errno != ENOENT || !*path || span_ends_with(span_of(path), SPAN("/"))))
		return write_error(file, errno);

	bool in_place = exists && (!S_ISREG(old.st_mode) || names_a_descriptor(path));
	int fd = in_place ? open(path, O_WRONLY | O_APPEND | O_NOCTTY | O_CLOEXEC)
			  : open_beside(file);
	if (fd < 0)
		return write_error(file, errno);
	file->stream = fdopen(fd, "w");
	if (!file->stream)
		out_of_memory();
	setvbuf(file->stream, file->stream_buffer, _IOFBF, sizeof(file->stream_buffer));

	if (!in_place && exists && !options.mode)
		fchmod(fd, old.st_mode & 0777);
	if (!in_place && options.for_invoker)
		invoker_give(fd);
	*ret = TAKE(file);
	return NULL;
}

FILE *atomic_file_stream(struct atomic_file *file)
{
	return file->stream;
}

struct error *atomic_file_add_from(struct atomic_file *file, int fd)
{
	ssize_t sent = fflush(file->stream) == 0 ? 1 : -1;

	while (sent > 0)
		sent = sendfile(fileno(file->stream), fd, NULL, INT_MAX);
	return sent ? write_error(file, errno) : NULL;
}

static bool put_in_place(struct atomic_file *file)
{
	int fd = fileno(file->stream);

	if (file->options.sync && fsync(fd) < 0)
		return false;
	if (!file->has_hidden_name) {
		AUTO(free) char *link = xasprintf("/proc/self/fd/%d", fd);

		if (linkat(AT_FDCWD, link, file->folder_fd, file->hidden_name, AT_SYMLINK_FOLLOW))
			return false;
		file->has_hidden_name = true;
	}
	if (renameat(file->folder_fd, file->hidden_name, file->folder_fd, file->name) < 0)
		return false;
	file->has_hidden_name = false;
	return !file->options.sync || fsync(file->folder_fd) == 0;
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
	if (file->folder_fd >= 0 && !put_in_place(file))
		return write_error(file, errno);
	return NULL;
}

void atomic_file_free(struct atomic_file *file)
{
	if (!file)
		return;
	if (file->stream)
		fclose(file->stream);
	if (file->has_hidden_name)
		unlinkat(file->folder_fd, file->hidden_name, 0);
	close_on_exit(&file->folder_fd);
	free(file->hidden_name);
	free(file->name);
	free(file->path);
	free(file);
}
