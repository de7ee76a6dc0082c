/* Sends a stack to userspace, in pieces, and remembers which ones it has. */
#pragma once

#include "bpf/state.bpf.h"

enum {
	/* What is copied of a stack whose end is not known, as a fibre's. */
	UNKNOWN_STACK_SIZE = 64 * 1024,
	LARGEST_STACK = 64 * 1024 * 1024,
	MAX_COPIED_PAGES = 2048,
	MAX_LINKED_FRAMES = 1024,
	MAX_LINKED_PAGES = UNKNOWN_STACK_SIZE / SMALLEST_PAGE_SIZE,

	/* Copying stops here, so that each message under way can still be ended. */
	COPY_RING_RESERVE = 4 * SMALLEST_PAGE_SIZE,
};

static __always_inline __u64 stack_id(__u64 hash, __u32 at_phase)
{
	return mix(hash, PHASE_EPOCH(at_phase)) | 1;
}

static __always_inline __u64 *sent_ways(__u64 id)
{
	return sent[id >> 50];
}
_Static_assert(SENT_SETS == 1 << (64 - 50), "sent_ways() takes the top bits");

static __always_inline bool was_sent(__u64 id)
{
	const __u64 *ways = sent_ways(id);

	return ways[0] == id || ways[1] == id || ways[2] == id || ways[3] == id;
}

static __always_inline void mark_sent(struct walker *walker, __u64 id)
{
	sent_ways(id)[walker->evictions++ % SENT_WAYS] = id;
}

static __always_inline __s64 ring_room(void *ring)
{
	return (__s64)(bpf_ringbuf_query(ring, BPF_RB_RING_SIZE) -
		       bpf_ringbuf_query(ring, BPF_RB_AVAIL_DATA));
}

/* Waking userspace costs more than a whole sample, so stacks wait until the ring starts to fill. */
static __always_inline long send_to_stack_ring(void *piece, __u64 size, bool urgent)
{
	urgent |= bpf_ringbuf_query(&stack_ring, BPF_RB_AVAIL_DATA) >
		  bpf_ringbuf_query(&stack_ring, BPF_RB_RING_SIZE) / 4;
	return bpf_ringbuf_output(&stack_ring, piece, size,
				  urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP);
}

static __always_inline void send_piece(struct walker *walker, void *piece, __u64 size, bool urgent)
{
	long failed = walker->ring == RING_COPIES
			      ? bpf_ringbuf_output(&copy_ring, piece, size,
						   urgent ? BPF_RB_FORCE_WAKEUP : BPF_RB_NO_WAKEUP)
			      : send_to_stack_ring(piece, size, urgent);

	walker->ring_failed |= (__u32)failed;
}

static __always_inline void begin_message(struct walker *walker, enum ring_choice ring)
{
	walker->ring = ring;
	walker->ring_failed = 0;
	walker->piece.header.kind = PIECE_OF_FRAMES;
	walker->piece.header.slot = (__u16)walker->slot;
	walker->piece.header.message++;
}

/* Empties the buffer of frames, into the ring if a message has been begun. */
__noinline int flush_frames(__u32 slot)
{
	struct walker *walker = bpf_map_lookup_elem(&walkers, &slot);

	if (!walker)
		return 0;

	__u64 count = walker->buffered;
	walker->flushed += walker->buffered;
	walker->buffered = 0;
	if (!count || walker->ring == RING_NONE || walker->ring_failed)
		return 0;
	OPAQUE(count);
	if (count <= PIECE_FRAMES)
		send_piece(walker, &walker->piece, sizeof(struct piece_header) + count * 8, false);
	return 0;
}

static __always_inline void emit(struct walker *walker, __u64 word)
{
	if (walker->buffered >= PIECE_FRAMES)
		flush_frames(walker->slot);

	__u32 buffered = walker->buffered;
	walker->piece.frames[buffered & (PIECE_FRAMES - 1)] = word;
	walker->buffered = buffered + 1;
	walker->hash = mix(walker->hash, word);
}

static __always_inline __u32 word_count(const struct walker *walker)
{
	return walker->flushed + walker->buffered;
}

/* A runtime's frames must be named before their code is freed, so userspace is told soon. */
static __always_inline bool should_wake_for_names(void)
{
	if (READ_ONCE(is_ring_polled))
		return false;
	READ_ONCE(is_ring_polled) = true;
	return true;
}

/* Sends what is left of the frames, and walker->end. Nonzero if all of the message got through. */
__noinline int finish_message(__u32 slot)
{
	struct walker *walker = bpf_map_lookup_elem(&walkers, &slot);

	if (!walker)
		return 0;
	flush_frames(slot);
	if (walker->ring_failed)
		return 0;

	walker->end.header = walker->piece.header;
	walker->end.header.kind = PIECE_END;
	walker->end.epoch = PHASE_EPOCH(walker->phase);
	walker->end.has_tagged_words = walker->tagged_count != 0;
	if (walker->end.end == WALK_NEEDS_TABLE)
		send_piece(walker, &walker->end, sizeof(walker->end), true);
	else
		send_piece(walker, &walker->end, __builtin_offsetof(struct stack_end, identity),
			   walker->tagged_count && should_wake_for_names());
	return !walker->ring_failed;
}

