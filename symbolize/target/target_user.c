#include "symbolize/target/target_user.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/capability.h>
#include <sys/stat.h>
#include <sys/xattr.h>

#include "base/quantity.h"
#include "symbolize/target/proc.h"
#include "symbolize/target/target_root.h"

enum { MAX_LINKS = 8, MAX_FOLDER_DEPTH = 256 };

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

/* Capabilities held in another one give no right to our files. */
static bool is_in_our_user_namespace(pid_t pid)
{
	struct stat ours, theirs;

	if (stat("/proc/self/ns/user", &ours) < 0)
		return errno == ENOENT; /* the kernel has only one */
	return !stat(process_path(pid, "ns/user").text, &theirs) && is_same_file(&ours, &theirs);
}

bool target_user_of_process(pid_t pid, struct target_user *ret)
{
	SCOPED(buffer_deinit) struct buffer buffer = {0};
	struct span status = process_read(pid, "status", &buffer);
	uint64_t uid, number;

	/* The last column has the ids that count for files. */
	if (!process_status_number(status, "Uid:", STATUS_LAST, &uid) ||
	    !process_status_number(status, "Gid:", STATUS_LAST, &number))
		return false;
	ret->uid = (uid_t)uid;
	vec_push(&ret->groups, (uint32_t)number);
	while (status.size) {
		struct span line = span_cut(&status, '\n');

		if (span_drop_prefix(&line, SPAN("Groups:\t"))) {
			while (parse_decimal(span_cut(&line, ' '), &number))
				vec_push(&ret->groups, (uint32_t)number);
		} else if (span_drop_prefix(&line, SPAN("CapEff:\t")) && parse_hex(line, &number)) {
			ret->reads_all =
				number & (1U << CAP_DAC_OVERRIDE | 1U << CAP_DAC_READ_SEARCH) &&
				is_in_our_user_namespace(pid);
		}
	}
	return true;
}

struct target_user target_user_of_owner(uid_t uid)
{
	/* Without root, we have no rights that our own user lacks. */
	return (struct target_user){.uid = uid, .reads_all = !uid || geteuid()};
}

void target_user_deinit(struct target_user *user)
{
	vec_deinit(&user->groups);
}

/* `right` is S_IROTH or S_IXOTH. */
static bool has_right(const struct target_user *user, int fd, mode_t right)
{
	AUTO(free) char *link = xasprintf("/proc/self/fd/%d", fd);
	struct stat status;

	if (fstat(fd, &status) < 0)
		return false;
	if (status.st_uid == user->uid)
		return status.st_mode & right << 6;

	/* An access control list may take away what the mode gives. */
	if (getxattr(link, "system.posix_acl_access", NULL, 0) > 0)
		return false;
	vec_foreach (group, &user->groups)
		if (*group == status.st_gid)
			return status.st_mode & right << 3;
	return status.st_mode & right;
}

/* Goes up from the folder itself, since links may have led to it by any way. */
static bool can_reach(const struct target_user *user, int root_fd, int folder_fd)
{
	AUTO(close) int fd = fcntl(folder_fd, F_DUPFD_CLOEXEC, 0);
	struct stat root, status;

	if (root_fd < 0 ? stat("/", &root) : fstat(root_fd, &root))
		return false;
	for (int depth = 0; depth < MAX_FOLDER_DEPTH && !fstat(fd, &status); depth++) {
		if (is_same_file(&status, &root))
			return true;
		if (!has_right(user, fd, S_IXOTH))
			return false;

		AUTO(close) int child = fd;
		fd = openat(child, "..", O_PATH | O_CLOEXEC);
	}
	return false;
}

static int refuse(int code)
{
	errno = code;
	return -1;
}

int target_user_open(const struct target_user *const *users, size_t user_count, int root_fd,
		     const char *path)
{
	AUTO(free) char *current = xasprintf("%s", path);

	/* A link at the end is followed here, so that the folder we judge is the file's own. */
	for (int links = 0; links <= MAX_LINKS; links++) {
		const char *name = span_basename(span_of(current)).data;
		AUTO(free) char *folder = xasprintf("%.*s", (int)(name - current), current);
		AUTO(close) int folder_fd = target_root_locate(root_fd, folder, O_DIRECTORY);
		char link[PATH_MAX];

		if (folder_fd < 0)
			return -1;
		for (size_t i = 0; i < user_count; i++)
			if (!users[i]->reads_all && !can_reach(users[i], root_fd, folder_fd))
				return refuse(EACCES);

		ssize_t size = readlinkat(folder_fd, name, link, sizeof(link));
		if (size > 0) {
			free(current);
			current =
				xasprintf("%s%.*s", link[0] == '/' ? "" : folder, (int)size, link);
			continue;
		}

		AUTO(close) int fd = target_root_open_nofollow(folder_fd, name);
		for (size_t i = 0; fd >= 0 && i < user_count; i++)
			if (!users[i]->reads_all && !has_right(users[i], fd, S_IROTH))
				return refuse(EACCES);
		return TAKE_FD(fd);
	}
	return refuse(ELOOP);
}
