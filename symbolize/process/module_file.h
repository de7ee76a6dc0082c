/* Finds the file that a recording names. */
#pragma once

#include <sys/types.h>

#include "symbolize/binary/binary.h"
#include "symbolize/elf/build_id.h"

/* The path less the " (deleted)" that the kernel adds. */
struct span without_deleted(struct span path);

bool file_has_inode(int fd, uint64_t inode);

struct recorded_file {
	const char *path;
	struct build_id build_id;
	uint64_t inode, inode_generation; /* 0 when unknown */
};

/* `symfs_fd` is the open folder of options->symfs, or -1. It must outlive the binary. If only other
 * builds are found, the error's code is ESTALE.
 */
struct error *recorded_file_open(const struct recorded_file *file, int symfs_fd,
				 const struct naming_options *options, struct binary **ret);
