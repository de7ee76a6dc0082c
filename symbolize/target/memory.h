/*
 * A running process's memory, read from outside and never written. It is hostile, and changes while
 * we read: check each value after reading it, and bound every length and chain.
 */
#pragma once

#include <sys/types.h>

#include "base/buffer.h"

enum { MEMORY_LARGEST_READ = 64 * 1024 * 1024 };

struct target_memory;

struct target_memory *target_memory_of_process(pid_t pid);

/* For tests: `image` lies at `address`, and nothing else can be read. It is borrowed. */
struct target_memory *target_memory_of_image(uint64_t address, struct span image);

void target_memory_free(struct target_memory *memory);
DEFINE_AUTO(struct target_memory, target_memory_free)

/* Small reads come from a cache of recent blocks. This empties it, so that the next ones are fresh.
 */
void target_memory_forget(struct target_memory *memory);

/* Whether a read has failed for want of the right to trace the process. */
bool target_memory_is_denied(const struct target_memory *memory);

/* All or nothing: on failure `ret` is zeros. */
bool target_memory_read(struct target_memory *memory, uint64_t address, size_t size, void *ret);

/* A little-endian number of 1 to 8 bytes; 0 if it cannot be read. */
uint64_t target_memory_number(struct target_memory *memory, uint64_t address, size_t size);

/* Both append to `out`, or fail and append nothing. A string must end within `limit` bytes. */
bool target_memory_append(struct target_memory *memory, uint64_t address, size_t size,
			  struct buffer *out);
bool target_memory_append_string(struct target_memory *memory, uint64_t address, size_t limit,
				 struct buffer *out);
