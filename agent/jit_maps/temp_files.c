#include "agent/jit_maps/temp_files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_FOLDER_DEPTH = 8 };

/* Each folder is held once, however many thousand processes of a build write to it. */
static struct litter_folder *hold_folder(struct litter *litter, int fd)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return NULL;
	vec_foreach (folder, &litter->folders) {
		if (folder->device == status.st_dev && folder->inode == status.st_ino)
			return folder;
	}
	vec_push(&litter->folders, (struct litter_folder){fcntl(fd, F_DUPFD_CLOEXEC, 0),
							  status.st_dev, status.st_ino});
	return &vec_last(&litter->folders);
}

static void release_unused_folders(struct litter *litter)
{
	size_t kept = 0;

	vec_foreach (folder, &litter->folders) {
		if (folder->file_count)
			litter->folders.items[kept++] = *folder;
		else
			close_on_exit(&folder->fd);
	}
	litter->folders.count = kept;
}

static void forget(struct litter *litter, struct litter_file *file)
{
	vec_foreach (folder, &litter->folders)
		folder->file_count -= folder->fd == file->folder_fd;
	free(file->name);
	*file = vec_last(&litter->files);
	litter->files.count--;
}

void litter_add(struct litter *litter, int folder_fd, const char *name, uint64_t batch)
{
	struct litter_folder *folder = hold_folder(litter, folder_fd);

	if (!folder)
		return;
	folder->file_count++;
	vec_push(&litter->files, (struct litter_file){folder->fd, xstrdup(name), batch});
}

bool litter_reclaim(struct litter *litter, int folder_fd, const char *name)
{
	const struct litter_folder *folder = hold_folder(litter, folder_fd);
	bool found = false;

	for (size_t i = litter->files.count; folder && i--;) {
		struct litter_file *file = &litter->files.items[i];

		if (file->folder_fd == folder->fd && !strcmp(file->name, name)) {
			forget(litter, file);
			found = true;
		}
	}
	release_unused_folders(litter);
	return found;
}

void litter_remove_before(struct litter *litter, uint64_t batch)
{
	for (size_t i = litter->files.count; i--;) {
		struct litter_file *file = &litter->files.items[i];

		if (file->batch < batch) {
			unlinkat(file->folder_fd, file->name, 0);
			forget(litter, file);
		}
	}
	release_unused_folders(litter);
}

void litter_deinit(struct litter *litter)
{
	litter_remove_before(litter, UINT64_MAX);
	vec_deinit(&litter->files);
	vec_deinit(&litter->folders);
}

DIR *litter_enter_folder(int parent_fd, const char *name)
{
	return fdopendir(openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

/* By descriptors, because the profiled command can swap a folder for a link meanwhile. */
void litter_remove_folder(const char *path)
{
	DIR *folders[MAX_FOLDER_DEPTH] = {litter_enter_folder(AT_FDCWD, path)};
	const char *names[MAX_FOLDER_DEPTH] = {path};

	for (size_t depth = folders[0] != NULL; depth;) {
		DIR *folder = folders[depth - 1];
		const struct dirent *entry = readdir(folder);

		if (!entry) {
			closedir(folders[--depth]);
			unlinkat(depth ? dirfd(folders[depth - 1]) : AT_FDCWD, names[depth],
				 AT_REMOVEDIR);
		} else if (strcmp(entry->d_name, ".") != 0 && strcmp(entry->d_name, "..") != 0 &&
			   unlinkat(dirfd(folder), entry->d_name, 0) < 0 &&
			   depth < MAX_FOLDER_DEPTH) {
			names[depth] = entry->d_name;
			folders[depth] = litter_enter_folder(dirfd(folder), entry->d_name);
			depth += folders[depth] != NULL;
		}
	}
}
