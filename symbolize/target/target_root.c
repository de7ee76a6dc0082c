#include "symbolize/target/target_root.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/openat2.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/buffer.h"

enum { MAX_RENAME_RACES = 8 };

/* Without openat2 (before Linux 5.6, or under seccomp), no link and no ".." is followed at all. */
static int locate_without_links(int root_fd, const char *path)
{
	int fd = fcntl(root_fd, F_DUPFD_CLOEXEC, 0);

	for (struct span rest = span_of(path); fd >= 0 && rest.size;) {
		struct span part = span_cut(&rest, '/');

		if (!part.size)
			continue;

		AUTO(free) char *name = xasprintf("%.*s", SPAN_ARG(part));
		AUTO(close) int parent = TAKE_FD(fd);

		errno = EXDEV;
		if (!span_equal(part, SPAN("..")))
			fd = openat(parent, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	}
	return fd;
}

int target_root_locate(int root_fd, const char *path, int flags)
{
	struct open_how how = {
		.flags = (unsigned)(O_PATH | O_CLOEXEC | flags),
		.resolve = RESOLVE_IN_ROOT | RESOLVE_NO_MAGICLINKS,
	};

	if (root_fd < 0)
		return open(path, (int)how.flags);

	for (int attempt = 0; attempt < MAX_RENAME_RACES; attempt++) {
		int fd = (int)syscall(__NR_openat2, root_fd, path, &how, sizeof(how));

		if (fd < 0 && (errno == ENOSYS || errno == EPERM))
			return locate_without_links(root_fd, path);
		if (fd >= 0 || errno != EAGAIN)
			return fd;
	}
	return -1;
}

/* Opening a device can have effects, so the file is judged by its O_PATH descriptor first. */
static int open_if_regular(int located_fd)
{
	AUTO(close) int located = located_fd;
	struct stat status;

	if (located < 0 || fstat(located, &status) < 0)
		return -1;
	if (!S_ISREG(status.st_mode)) {
		errno = S_ISDIR(status.st_mode) ? EISDIR : S_ISLNK(status.st_mode) ? ELOOP : EINVAL;
		return -1;
	}

	AUTO(free) char *link = xasprintf("/proc/self/fd/%d", located);

	return open(link, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

int target_root_open(int root_fd, const char *path)
{
	return open_if_regular(target_root_locate(root_fd, path, 0));
}

int target_root_open_nofollow(int root_fd, const char *path)
{
	return open_if_regular(target_root_locate(root_fd, path, O_NOFOLLOW));
}
