/*
 * A read-only mapping of a file that someone else controls. If the file shrinks, the lost part
 * reads as zeros instead of raising SIGBUS. Its bytes may change at any time, so check a value
 * after reading it, once. Safe from any thread.
 */
#pragma once

#include "base/error.h"
#include "base/span.h"

struct mapped_file;

/* The descriptor is not needed afterwards. */
struct error *mapped_file_open(int fd, struct mapped_file **ret);

void mapped_file_free(struct mapped_file *file);

struct span mapped_file_bytes(const struct mapped_file *file);

/*
 * Says that `part` of the file is about to be read. Once a few megabytes of all files have been,
 * their pages go back to the page cache, so reading a large file does not make us large.
 */
void mapped_file_touch(struct mapped_file *file, struct span part);

/* Gives its pages back now. The bytes stay valid. */
void mapped_file_release(struct mapped_file *file);
