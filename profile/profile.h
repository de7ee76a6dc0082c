/*
 * The one model of a profile. Samplers and importers fill it, transforms make new ones from it,
 * and renderers read it. Everything in it is interned, so memory follows distinct stacks.
 *
 * A stack is a node in a prefix tree. A node's id is greater than its caller's, so a loop over
 * ids visits callers first, and a loop backwards visits callees first: no code needs to recurse.
 * A finished profile is never changed, and any thread may read it.
 */
#pragma once

#include "base/error.h"
#include "base/idmap.h"
#include "base/interner.h"

typedef uint32_t string_id; /* 0 is "" */
typedef uint32_t frame_id;
typedef uint32_t stack_id;  /* 0 is the empty stack */
typedef uint32_t labels_id; /* 0 is the empty set */

enum { EMPTY_STACK = 0, NO_LABELS = 0 };

#define UNKNOWN_NAME "[unknown]"

/* The deepest stack that we sample. */
enum { MAX_SAMPLED_DEPTH = 65536 };

enum frame_kind {
	FRAME_NATIVE,
	FRAME_KERNEL,
	FRAME_JIT,
	FRAME_INLINED,
	FRAME_INTERPRETED,
	FRAME_GC,	 /* "(garbage collector)" */
	FRAME_TRUNCATED, /* "[truncated]": the outermost frame of an incomplete stack */
	FRAME_GROUP,	 /* a label's value, put at the root by a view */
	FRAME_MARK,	 /* a thread's state, or what stands between a wait and its waker's stack */
	FRAME_KIND_COUNT,
};

/* The best source that a module's names could come from. */
enum name_level {
	NAMES_UNREAD, /* the file was not at hand, so its addresses are offsets in it */
	NAMES_EXPORTED,
	NAMES_SYMBOLS,
	NAMES_LINES,
};

/* The pages of a module's code that some frames lie in. Interned as a string, so it has no padding.
 */
struct segment {
	uint64_t address, size, file_offset;
	uint64_t level; /* enum name_level */
};

/* For a file whose headers were not read. */
#define UNREAD_SEGMENT ((struct segment){.size = UINT64_C(1) << 39})

/* Added, in that segment, to an address that counts from the file's first PT_LOAD in memory. */
#define FROM_LOAD_BASE (UINT64_C(1) << 38)

/* Hashed byte for byte, so it has no padding. Only the name is required. */
struct frame {
	string_id name; /* with no _[k] and no line: views add those */
	string_id module;
	string_id build_id; /* of the module, in hex */
	string_id file;
	uint32_t line;
	enum frame_kind kind;
	uint32_t start_line; /* of its function */

	/* With a segment, it has an address in the ELF file, and can be named later. */
	string_id segment;
	uint64_t address;	 /* a caller's is within its call */
	uint64_t function_start; /* only where it has no name; 0 if unknown */
};

struct stack_node {
	stack_id caller;
	frame_id frame;
	uint32_t depth;
};

#define LABEL_PROCESS "process"
#define LABEL_PID "pid"
#define LABEL_THREAD "thread"
#define LABEL_TID "tid"
#define LABEL_CGROUP "cgroup"
#define LABEL_UNIT "unit"
#define LABEL_CONTAINER "container"
#define LABEL_POD "pod"
#define LABEL_NAMESPACE "namespace"
#define LABEL_POD_NAME "pod_name"
#define LABEL_CONTAINER_NAME "container_name"
#define LABEL_WORKLOAD "workload"
#define LABEL_HOST "host"
#define LABEL_COMMAND "command"
#define LABEL_IDLE "idle" /* on a wait that lasted from one cut to the next */

static inline bool label_is_task_id(struct span key)
{
	return span_equal(key, SPAN(LABEL_PID)) || span_equal(key, SPAN(LABEL_TID));
}

struct label {
	string_id key, value;
};

struct label_set {
	const struct label *items; /* one per key, in order of key id */
	size_t count;
};

