/* Files that exist only because of us, to be removed once their names have been read. */
#pragma once

#include <dirent.h>
#include <stdbool.h>
#include <sys/types.h>

#include "base/vec.h"

struct litter_folder {
	int fd;
	dev_t device;
	ino_t inode;
	size_t file_count;
};

struct litter_file {
	int folder_fd;
	char *name;
	uint64_t batch;
};

/* All zeros is an empty one. */
struct litter {
	VEC(struct litter_folder) folders;
	VEC(struct litter_file) files;
};

/* The file need not exist yet. The descriptor is borrowed, and may be -1. */
void litter_add(struct litter *litter, int folder_fd, const char *name, uint64_t batch);

/* Takes a file off the list, because it now belongs to another process. True if it was on it. */
bool litter_reclaim(struct litter *litter, int folder_fd, const char *name);

/* Removes the files of batches before `batch`. */
void litter_remove_before(struct litter *litter, uint64_t batch);

/* Removes all files. */
void litter_deinit(struct litter *litter);

/* Opens a folder for reading, unless it is a link. NULL on failure. */
DIR *litter_enter_folder(int parent_fd, const char *name);

/* Removes a folder of ours with what is in it, following no link. */
void litter_remove_folder(const char *path);
