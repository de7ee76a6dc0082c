/* Files that exist only because of us, to be removed once their names have been read. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/vec.h"

struct temp_folder {
	int fd;
	dev_t device;
	ino_t inode;
	size_t file_count;
};

struct temp_file {
	int folder_fd;
	char *name;
	uint64_t batch;
};

/* All zeros is an empty one. */
struct temp_files {
	VEC(struct temp_folder) folders;
	VEC(struct temp_file) files;
};

/* The file need not exist yet. The descriptor is borrowed, and may be -1. */
void temp_files_add(struct temp_files *temp_files, int folder_fd, const char *name, uint64_t batch);

/* Takes a file off the list, because it now belongs to another process. True if it was on it. */
bool temp_files_reclaim(struct temp_files *temp_files, int folder_fd, const char *name);

/* Removes the files of batches before `batch`. */
void temp_files_remove_before(struct temp_files *temp_files, uint64_t batch);

/* Removes all files. */
void temp_files_deinit(struct temp_files *temp_files);

/* Opens a folder for reading, unless it is a link. NULL on failure. */
DIR *open_subfolder(int parent_fd, const char *name);

/* Removes a folder of ours with what is in it, following no link. */
void temp_folder_remove(const char *path);
