#include "symbolize/process/live_file.h"

#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/alloc.h"
#include "base/clock.h"
#include "base/idmap.h"
#include "symbolize/process/module_file.h"
#include "symbolize/target/proc.h"
#include "symbolize/target/target_root.h"

static uint64_t ns_of(struct statx_timestamp time)
{
	return (uint64_t)time.tv_sec * NS_PER_SECOND + time.tv_nsec;
}

/* From what the kernel has cached, which is also what the process maps: no server is asked. */
static bool read_status(int folder_fd, const char *path, struct live_file *ret)
{
	struct statx status;

	if (statx(folder_fd, path, AT_EMPTY_PATH | AT_STATX_DONT_SYNC | AT_NO_AUTOMOUNT,
		  STATX_BASIC_STATS | STATX_MNT_ID, &status))
		return false;
	ret->stamp = (struct file_stamp){idmap_pair(status.stx_dev_major, status.stx_dev_minor),
					 status.stx_ino,
					 status.stx_size,
					 status.stx_uid,
					 ns_of(status.stx_mtime),
					 ns_of(status.stx_ctime)};
	ret->mount_id = status.stx_mask & STATX_MNT_ID ? status.stx_mnt_id : ret->stamp.device;
	return true;
}

uint64_t live_file_own_mount_id(void)
{
	struct live_file root = {0};

	read_status(AT_FDCWD, "/", &root);
	return root.mount_id;
}

bool live_file_peek(pid_t tid, const struct perf_mmap *mmap, struct file_stamp *ret)
{
	AUTO(free) char *path = xasprintf("%s%s", process_path(tid, "root").text, mmap->path.data);
	struct live_file file;

	if (!read_status(AT_FDCWD, path, &file) ||
	    (uint32_t)file.stamp.inode != (uint32_t)mmap->inode)
		return false;
	*ret = file.stamp;
	return true;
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
					without_deleted(mmap->path)))
		return -1;
	return open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

static int open_by_path(const struct pin *root, const struct perf_mmap *mmap)
{
	AUTO(free) char *path = xasprintf("%.*s", SPAN_ARG(without_deleted(mmap->path)));
	AUTO(close) int fd = target_root_open(pin_fd(root), path);

	if (fd < 0 || (mmap->inode && !file_has_inode(fd, mmap->inode)))
		return -1;
	return TAKE_FD(fd);
}

/* On overlayfs, stat() may show another inode than the record does. /proc/PID/maps agrees with it.
 */
static bool process_still_maps(pid_t tid, const struct perf_mmap *mmap)
{
	SCOPED(process_maps_deinit) struct process_maps maps = {0};

	process_maps_read(&maps, tid);
	vec_foreach (now, &maps.mmaps)
		if (now->start == mmap->start && now->inode == mmap->inode)
			return true;
	return false;
}

static int find_file(pid_t tid, pid_t relative, const struct perf_mmap *mmap,
		     struct live_file *file)
{
	AUTO(free)
	char *range =
		xasprintf("map_files/%" PRIx64 "-%" PRIx64, mmap->start, mmap->start + mmap->size);

	/* map_files takes CAP_SYS_ADMIN or CAP_CHECKPOINT_RESTORE; exe, only the right to trace. */
	int fd = open_proc_link(tid, range, mmap);
	if (fd < 0)
		fd = open_proc_link(tid, "exe", mmap);

	/* It may since have run another file of that name, or loaded one at that address. */
	file->is_still_mapped = fd >= 0;
	if (fd >= 0 && (file_has_inode(fd, mmap->inode) || process_still_maps(tid, mmap)))
		return fd;
	close_on_exit(&fd);
	file->is_still_mapped = false;

	if (!file->root && relative && !process_exists(tid))
		file->root = pin_root(relative);
	fd = open_by_path(file->root, mmap);

	/* /proc/PID/maps gives the paths of a process under chroot as seen from our root. */
	if (fd < 0 && file->root) {
		pin_release(TAKE(file->root));
		fd = open_by_path(NULL, mmap);
	}
	return fd;
}

bool live_file_open(pid_t tid, pid_t relative, const struct perf_mmap *mmap, struct live_file *ret)
{
	*ret = (struct live_file){.root = pin_root(tid)};

	AUTO(close) int fd = find_file(tid, relative, mmap, ret);
	if (fd >= 0 && read_status(fd, "", ret))
		error_free(mapped_file_open(fd, &ret->mapping));

	/* A ctime in the future cannot tell whether the file has been replaced. */
	if (ret->mapping && !ret->is_still_mapped && ret->stamp.changed_ns > realtime_ns())
		ret->is_still_mapped = process_still_maps(tid, mmap);
	if (!ret->mapping)
		live_file_close(ret);
	return ret->mapping;
}

enum file_state live_file_check(const struct live_file *file, const char *path,
				struct file_stamp *ret)
{
	AUTO(close) int fd = target_root_locate(pin_fd(file->root), path, 0);
	struct live_file now;

	if (fd < 0 || !read_status(fd, "", &now) || now.stamp.device != file->stamp.device ||
	    now.stamp.inode != file->stamp.inode)
		return FILE_IS_GONE;
	*ret = now.stamp;
	return memcmp(ret, &file->stamp, sizeof(*ret)) ? FILE_HAS_CHANGED : FILE_IS_SAME;
}

void live_file_close(struct live_file *file)
{
	mapped_file_free(file->mapping);
	pin_release(file->root);
	*file = (struct live_file){0};
}
