/* What a step function reads in userspace: a copy of the stack, and the process if it still runs.
 */
#pragma once

#include "bpf/shared/unwind_step.h"
#include "symbolize/target/memory.h"

/* A run of the target's memory. */
struct stack_piece {
	uint64_t address;
	struct span bytes;
};

struct unwind_memory {
	const struct stack_piece *pieces; /* in order of address, maybe with holes between */
	size_t piece_count;
	struct target_memory *live; /* or NULL */
	size_t current;		    /* the piece last read, where the next read most likely is */
	struct signal_context context;
};

static inline bool stack_piece_holds(const struct stack_piece *piece, uint64_t address)
{
	return address - piece->address < piece->bytes.size;
}

static inline bool stack_copy_find(struct unwind_memory *memory, uint64_t address)
{
	size_t low = 0, high = memory->piece_count;

	if (!high)
		return false;
	if (stack_piece_holds(&memory->pieces[memory->current], address))
		return true;
	while (high - low > 1) {
		size_t middle = low + (high - low) / 2;

		if (memory->pieces[middle].address <= address)
			low = middle;
		else
			high = middle;
	}
	memory->current = low;
	return stack_piece_holds(&memory->pieces[low], address);
}

/* The bytes may lie in several pieces that touch. After a failure, `ret` holds some of them. */
static inline bool stack_copy_read(struct unwind_memory *memory, uint64_t address, size_t size,
				   void *ret)
{
	for (size_t done = 0; done < size;) {
		if (!stack_copy_find(memory, address + done))
			return false;

		const struct stack_piece *piece = &memory->pieces[memory->current];
		struct span rest = span_skip(piece->bytes, address + done - piece->address);
		if (rest.size >= size - done) {
			memcpy((char *)ret + done, rest.data, size - done);
			break;
		}
		memcpy((char *)ret + done, rest.data, rest.size);
		done += rest.size;
	}
	return true;
}

UNWIND_INLINE bool unwind_read_word(struct unwind_memory *memory, __u64 address, __u64 *ret)
{
	__u64 word;

	if (!stack_copy_read(memory, address, sizeof(word), &word))
		return false;
	*ret = word;
	return true;
}

UNWIND_INLINE const struct signal_context *unwind_read_context(struct unwind_memory *memory,
							       __u64 address)
{
	struct signal_context *context = &memory->context;

	return stack_copy_read(memory, address, sizeof(*context), context) ? context : NULL;
}

UNWIND_INLINE bool unwind_read_bytes(struct unwind_memory *memory, __u64 address, __u32 size,
				     void *ret)
{
	memset(ret, 0, size);
	return memory->live && target_memory_read(memory->live, address, size, ret);
}
