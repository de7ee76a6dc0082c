#include "symbolize/process/module_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "symbolize/target/proc.h"
#include "symbolize/target/target_root.h"

static struct span without_deleted(struct span path)
{
	span_drop_suffix(&path, SPAN(" (deleted)"));
	return path;
}

struct span mapped_path(const struct perf_mmap *mmap)
{
	return without_deleted(mmap->path);
}

/* Not the device, nor the upper bits: btrfs and overlayfs show their own in stat() alone. */
static bool has_inode(int fd, uint64_t inode)
{
	struct stat status;

	return !fstat(fd, &status) && (uint32_t)status.st_ino == (uint32_t)inode;
}

/*
 * Opens what a link in /proc/TID leads to, if that is a regular file of the mapping's name. By now
 * the process may have mapped something else there, even a device.
 */
static int open_proc_link(pid_t tid, const char *entry, const struct perf_mmap *mmap)
{
	AUTO(close) int handle = open(process_path(tid, entry).text, O_PATH | O_CLOEXEC);
	struct stat status;

	if (handle < 0 || fstat(handle, &status) || !S_ISREG(status.st_mode))
		return -1;

	AUTO(free) char *link = xasprintf("/proc/self/fd/%d", handle);
	char target[PATH_MAX];
	ssize_t size = readlink(link, target, sizeof(target));
	if (size < 0 || !span_ends_with(without_deleted((struct span){target, (size_t)size}),
					mapped_path(mmap)))
		return -1;
	return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static int open_by_path(const struct pin *root, const struct perf_mmap *mmap)
{
	AUTO(free) char *path = xasprintf("%.*s", SPAN_ARG(mapped_path(mmap)));
	AUTO(close) int fd = target_root_open(pin_fd(root), path);

	if (fd < 0 || (mmap->inode && !has_inode(fd, mmap->inode)))
		return -1;
	return TAKE_FD(fd);
}

struct module_file module_file_open(pid_t tid, pid_t relative, const struct perf_mmap *mmap)
{
	AUTO(free)
	char *range =
		xasprintf("map_files/%" PRIx64 "-%" PRIx64, mmap->start, mmap->start + mmap->size);
	struct module_file file = {.root = pin_root(tid), .is_certain = true};

	/* map_files takes CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE; exe, only the right to trace. */
	file.fd = open_proc_link(tid, range, mmap);
	if (file.fd < 0)
		file.fd = open_proc_link(tid, "exe", mmap);
	if (file.fd >= 0)
		return file;

	if (!file.root && relative && !process_exists(tid))
		file.root = pin_root(relative);
	file.fd = open_by_path(file.root, mmap);

	/* /proc/PID/maps gives the paths of a process under chroot as seen from our root. */
	if (file.fd < 0 && file.root) {
		pin_release(TAKE(file.root));
		file.fd = open_by_path(NULL, mmap);
	}
	file.is_certain = file.fd >= 0 && mmap->inode;
	return file;
}

void module_file_close(struct module_file *file)
{
	if (file->fd >= 0)
		close(file->fd);
	pin_release(file->root);
	*file = (struct module_file){.fd = -1};
}

static bool is_recorded_inode(int fd, const struct recorded_file *file)
{
	long generation = 0;

	if (!has_inode(fd, file->inode))
		return false;

	/* A rebuilt file often gets the number of the one that it replaces. */
	return !file->inode_generation || ioctl(fd, FS_IOC_GETVERSION, &generation) ||
	       (uint32_t)generation == (uint32_t)file->inode_generation;
}

struct search {
	const struct recorded_file *file;
	int symfs_fd;
	const struct naming_options *options;
};

/* Takes over `fd`, which is what target_root_open() has just returned. */
static struct error *open_candidate(const struct search *search, int fd, struct binary **ret)
{
	const struct recorded_file *file = search->file;
	AUTO(binary_free) struct binary *binary = NULL;

	if (fd < 0)
		return error_system(errno, "%s%s", search->options->symfs ?: "", file->path);
	if (!file->build_id.size && file->inode && !search->options->symfs &&
	    !is_recorded_inode(fd, file)) {
		close(fd);
		return error_new("%s: not the file that was recorded, and the recording has no "
				 "build id for it (--symfs / uses it all the same)",
				 file->path);
	}

	struct error *err = binary_open((struct binary_source){fd, file->path, search->symfs_fd},
					search->options, &binary);
	if (err)
		return err;
	if (file->build_id.size && !build_id_matches(&file->build_id, binary_build_id(binary)))
		return error_new("%s: its build id differs from the recording's", file->path);
	*ret = TAKE(binary);
	return NULL;
}

static void try_copy(const struct search *search, char *owned_path, struct binary **ret)
{
	AUTO(free) char *path = owned_path;

	if (path && !*ret)
		error_free(open_candidate(search, target_root_open(-1, path), ret));
}

/* With a build id to check it by, a copy from anywhere will do. */
static void try_copies(const struct search *search, struct binary **ret)
{
	const struct naming_options *options = search->options;
	const struct build_id *id = &search->file->build_id;
	const char *path = search->file->path;

	try_copy(search, build_id_cache_path(id, path[0] == '[' ? "vdso" : "elf"), ret);
	if (options->symfs) {
		const char *name = span_basename(span_of(path)).data;

		try_copy(search, xasprintf("%s/%s", options->symfs, name), ret);
		try_copy(search, xstrdup(path), ret);
	}
	vec_foreach (folder, &options->debug_dirs) {
		try_copy(search, build_id_path(*folder, id, "/elf"), ret);
		try_copy(search, build_id_path(*folder, id, ""), ret);
	}
	try_copy(search, build_id_path(SYSTEM_DEBUG_FOLDER, id, ""), ret);

	/* A debug file alone gives names, though no unwinding. */
	vec_foreach (folder, &options->debug_dirs)
		try_copy(search, build_id_path(*folder, id, ".debug"), ret);
	if (options->symfs) {
		AUTO(free) char *folder = xasprintf("%s" SYSTEM_DEBUG_FOLDER, options->symfs);

		try_copy(search, build_id_path(folder, id, ".debug"), ret);
	}
	try_copy(search, build_id_path(SYSTEM_DEBUG_FOLDER, id, ".debug"), ret);
}

struct error *recorded_file_open(const struct recorded_file *file, int symfs_fd,
				 const struct naming_options *options, struct binary **ret)
{
	struct search search = {file, symfs_fd, options};

	*ret = NULL;
	if (options->symfs && symfs_fd < 0)
		return error_new("%s: --symfs %s is not a folder that we can open", file->path,
				 options->symfs);

	AUTO(error_free)
	struct error *err = open_candidate(&search, target_root_open(symfs_fd, file->path), ret);
	if (!err || !file->build_id.size)
		return TAKE(err);

	try_copies(&search, ret);
	return *ret ? NULL : TAKE(err);
}
