/*
 * A file that appears whole or not at all. Until it is committed it has no name (or, where the
 * file system cannot do that, a hidden one), so a crash leaves the old file and nothing else.
 */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/error.h"

/* Hidden names start so. One that outlives its writer is safe to remove. */
#define ATOMIC_FILE_PREFIX ".flameagent-tmp."

struct atomic_file_options {
	mode_t mode;	  /* before the umask; 0 means 0666, or the mode of the file replaced */
	bool sync;	  /* the file and its name reach the disk before commit returns */
	bool for_invoker; /* the user named it: a link is followed, and under sudo it is theirs */
};

struct atomic_file;

/*
 * Fails now if `path` could not be written later, or leads through a link that path_walk() refuses.
 * With `for_invoker`, a device or a pipe, such as /dev/stdout, is written in place. Without it,
 * whatever has the name is replaced. Errors name the path.
 */
struct error *atomic_file_open(const char *path, struct atomic_file_options options,
			       struct atomic_file **ret);

/* Write errors need no checking: the commit reports them. */
FILE *atomic_file_stream(struct atomic_file *file);

struct error *atomic_file_commit(struct atomic_file *file);

/* Replaces `path` with a hard link to an open file, or with a copy where there can be no link. */
struct error *atomic_file_link(int source_fd, const char *path, struct atomic_file_options options);

/* Discards the content, unless it was committed. */
void atomic_file_free(struct atomic_file *file);
DEFINE_AUTO(struct atomic_file, atomic_file_free)
