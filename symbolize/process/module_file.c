#include "symbolize/process/module_file.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <linux/fs.h>
#include <sys/ioctl.h>
#include <sys/stat.h>

#include "symbolize/binary/debuginfod.h"
#include "symbolize/target/target_root.h"

struct span without_deleted(struct span path)
{
	span_drop_suffix(&path, SPAN(" (deleted)"));
	return path;
}

/* Not the device, nor the upper bits: btrfs and overlayfs show their own in stat() alone. */
bool file_has_inode(int fd, uint64_t inode)
{
	struct stat status;

	return !fstat(fd, &status) && (uint32_t)status.st_ino == (uint32_t)inode;
}

static bool is_recorded_inode(int fd, const struct recorded_file *file)
{
	long generation = 0;

	if (!file_has_inode(fd, file->inode))
		return false;

	/* A rebuilt file often gets the number of the one that it replaces. */
	return !file->inode_generation || ioctl(fd, FS_IOC_GETVERSION, &generation) ||
	       (uint32_t)generation == (uint32_t)file->inode_generation;
}

struct search {
	const struct recorded_file *file;
	int symfs_fd;
	const struct naming_options *options;
	char *mismatch; /* the first copy that was of another build */
};

static struct error *other_build(const char *path)
{
	struct error *err = error_new("%s: its build id differs from the recording's", path);

	err->code = ESTALE;
	return err;
}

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
		return other_build(file->path);
	*ret = TAKE(binary);
	return NULL;
}

static void try_copy(struct search *search, char *owned_path, struct binary **ret)
{
	AUTO(free) char *path = owned_path;

	int fd = path && !*ret ? target_root_open(-1, path) : -1;

	if (fd < 0)
		return;

	AUTO(error_free) struct error *err = open_candidate(search, fd, ret);
	if (err && err->code == ESTALE && !search->mismatch)
		search->mismatch = TAKE(path);
}

static void try_download(const struct search *search, struct binary **ret)
{
	const struct build_id *id = &search->file->build_id;
	struct download *download = download_start((struct span){id->bytes, id->size});

	if (download && download_wait(download) && download_fd(download) >= 0)
		error_free(open_candidate(search, fcntl(download_fd(download), F_DUPFD_CLOEXEC, 0),
					  ret));
	download_free(download);
}

/* With a build id to check it by, a copy from anywhere will do. */
static void try_copies(struct search *search, struct binary **ret)
{
	const struct naming_options *options = search->options;
	const struct build_id *id = &search->file->build_id;
	const char *path = search->file->path;
	const char *name = span_basename(span_of(path)).data;

	try_copy(search, build_id_cache_path(id, path[0] == '[' ? "vdso" : "elf"), ret);
	if (options->symfs) {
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
	vec_foreach (folder, &options->debug_dirs) {
		try_copy(search, xasprintf("%s/%s.debug", *folder, name), ret);
		try_copy(search, xasprintf("%s/%s", *folder, name), ret);
	}
	if (!*ret)
		try_download(search, ret);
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
	AUTO(free) char *mismatch = search.mismatch;
	return *ret ? NULL : mismatch ? other_build(mismatch) : TAKE(err);
}
