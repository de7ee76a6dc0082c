#include "base/path_walk.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/invoker.h"
#include "base/span.h"

enum { MOST_LINKS = 40 }; /* as in the kernel */

struct walk {
	struct path_end *end; /* so far */
	char *rest;	      /* of the path, with the links met so far spelled out */
	bool follows_last_link;
	bool is_below_foreign_folder;
	unsigned link_count;
};

static void walk_deinit(struct walk *walk)
{
	free(walk->rest);
}

static struct error *failure(int code)
{
	struct error *err = error_new("%s", strerror(code));

	err->code = code;
	return err;
}

static bool is_trusted(uid_t owner)
{
	struct account user;

	return !owner || owner == geteuid() || (invoker_behind_sudo(&user) && owner == user.uid);
}

/* The kernel's rule is for folders like /tmp. Root has more to lose, so any shared one counts. */
static bool is_foreign(const struct stat *entry, const struct stat *folder)
{
	bool is_shared = geteuid() ? (folder->st_mode & S_ISVTX) && (folder->st_mode & S_IWOTH)
				   : folder->st_mode & (S_IWGRP | S_IWOTH);

	return is_shared && entry->st_uid != folder->st_uid && !is_trusted(entry->st_uid);
}

static bool is_in_proc(int fd)
{
	struct statfs system;

	return fstatfs(fd, &system) == 0 && system.f_type == PROC_SUPER_MAGIC;
}

static void enter_folder(struct walk *walk, int fd)
{
	close_on_exit(&walk->end->folder_fd);
	walk->end->folder_fd = fd;
}

/* Goes on with `path`, which it takes over. */
static struct error *set_rest(struct walk *walk, char *path)
{
	free(walk->rest);
	walk->rest = path;
	if (*path == '/' || walk->end->folder_fd < 0)
		enter_folder(walk,
			     open(*path == '/' ? "/" : ".", O_PATH | O_DIRECTORY | O_CLOEXEC));
	return walk->end->folder_fd < 0 ? failure(errno) : NULL;
}

static struct error *follow_link(struct walk *walk, int link_fd)
{
	const struct path_end *link = walk->end;
	char target[PATH_MAX];

	if (link->is_foreign || (walk->is_below_foreign_folder && !is_trusted(link->status.st_uid)))
		return error_new(
			"the link %s belongs to user %u and is in a shared folder; name the "
			"place that it leads to, or another",
			link->name, link->status.st_uid);
	if (++walk->link_count > MOST_LINKS)
		return failure(ELOOP);

	ssize_t size = readlinkat(link_fd, "", target, sizeof(target));
	if (size < 0)
		return failure(errno);
	return set_rest(walk, xasprintf("%.*s%s", (int)size, target, walk->rest));
}

/* A slash at the end names the folder itself. */
static void take_name(struct walk *walk)
{
	const char *name = walk->rest + strspn(walk->rest, "/");
	const char *after = strchrnul(name, '/');

	free(walk->end->name);
	walk->end->name = *name ? xasprintf("%.*s", (int)(after - name), name) : xstrdup(".");
	memmove(walk->rest, after, strlen(after) + 1);
}

static int open_entry(const struct path_end *end, int flags)
{
	/* Only O_DIRECTORY makes an automount happen. */
	int fd = openat(end->folder_fd, end->name, O_PATH | O_CLOEXEC | O_DIRECTORY | flags);

	return fd < 0 && errno == ENOTDIR
		       ? openat(end->folder_fd, end->name, O_PATH | O_CLOEXEC | flags)
		       : fd;
}

static struct error *step(struct walk *walk)
{
	struct path_end *end = walk->end;
	struct stat folder;

	take_name(walk);
	*end = (struct path_end){end->folder_fd, end->name};

	bool is_last = !*walk->rest;
	AUTO(close) int fd = open_entry(end, O_NOFOLLOW);
	if (fd < 0 && errno == ENOENT && is_last)
		return NULL;
	if (fd < 0 || fstat(fd, &end->status) < 0 || fstat(end->folder_fd, &folder) < 0)
		return failure(errno);
	end->is_foreign = is_foreign(&end->status, &folder);

	if (S_ISLNK(end->status.st_mode) && (!is_last || walk->follows_last_link)) {
		if (!is_in_proc(fd))
			return follow_link(walk, fd);

		/* These lead to an open file or a process's root, which their text may not name. */
		close(fd);
		fd = open_entry(end, 0);
		if (fd < 0 || fstat(fd, &end->status) < 0)
			return failure(errno);
		end->is_descriptor = true;
	}
	walk->is_below_foreign_folder |= end->is_foreign && !geteuid();
	if (!is_last)
		enter_folder(walk, TAKE_FD(fd));
	return NULL;
}

struct error *path_walk(const char *path, bool follows_last_link, struct path_end *ret)
{
	SCOPED(walk_deinit) struct walk walk = {ret, .follows_last_link = follows_last_link};
	struct error *err = *path ? set_rest(&walk, xstrdup(path)) : failure(ENOENT);

	while (!err && *walk.rest)
		err = step(&walk);
	return err;
}

struct error *path_make_folder(const char *path, mode_t mode, int *ret_fd)
{
	SCOPED(path_end_deinit) struct path_end end = {.folder_fd = -1};
	struct span name = span_of(path);

	while (name.size > 1 && span_drop_suffix(&name, SPAN("/")))
		;

	AUTO(free) char *trimmed = xasprintf("%.*s", SPAN_ARG(name));
	struct error *err = path_walk(trimmed, false, &end);
	if (err)
		return err;
	if (mkdirat(end.folder_fd, end.name, mode) < 0)
		return failure(errno);
	*ret_fd = openat(end.folder_fd, end.name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	return *ret_fd < 0 ? failure(errno) : NULL;
}

void path_end_deinit(struct path_end *end)
{
	close_on_exit(&end->folder_fd);
	free(end->name);
}
