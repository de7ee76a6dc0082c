/*
 * Resolves a path that is to be written to, one descriptor at a time, so that what was checked is
 * what gets used. It refuses the links that fs.protected_symlinks does, however that is set, and
 * for root a few more.
 */
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

#include "base/error.h"

/* Where a path leads. Start with `folder_fd` at -1. */
struct path_end {
	int folder_fd;	    /* O_PATH */
	char *name;	    /* within the folder */
	struct stat status; /* zeros if nothing has that name */
	bool is_descriptor; /* a link such as /proc/self/fd/1; `status` is of the open file */
	bool is_foreign;    /* another user put it in a shared folder */
};

/* A link at the very end is followed only on request. A refused link is an error with no code. */
struct error *path_walk(const char *path, bool follows_last_link, struct path_end *ret);

/* As mkdir(), by that walk, and opens the new folder. Where the name is taken, the code is EEXIST.
 */
struct error *path_make_folder(const char *path, mode_t mode, int *ret_fd);

void path_end_deinit(struct path_end *end);
