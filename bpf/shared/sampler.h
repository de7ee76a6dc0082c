/*
 * What the BPF sampler and userspace say to each other.
 *
 * The kernel side counts samples under a key that holds the ids of their stacks. The frames behind
 * an id cross a ring once, as a message of one or more pieces. Userspace describes each process's
 * code in a layout, and each sampled part of a binary's unwind table in chunks.
 */
#pragma once

#include "bpf/shared/interpreter.h"
#include "bpf/shared/kind.h"
#include "bpf/shared/runtime.h"
#include "bpf/shared/unwind_rule.h"

enum {
	TASK_NAME_SIZE = 16,
	CHUNK_ROWS = 225,
	CHUNK_BYTES = 1024,  /* with the hash map's overhead */
	LAYOUT_RANGES = 112, /* likewise one page */
	USE_MARK_BITS = 15,
	MAX_RULES = 32768,
	PIECE_FRAMES = 1024,
	BUDGET_PERCENT = 5,	       /* of each CPU, for walks */
	WALKED_WAITS_PER_SECOND = 500, /* of each thread; see place.bpf.h */
};

/* Where a row's rule did not fit into the kernel's array, so that userspace must take over. */
enum { RULE_INDEX_MISSING = 0xffff };

enum target_kind { TARGET_ALL, TARGET_PIDS, TARGET_NAME, TARGET_CGROUP };

/* Whose stacks are walked as wakers. The others show only their names. */
enum waker_reach { WAKERS_OFF, WAKERS_OF_TARGETS, WAKERS_OF_USER, WAKERS_OF_ALL };

struct sampler_settings {
	__u64 cgroup_id;
	__u64 min_block_ns;
	__u64 tick_ns; /* 0 unless the event is the clock */
	__u64 address_mask;
	__u64 name[TASK_NAME_SIZE / 8];
	__u32 target_kind;
	__u32 max_depth;
	__u32 pid_namespace; /* the agent's, by inode; 0 for the initial one */
	__u32 weigh_by_period;
	__u32 counts_ticks; /* as a CPU profile */
	__u32 wait_kind;    /* enum profile_kind: what switches are counted as */
	__u32 wakers;	    /* enum waker_reach */
	__u32 uid;
	__u32 untraced_pid;  /* 0 but in tests */
	__u32 counts_alarm;  /* this many keys in the live count map wake userspace */
	__u32 time_log_size; /* half as many entries do too; 0 if no times are kept */

	/* Scratch space and statistics have a slot for each kind of profile on each CPU. */
	__u32 first_slot[KIND_COUNT];
	__u32 iterator_slot;
};

/* The copies of the sampler: one for each enum runtime_kind, then for each interpreter. */
enum { COPY_COUNT = RUNTIME_COUNT + INTERPRETER_COUNT };

#define INTERPRETER_COPY(kind) (RUNTIME_COUNT + (kind))

/* The value in the map of target processes. */
enum { TARGET_SAMPLED = 1, TARGET_AWAITS_EXEC = 2, TARGET_ONLY_WAKES = 3 };

/* Stands for the callers of a wait that was not walked. Real ids are odd. */
enum { UNWALKED_STACK = 2 };

/* Ids of the callers, which are sent once, and the leaves, which move. 0 where there is none. */
struct stack_ids {
	__u64 user_callers, user_leaf;
	__u64 kernel_callers, kernel_leaf;
};

enum thread_state { STATE_RUNNING, STATE_BLOCKED, STATE_RUNNABLE };

enum waker_kind { WAKER_NONE, WAKER_TASK, WAKER_IDLE_CPU, WAKER_UNKNOWN };

struct waker {
	struct stack_ids stack;
	__u64 name[TASK_NAME_SIZE / 8]; /* of its process */
	__u32 pid;			/* 0 if only its name may be shown */
	__u32 kind;
};

/* Hashed byte for byte as a map key: padding would split equal samples. */
struct count_key {
	struct stack_ids stack;
	__u64 cgroup_id;
	__u64 blocked_since_ns; /* only for a wait that userspace may have counted a part of */
	__u64 process_name[TASK_NAME_SIZE / 8];
	__u64 thread_name[TASK_NAME_SIZE / 8];
	__u32 pid, tid; /* in the agent's namespace */
	__u32 kind;	/* enum profile_kind */
	__u32 state;	/* enum thread_state */
	struct waker waker;
};
_Static_assert(sizeof(struct count_key) == 152, "count_key has padding");

struct count_value {
	__u64 amount;	/* samples, events or nanoseconds */
	__u64 samples;	/* that the amount stands for */
	__u64 first_ns; /* by which the stack's mappings are looked up */
	__u64 last_ns;
	union {
		__u64 woken_ns;	 /* of the first wait, by which its waker's are */
		__u64 spread_ns; /* of running time: how long it took to accrue, or 0 */
	};
	__u64 last_time; /* its newest entry in the map's time log, counted from 1; or 0 */
};

/*
 * When some of a count's amount accrued. Each count map has a log of these, which userspace reads
 * through mmap when it empties the map.
 */
struct logged_time {
	__u64 start_ns, amount;
	__u32 length_ms; /* 0 for a tick */
	__u32 previous;	 /* like last_time */
};

/* Waits of one thread and stack that all lie within this long share an entry. */
enum { JOINED_WAITS_NS = 10000000 };