/* There is one for each distinct stack and label set. */
struct sample {
	stack_id stack;
	labels_id labels;
	uint64_t value; /* above 0 */
};

/*
 * When some of a sample's value accrued: evenly over the millisecond `ms` from the profile's start,
 * and `more_ms` after it. A sample's times add up to its value, less what has no time.
 */
struct sample_time {
	uint32_t ms, more_ms;
	uint32_t sample; /* its index */
	uint64_t value;	 /* above 0 */
} __attribute__((packed, aligned(4)));

#define NO_SAMPLE UINT32_MAX

/*
 * What the values measure, in pprof's terms: samples/count, cpu/nanoseconds,
 * off_cpu/microseconds, cycles/count, alloc_space/bytes.
 */
struct metric {
	string_id type, unit;

	/*
	 * For samples/count, what one sample stands for, when known: `period` of `event`.
	 * The event "cpu" is CPU time, and its period is in nanoseconds.
	 */
	string_id event;
	uint64_t period;
	uint64_t period_of_some; /* in a sum of parts with this period and parts with none */
};

#define METRIC_SAMPLES "samples"
#define METRIC_CPU "cpu"
#define METRIC_OFF_CPU "off_cpu"
#define METRIC_WALL "wall"
#define UNIT_COUNT "count"
#define UNIT_NANOSECONDS "nanoseconds"
#define UNIT_MICROSECONDS "microseconds"

/* What is missing from a profile, or is in it by estimate. */
enum loss {
	LOSS_MAP_FULL,		/* samples that found the kernel's count map full */
	LOSS_RING_FULL,		/* samples whose new stack found the ring full */
	LOSS_RECORDER,		/* samples that perf's ring dropped */
	LOSS_COPY_DROPPED,	/* samples kept, but truncated for want of room for a stack copy */
	LOSS_TICKS_REWEIGHTED,	/* ticks skipped to stay in the time budget, and weighed in later */
	LOSS_WAITS_REWEIGHTED,	/* the same for context switches */
	LOSS_THROTTLED,		/* times that the kernel paused sampling for too high a rate */
	LOSS_SIDE_BAND,		/* mmap, fork and exit records dropped */
	LOSS_UNTRACKED,		/* new processes that found the map of targets full */
	LOSS_SKIPPED_INPUT,	/* lines or records of a file that could not be read */
	LOSS_UNREADABLE_FRAMES, /* frames of a runtime whose names could not be read from it */
	LOSS_LATE_NAMES,   /* addresses left unnamed because their files did not answer in time */
	LOSS_FAILED_SCANS, /* times that a BPF map could not be read to its end */
	LOSS_TIMES,	   /* times of samples, which were themselves kept */
	LOSS_MISSED_WAITS, /* waits with a switch or a wake-up that the kernel did not report */
	LOSS_COUNT,
};

/* How much detail a profile from the store has given up. All zeros for none. */
struct resolution {
	uint64_t grain;	       /* stacks below this value were thinned: see thin.h */
	uint64_t step_ns;      /* intervals of up to this long were aged into one */
	uint64_t time_step_ms; /* times this close may have been joined: see times.h */
	uint64_t untimed;      /* the value that a slice left out for having no time */
};

struct profile {
	struct metric metric; /* samples/count in a new profile */
	uint64_t start_ns;    /* since 1970; 0 when unknown */
	uint64_t duration_ns;
	uint64_t unrecorded_ns; /* in a sum: the part of its duration that lay between its parts */
	string_id group_by; /* label keys, joined by commas, that make the root unless overridden */
	uint64_t losses[LOSS_COUNT];
	struct resolution resolution;

	/* Read these freely; change them only through the functions below. */
	VEC(struct stack_node) nodes;
	VEC(struct sample) samples;
	VEC(struct sample_time) times; /* optional, and in no order */
	uint64_t total;
	bool overflowed; /* a sum passed 2^64 - 1 and stuck there */

	struct interner strings, frames, label_sets;
	struct idmap node_index, sample_index;

