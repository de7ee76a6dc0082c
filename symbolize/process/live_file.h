/*
 * The file behind a running process's mapping. We keep it mapped, and hold no descriptor: closing
 * one on a dead FUSE mount would hang us, even at exit. These calls can block, so jobs make them.
 */
#pragma once

#include "symbolize/process/perf_record.h"
#include "symbolize/target/mapped_file.h"
#include "symbolize/target/pin.h"

/* Tells one file, and one content of it, from the next. No part of it does so alone. Hashed whole.
 */
struct file_stamp {
	uint64_t device, inode, size, owner;
	uint64_t written_ns, changed_ns; /* mtime, and ctime, which nobody can set back */
};

struct live_file {
	struct mapped_file *mapping;
	struct pin *root; /* in which its path and its debug files are */
	struct file_stamp stamp;
	uint64_t mount_id;
	bool is_still_mapped; /* by the process, when we opened it */
};

/* Of the file that thread `tid` mapped, by its path alone. Much quicker than opening it. */
bool live_file_peek(pid_t tid, const struct perf_mmap *mmap, struct file_stamp *ret);

/* Reads none of it. If that thread is gone, the root of `relative` (0: none) and then ours are
 * tried. */
bool live_file_open(pid_t tid, pid_t relative, const struct perf_mmap *mmap, struct live_file *ret);

enum file_state { FILE_IS_SAME, FILE_HAS_CHANGED, FILE_IS_GONE /* from its path */ };

/* `ret` is its stamp now, unless it is gone. */
enum file_state live_file_check(const struct live_file *file, const char *path,
				struct file_stamp *ret);

void live_file_close(struct live_file *file);

/* That of our own root, which nobody can unmount while we run. */
uint64_t live_file_own_mount_id(void);
