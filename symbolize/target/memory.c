#include "symbolize/target/memory.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/uio.h>

#include "base/alloc.h"
#include "symbolize/target/job.h"
#include "symbolize/target/proc.h"

/* A block never spans two pages, so it can be read whenever any of its bytes can. */
enum { BLOCK_SIZE = 1024, BLOCK_COUNT = 32, NO_BLOCK = 1 };

struct target_memory {
	pid_t pid, tid; /* a main thread that has exited has no memory, so it may be another */
	bool is_denied;
	uint64_t image_address;
	struct span image;

	uint64_t addresses[BLOCK_COUNT];
	char blocks[BLOCK_COUNT][BLOCK_SIZE];
};

struct read_job {
	struct job job;
	pid_t pid, tid;
	uint64_t address;
	size_t size;
	int failure;
	char bytes[];
};

struct target_memory *target_memory_of_process(pid_t pid)
{
	struct target_memory *memory = xmalloc(sizeof(*memory));

	memory->pid = memory->tid = pid;
	memory->is_denied = false;
	target_memory_forget(memory);
	return memory;
}

struct target_memory *target_memory_of_image(uint64_t address, struct span image)
{
	struct target_memory *memory = target_memory_of_process(0);

	memory->image_address = address;
	memory->image = image;
	return memory;
}

void target_memory_free(struct target_memory *memory)
{
	free(memory);
}

void target_memory_forget(struct target_memory *memory)
{
	for (size_t i = 0; i < BLOCK_COUNT; i++)
		memory->addresses[i] = NO_BLOCK;
}

bool target_memory_is_denied(const struct target_memory *memory)
{
	return memory->is_denied;
}

/* An errno value, or 0. */
static int read_through_thread(struct read_job *job)
{
	struct iovec ours = {job->bytes, job->size};
	struct iovec theirs = {(void *)job->address, job->size};
	ssize_t size = process_vm_readv(job->tid, &ours, 1, &theirs, 1, 0);

	return size < 0 ? errno : (size_t)size < job->size ? EFAULT : 0;
}

static void run_read(struct job *base)
{
	struct read_job *job = (struct read_job *)base;

	job->failure = read_through_thread(job);
	if (job->failure == ESRCH && (job->tid = process_live_thread(job->pid)))
		job->failure = read_through_thread(job);
}

static bool read_process(struct target_memory *memory, uint64_t address, size_t size, void *ret)
{
	if (!memory->tid)
		return false; /* it has exited, and its pid may be another's by now */

	SCOPED(job_release) struct read_job *job = xmalloc(sizeof(*job) + size);
	*job = (struct read_job){{run_read, .resource = resource_of_process(memory->pid)},
				 memory->pid,
				 memory->tid,
				 address,
				 size};
	if (!job_call(&job->job))
		return false;
	memory->tid = job->tid;
	memory->is_denied |= job->failure == EPERM;
	if (!job->failure)
		memcpy(ret, job->bytes, size);
	return !job->failure;
}

static bool read_image(const struct target_memory *memory, uint64_t address, size_t size, void *ret)
{
	uint64_t offset = address - memory->image_address;

	if (offset > memory->image.size || size > memory->image.size - offset)
		return false;
	memcpy(ret, memory->image.data + offset, size);
	return true;
}

static bool read_blocks(struct target_memory *memory, uint64_t address, size_t size, char *ret)
{
	for (size_t part; size; address += part, ret += part, size -= part) {
		uint64_t start = address - address % BLOCK_SIZE;
		size_t place = start / BLOCK_SIZE % BLOCK_COUNT;

		if (memory->addresses[place] != start &&
		    !read_process(memory, start, BLOCK_SIZE, memory->blocks[place]))
			return false;
		memory->addresses[place] = start;
		part = MIN(size, BLOCK_SIZE - address % BLOCK_SIZE);
		memcpy(ret, memory->blocks[place] + address % BLOCK_SIZE, part);
	}
	return true;
}

bool target_memory_read(struct target_memory *memory, uint64_t address, size_t size, void *ret)
{
	bool is_read = !memory->pid	    ? read_image(memory, address, size, ret)
		       : size <= BLOCK_SIZE ? read_blocks(memory, address, size, ret)
					    : read_process(memory, address, size, ret);

	if (!is_read)
		memset(ret, 0, size);
	return is_read;
}

uint64_t target_memory_number(struct target_memory *memory, uint64_t address, size_t size)
{
	uint64_t number = 0;

	target_memory_read(memory, address, MIN(size, sizeof(number)), &number);
	return number;
}

bool target_memory_append(struct target_memory *memory, uint64_t address, size_t size,
			  struct buffer *out)
{
	char last;

	/* The last byte first, so that a wild length is refused before memory is spent on it. */
	if (size > MEMORY_LARGEST_READ ||
	    (size > BLOCK_SIZE && !target_memory_read(memory, address + size - 1, 1, &last)) ||
	    !target_memory_read(memory, address, size, buffer_reserve(out, size)))
		return false;
	out->size += size;
	return true;
}

bool target_memory_append_string(struct target_memory *memory, uint64_t address, size_t limit,
				 struct buffer *out)
{
	size_t start = out->size;
	char byte;

	for (size_t i = 0; i < limit && target_memory_read(memory, address + i, 1, &byte); i++) {
		if (!byte)
			return true;
		buffer_add_char(out, byte);
	}
	out->size = start;
	return false;
}