/* Where the thread's own stack ends. libc puts a thread's descriptor there. */
static __always_inline __u64 own_stack_end(struct task_struct *task)
{
	return task->pid == task->tgid ? task->mm->start_stack + 8 : ARCH_THREAD_POINTER(task);
}

/* Where the stack that `sp` is in ends, as far as we can tell. */
static __always_inline __u64 find_stack_end(struct task_struct *task, __u64 sp)
{
	__u64 main_end = task->mm->start_stack + 8;
	__u64 thread_end =
		ARCH_THREAD_POINTER(task); /* also a main thread's, if a thread forked it */

	if (main_end - sp < LARGEST_STACK)
		return main_end;
#ifdef INTERPRETER_KIND
	/* Here it is far more often a fibre's, and copying megabytes for each would fill the ring.
	 */
	if (task->pid == task->tgid)
		return sp + UNKNOWN_STACK_SIZE;
#endif
	return thread_end - sp < LARGEST_STACK ? thread_end : sp + UNKNOWN_STACK_SIZE;
}

struct copy {
	struct walker *walker;
	__u64 first_page;
};

static long copy_page(__u32 index, struct copy *copy)
{
	struct walker *walker = copy->walker;
	const char *page = (const char *)copy->first_page + (__u64)index * SMALLEST_PAGE_SIZE;
	struct memory_piece *piece = 0;
	char byte;

	/* A page that was never touched cannot be read, and holds no frame. */
	if (bpf_probe_read_user(&byte, 1, page))
		return 0;
	if (ring_room(&copy_ring) >= COPY_RING_RESERVE)
		piece = bpf_ringbuf_reserve(&copy_ring, sizeof(*piece), 0);
	if (!piece) {
		walker->end.copy_was_cut = true;
		return 1;
	}

	piece->header = walker->piece.header;
	piece->header.kind = PIECE_OF_MEMORY;
	piece->header.address = (__u64)page;
	if (bpf_probe_read_user(piece->bytes, SMALLEST_PAGE_SIZE, page))
		bpf_ringbuf_discard(piece, BPF_RB_NO_WAKEUP);
	else
		bpf_ringbuf_submit(piece, BPF_RB_NO_WAKEUP);
	return 0;
}

static __always_inline void copy_range(struct walker *walker, __u64 start, __u64 end)
{
	struct copy copy = {walker, start & -(__u64)SMALLEST_PAGE_SIZE};
	__u64 pages = (end - copy.first_page - 1) / SMALLEST_PAGE_SIZE + 1;

	if (pages > MAX_COPIED_PAGES) {
		pages = MAX_COPIED_PAGES;
		walker->end.copy_was_cut = true;
	}
	bpf_loop((__u32)pages, copy_page, &copy, 0);
}

struct chain {
	struct copy copy; /* of the last page */
	__u64 bp;
	__u64 copied_from, copied_size;
};

static long follow_link(__u32 index, struct chain *chain)
{
	__u64 bp = chain->bp;
	__u64 page = bp & -(__u64)SMALLEST_PAGE_SIZE;

	if (bp % 8 || bpf_probe_read_user(&chain->bp, 8, (const void *)bp))
		return 1;
	if (bp - chain->copied_from < chain->copied_size || page == chain->copy.first_page)
		return 0;
	chain->copy.first_page = page;
	return copy_page(0, &chain->copy) || ++chain->copy.walker->linked_pages == MAX_LINKED_PAGES;
}

/*
 * Copies the pages outside a range that the frame pointers lead to, as Go's do from its system
 * stack to the goroutine's. Global for the stack's sake.
 */
__noinline int copy_linked_pages(__u32 slot, __u64 start, __u64 end)
{
	struct walker *walker = bpf_map_lookup_elem(&walkers, &slot);

	if (!walker)
		return 0;

	struct chain chain = {
		{walker}, walker->end.registers.general[REGISTER_BP], start, end - start};
	walker->linked_pages = 0;
	bpf_loop(MAX_LINKED_FRAMES, follow_link, &chain, 0);
	return 0;
}

/* Adds the rest of the current task's stack to the message. */
static __always_inline void copy_stack(struct walker *walker, struct task_struct *task)
{
	__u64 sp = walker->end.registers.general[REGISTER_SP];
	__u64 end = find_stack_end(task, sp);
	__u64 own_end = own_stack_end(task);

	walker->end.copy_was_cut = false;
	copy_range(walker, sp - ARCH_RED_ZONE, end);
	copy_linked_pages(walker->slot, sp, end);

	/* On a signal stack or a fibre's, the walk may well go on in the thread's own. */
	if (own_end - sp >= LARGEST_STACK && own_end > UNKNOWN_STACK_SIZE)
		copy_range(walker, own_end - UNKNOWN_STACK_SIZE, own_end);
}