	/* By stack: its first sample's number plus one. Only later ones are in the index. */
	u32_vec first_samples;
	u32_vec first_frames; /* the same for frames, by name */

	/* So many of its first strings and frames outlast its copies: see profile_as_lender(). */
	uint32_t lent_strings, lent_frames;
};

struct profile *profile_new(void);

/* An empty profile with the metric, time span, grouping, losses and resolution of `model`. */
struct profile *profile_new_like(const struct profile *model);

/*
 * A stand-in for `profile`, which is not to be freed. Filtered copies of it, and of those, borrow
 * its strings and frames under the same ids. That is much quicker, but they must not outlast
 * `profile`, and they have frames that are in none of their stacks.
 */
struct profile profile_as_lender(const struct profile *profile);

/* As profile_new_like(), but with all strings and frames of `model`, which lends them. */
struct profile *profile_new_borrowing(const struct profile *model);

void profile_free(struct profile *profile);
DEFINE_AUTO(struct profile, profile_free)

/* Frees the indexes of its stacks and samples. It can still be read, but gains none of either. */
void profile_seal(struct profile *profile);

string_id profile_intern(struct profile *profile, struct span text);
frame_id profile_intern_frame(struct profile *profile, struct frame frame);

/* A frame that has only a name. */
frame_id profile_named_frame(struct profile *profile, struct span name, enum frame_kind kind);

/* The stack that consists of "[truncated]". Incomplete stacks are built on it. */
stack_id profile_truncated_root(struct profile *profile);

/* The stack in which `caller` calls `frame`. */
stack_id profile_push(struct profile *profile, stack_id caller, frame_id frame);

/* Sorts `labels` in place. Of two with one key the later wins, and empty values are left out. */
labels_id profile_intern_labels(struct profile *profile, struct label *labels, size_t count);

/* The set `labels` with `key` set to `value`, or removed if that is empty. */
labels_id profile_with_label(struct profile *profile, labels_id labels, struct span key,
			     struct span value);

/* Gives the sample's index, or NO_SAMPLE if nothing was added. */
uint32_t profile_add(struct profile *profile, stack_id stack, labels_id labels, uint64_t value);

/* Says when `value`, which the sample has already, accrued. Past 49 days the time is lost. */
void profile_add_time(struct profile *profile, uint32_t sample, uint64_t ms, uint64_t more_ms,
		      uint64_t value);

void profile_set_metric(struct profile *profile, const char *type, const char *unit);

/* Says that each sample stands for `period` of `event`. */
void profile_set_period(struct profile *profile, const char *event, uint64_t period);

/* The bytes have a NUL behind them, and last as long as the profile. */
static inline struct span profile_string(const struct profile *profile, string_id id)
{
	return interner_get(&profile->strings, id);
}

static inline const struct frame *profile_frame(const struct profile *profile, frame_id id)
{
	return (const struct frame *)interner_get(&profile->frames, id).data;
}

/* NULL if the frame has no address. */
static inline const struct segment *profile_segment(const struct profile *profile,
						    const struct frame *frame)
{
	return frame->segment ? (const struct segment *)profile_string(profile, frame->segment).data
			      : NULL;
}

static inline uint32_t profile_frame_count(const struct profile *profile)
{
	return interner_count(&profile->frames);
}

struct label_set profile_labels(const struct profile *profile, labels_id id);

/* Empty when the set has no such key. */
struct span profile_label_value(const struct profile *profile, labels_id id, struct span key);

/* Replaces the content of `ret` with the frames of `stack`, root first. */
void profile_stack_frames(const struct profile *profile, stack_id stack, u32_vec *ret);

/* For how long it was being recorded; 0 when unknown. */
static inline uint64_t profile_recorded_ns(const struct profile *profile)
{
	return profile->duration_ns > profile->unrecorded_ns
		       ? profile->duration_ns - profile->unrecorded_ns
		       : 0;
}

/* The CPU time that a value of 1 stands for, or 0 if values are not CPU time. */
uint64_t profile_cpu_ns_per_value(const struct profile *profile);
