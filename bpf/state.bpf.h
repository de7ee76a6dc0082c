/* The sampler's maps and globals. Userspace sets the maps' sizes before loading. */
#pragma once

#include "bpf/shared/interpreter_walk.h"
#include "bpf/shared/sampler.h"

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

enum {
	CACHE_LINE_SIZE = 64,
	WINDOW_SIZE = SMALLEST_PAGE_SIZE,
	ROW_CACHE_BITS = 10,
	ROW_CACHE_WAYS = 4,
	ROW_CACHE_REACH = 128, /* bytes of code that share their ways */
	SENT_SETS = 16384,
	SENT_WAYS = 4,
	CACHED_THREADS = 64,
	MAX_KERNEL_FRAMES = 256,
};

#define READ_ONCE(variable) (*(volatile __typeof__(variable) *)&(variable))

/* A copy of the part of the user stack that the walk has reached. */
struct unwind_memory {
	__u64 base;
	struct signal_context context;
	/*
	 * Not bytes, which clang would load one by one. Aligned, since on AMD a copy to 8, 16 or 24
	 * bytes into a page takes 20 times as long.
	 */
	__u64 words[WINDOW_SIZE / 8] __attribute__((aligned(CACHE_LINE_SIZE)));
};

enum ring_choice { RING_NONE, RING_STACKS, RING_COPIES };

/*
 * One slot's scratch space. The walk's state lives here and not on the BPF stack: there the
 * verifier would track its values, and 6.12 would need nearly all of its million instructions.
 */
struct walker {
	struct unwind_memory memory; /* first, since it is aligned */
	__u64 hash;
	__u64 rule_address; /* `rule` holds there */
	struct unwind_rule rule;
	struct code_range range; /* that the walk is in */
	__u32 slot;
	__u32 layout_id;
	__u32 max_depth;
	__u32 flushed, buffered; /* words */
	__u32 tagged_count;	 /* of those */
	__u32 ring;		 /* where full buffers go; with RING_NONE they are only hashed */
	__u32 ring_failed;
	__u32 evictions;
	__u32 phase;
	__u32 linked_pages; /* copied so far */

	struct stack_end end; /* its registers are those of the walk */
	struct pt_regs user;
	struct count_key key;
	struct count_value added;
	struct wait new_wait; /* stays all zeros */

	/* The time budget. */
	__u64 window_start_ns, window_busy_ns;
	__u64 stride;
	struct count_value pending; /* ticks since the last walk */

	struct runtime_layout runtime;
	struct runtime_frame frame;
	struct leaf_piece leaf;

	__u32 interpreter_step; /* the last one's enum interpreter_step */
	__u32 code_was_lost;
	__u64 thread_hints[CACHED_THREADS];
	struct interpreter_walk interpreter;
	struct {
		struct piece_header header;
		__u64 frames[PIECE_FRAMES];
	} piece;

	/* Last, since an instruction reaches only 32 KiB from a pointer. */
	struct cached_row {
		__u32 table; /* 0 is none */
		__u32 start, size;
		__u32 rule;
	} row_cache[1 << ROW_CACHE_BITS][ROW_CACHE_WAYS] __attribute__((aligned(CACHE_LINE_SIZE)));
};

const volatile struct sampler_settings settings;

__u32 phase;
__u32 live_keys[2];
__u32 live_times[2]; /* entries asked for: more than the log holds, once it is full */
__u64 last_cut_ns;
__u32 follows_switches;
__u32 has_runtime_programs;
__u32 is_ring_polled; /* userspace will soon look at the stack ring unasked */

/* Only added to while any table lasts, so a cached index stays right. */
struct unwind_rule rules[MAX_RULES];

/* By USE_MARK(). Userspace clears them, and evicts the parts whose marks stay clear. */
__u8 use_marks[1 << USE_MARK_BITS];

/* The ids that userspace has. Losing one to a collision only costs sending its stack again. */
__u64 sent[SENT_SETS][SENT_WAYS];

#define DEFINE_MAP(name, map_type, flags, key_type, value_type)                                    \
	struct {                                                                                   \
		__uint(type, map_type);                                                            \
		__uint(map_flags, flags);                                                          \
		__uint(max_entries, 1);                                                            \
		__type(key, key_type);                                                             \
		__type(value, value_type);                                                         \
	} name SEC(".maps")

#define DEFINE_HASH(name, key_type, value_type)                                                    \
	DEFINE_MAP(name, BPF_MAP_TYPE_HASH, BPF_F_NO_PREALLOC, key_type, value_type)

/* Not per-CPU maps, whose values are capped at 32 KiB. Only a mappable array's are aligned. */
DEFINE_MAP(walkers, BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, __u32, struct walker);
DEFINE_MAP(statistics, BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, __u32, struct slot_statistics);
DEFINE_MAP(time_logs, BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, __u32, struct logged_time);

DEFINE_HASH(counts_even, struct count_key, struct count_value);
DEFINE_HASH(counts_odd, struct count_key, struct count_value);
DEFINE_HASH(targets, __u32, __u32);
DEFINE_HASH(layouts, __u32, struct layout);
DEFINE_HASH(interpreters, __u32, struct interpreter_layout);
DEFINE_HASH(chunks, struct chunk_key, struct table_chunk);
DEFINE_HASH(waits, __u32, struct wait);

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
	__uint(max_entries, SMALLEST_PAGE_SIZE);
} stack_ring SEC(".maps"), copy_ring SEC(".maps");
