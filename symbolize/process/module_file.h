/* Finds the file behind a mapping: that of a running process, or that which a recording names. */
#pragma once

#include <sys/types.h>

#include "symbolize/binary/binary.h"
#include "symbolize/elf/build_id.h"
#include "symbolize/process/perf_record.h"
#include "symbolize/target/pin.h"

/* The path less the " (deleted)" that the kernel adds. */
struct span mapped_path(const struct perf_mmap *mmap);

struct module_file {
	int fd;		  /* -1 if it was not found */
	struct pin *root; /* in which its debug files may be */
	bool is_certain;  /* else it is only a file of the same name, and its build id must tell */
};

/*
 * Opens, without reading it, the file that thread `tid` mapped. If that thread is gone, the root of
 * `relative` (0: none) and then our own are tried. Safe from any thread.
 */
struct module_file module_file_open(pid_t tid, pid_t relative, const struct perf_mmap *mmap);

void module_file_close(struct module_file *file);

struct recorded_file {
	const char *path;
	struct build_id build_id;
	uint64_t inode, inode_generation; /* 0 when unknown */
};

/* `symfs_fd` is the open folder of options->symfs, or -1. It must outlive the binary. */
struct error *recorded_file_open(const struct recorded_file *file, int symfs_fd,
				 const struct naming_options *options, struct binary **ret);
