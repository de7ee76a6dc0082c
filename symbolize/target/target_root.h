/* Files whose names and contents a profiled process controls, opened safely as root. */
#pragma once

/*
 * Opens `path` for reading as a process whose root is `root_fd` would see it (-1: our own root).
 * No link leads out of that root, only a regular file is ever opened, and nothing blocks.
 * Returns a descriptor, or -1 with errno set. Safe from any thread.
 */
int target_root_open(int root_fd, const char *path);

/* The same, but the file itself may not be a symbolic link: for folders that anyone writes to. */
int target_root_open_nofollow(int root_fd, const char *path);

/* An O_PATH descriptor for any kind of file in that root. `flags`: O_NOFOLLOW, O_DIRECTORY. */
int target_root_locate(int root_fd, const char *path, int flags);
