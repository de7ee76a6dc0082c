#include "agent/jit_maps/temp_files.h"

#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>

enum { MAX_FOLDER_DEPTH = 8 };

/* Each folder is held once, however many thousand processes of a build write to it. */
static struct temp_folder *hold_folder(struct temp_files *temp_files, int fd)
{
	struct stat status;

	if (fstat(fd, &status) < 0)
		return NULL;
	vec_foreach (folder, &temp_files->folders) {
		if (folder->device == status.st_dev && folder->inode == status.st_ino)
			return folder;
	}
	vec_push(&temp_files->folders,
		 (struct temp_folder){fcntl(fd, F_DUPFD_CLOEXEC, 0), status.st_dev, status.st_ino});
	return &vec_last(&temp_files->folders);
}

static void release_unused_folders(struct temp_files *temp_files)
{
	size_t kept = 0;

	vec_foreach (folder, &temp_files->folders) {
		if (folder->file_count)
			temp_files->folders.items[kept++] = *folder;
		else
			close_on_exit(&folder->fd);
	}
	temp_files->folders.count = kept;
}

static void forget(struct temp_files *temp_files, struct temp_file *file)
{
	vec_foreach (folder, &temp_files->folders)
		folder->file_count -= folder->fd == file->folder_fd;
	free(file->name);
	*file = vec_last(&temp_files->files);
	temp_files->files.count--;
}

void temp_files_add(struct temp_files *temp_files, int folder_fd, const char *name, uint64_t batch)
{
	struct temp_folder *folder = hold_folder(temp_files, folder_fd);

	if (!folder)
		return;
	folder->file_count++;
	vec_push(&temp_files->files, (struct temp_file){folder->fd, xstrdup(name), batch});
}

bool temp_files_reclaim(struct temp_files *temp_files, int folder_fd, const char *name)
{
	const struct temp_folder *folder = hold_folder(temp_files, folder_fd);
	bool found = false;

	for (size_t i = temp_files->files.count; folder && i--;) {
		struct temp_file *file = &temp_files->files.items[i];

		if (file->folder_fd == folder->fd && !strcmp(file->name, name)) {
			forget(temp_files, file);
			found = true;
		}
	}
	release_unused_folders(temp_files);
	return found;
}

void temp_files_remove_before(struct temp_files *temp_files, uint64_t batch)
{
	for (size_t i = temp_files->files.count; i--;) {
		struct temp_file *file = &temp_files->files.items[i];

		if (file->batch < batch) {
			unlinkat(file->folder_fd, file->name, 0);
			forget(temp_files, file);
		}
	}
	release_unused_folders(temp_files);
}

void temp_files_deinit(struct temp_files *temp_files)
{
	temp_files_remove_before(temp_files, UINT64_MAX);
	vec_deinit(&temp_files->files);
	vec_deinit(&temp_files->folders);
}

DIR *open_subfolder(int parent_fd, const char *name)
{
	return fdopendir(openat(parent_fd, name, O_RDONLY | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC));
}

/* By descriptors, because the profiled command can swap a folder for a link meanwhile. */
void temp_folder_remove(const char *path)
{
	DIR *folders[MAX_FOLDER_DEPTH] = {open_subfolder(AT_FDCWD, path)};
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
			folders[depth] = open_subfolder(dirfd(folder), entry->d_name);
			depth += folders[depth] != NULL;
		}
	}
}