enum { RECENT_PLACES = 4 };

struct places {
	__u64 window_start_ns;
	__u32 window_epoch;
	__u32 window_walks;
	struct walked_place {
		__u64 fingerprint;
		struct stack_ids stack;
	} recent[RECENT_PLACES];
};

/* A thread's time on the CPU that no tick has taken yet. */
struct run_time {
	__u64 owed_since_ns;
	__u64 owed_ns;	/* before `since_ns` */
	__u64 since_ns; /* 0 while it is off the CPU */
};

/* The scheduler's, as of a thread's last switch or tick. See wait_end.bpf.h. */
struct task_counters {
	__u64 ran_ns, queued_ns;
	__u64 blocks;
};

/* What is known of one thread, for off-CPU and wall time. */
struct wait {
	struct count_key key;
	__u64 since_ns; /* 0 while it is not waiting */
	__u64 woken_ns;
	struct waker waker;
	struct run_time run;
	struct task_counters counters;
	struct places places, waker_places;
};

/* Userspace reads these through mmap. One cache line pair each, so CPUs share nothing. */
struct slot_statistics {
	__u64 entered, left; /* equal unless the program is running */
	__u64 taken;
	__u64 lost_map_full, lost_ring_full;
	__u64 reweighted;
	__u64 untracked;
	__u64 busy_ns;
	__u64 missed; /* waits whose start, wake-up or end the kernel did not report */
	__u64 unused[7];
};

struct chunk_key {
	__u32 table;
	__u16 part;
	__u16 number; /* 0 for the part's first */
};

/* Unused rows repeat the last. */
struct table_chunk {
	struct chunk_row {
		__u16 start; /* from the part's */
		__u16 rule;
	} rows[CHUNK_ROWS];
	__u16 end; /* of the last row, modulo the part's size. It stands where another row would
		      start. */
	__u16 is_index; /* its rows hold the numbers of the part's other chunks in place of rules */
};

/* The kernel side sets this one of its marks when it searches a part. */
#define USE_MARK(table, part) (((__u32)(table)*40503U + (part)) % (1U << USE_MARK_BITS))

enum range_kind {
	RANGE_TABLE,	 /* a binary's code */
	RANGE_GENERATED, /* code with no table: see generated_code.h */
	RANGE_RUNTIME,	 /* the process's runtime steps through it */
	RANGE_MORE,	 /* those in this span are in a further layout */
};

struct code_range {
	__u64 start, end;
	__u64 bias; /* an address less this is a row's start, or lies in a runtime's own range */
	__u32 id;   /* of the table, or the key of the further layout */
	__u32 kind;
};

/* Tells an address space from the next one with the same pid. */
struct space_identity {
	__u64 leader_start_ns;
	__u64 exec_id;
};

/* No pid has more bits, so the keys of a process's further layouts count up above them. */
enum { PID_BITS = 22 };

/* The code of one process that has been described so far. Unused ranges start at 2^63 - 1. */
struct layout {
	struct space_identity identity;
	__u32 id; /* new whenever an address may have come to mean something else */
	__u32 range_count;
	struct runtime_layout runtime;

	struct code_range ranges[LAYOUT_RANGES];
};

enum piece_kind {
	PIECE_OF_FRAMES, /* frames, leaf first, and then the interpreter's words likewise */
	PIECE_OF_MEMORY, /* one page of the stack */
	PIECE_END,	 /* a struct stack_end, which completes the message */
	PIECE_OF_CODE,	 /* a struct interpreted_code, which is a message by itself */
	PIECE_OF_LEAF,	 /* a struct leaf_piece, likewise */
	PIECE_ALARM,	 /* only wakes userspace */
};

struct piece_header {
	__u16 kind;
	__u16 slot;
	__u32 message; /* counts up in each slot, so that an abandoned message shows */
	__u64 address; /* of a piece of memory */
};

struct memory_piece {
	struct piece_header header;
	__u8 bytes[SMALLEST_PAGE_SIZE];
};

/* A runtime's leaf, when first seen. Its count comes too late: by then the code may be gone. */
struct leaf_piece {
	struct piece_header header;
	__u64 time_ns;
	__u64 pid;
	struct runtime_frame frame;
};

struct stack_end {
	struct piece_header header;
	__u64 id;
	__u64 time_ns;
	__u32 epoch;
	__u32 pid;
	__u16 end; /* enum walk_end */
	__u16 has_tagged_words;
	__u32 native_count; /* of words, before the interpreter's */

	/* The rest is sent only with WALK_NEEDS_TABLE: where the walk stopped. */
	struct space_identity identity;
	struct unwind_registers registers;
	__u64 read_until; /* for a blocked thread, whose stack userspace reads itself; else 0 */
	__u64 thread_pointer;
	__u32 tid;
	__u32 task_id; /* its key in the map of waits */
	__u32 copy_was_cut;
	__u32 kind;
};

/*
 * Userspace advances the phase to swap the count maps. Advancing the epoch as well changes every
 * stack id, so that all stacks are sent anew and userspace can forget the old ones.
 */
#define PHASE(epoch, live_map) ((epoch) << 1 | (live_map))
#define PHASE_EPOCH(phase) ((phase) >> 1)
#define PHASE_LIVE_MAP(phase) ((phase) % 2)
