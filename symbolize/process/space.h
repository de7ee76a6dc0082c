/*
 * One address space, with the history of its executable mappings. tracker.c keeps them up to date,
 * and tracker.h declares what the rest of the program may ask of one.
 */
#pragma once

#include "symbolize/jit/jit_source.h"
#include "symbolize/process/tracker.h"

#define NOT_YET UINT64_MAX

struct timed_mapping {
	struct mapping mapping; /* holds a reference to its module */
	uint64_t since_ns, until_ns;
};

typedef VEC(struct timed_mapping) timed_mapping_vec;

/* The latest mappings. A child shares its parent's until either changes. */
struct layout;

/* What all spaces of a tracker share. */
struct space_context {
	struct tracker_options options;
	bool has_monotonic_times;
	size_t copied_mappings; /* that children made of their parents', and still have */
};

struct space {
	uint64_t serial;
	pid_t pid;
	uint64_t start_ns;     /* 0 if it is older than the records */
	uint64_t end_ns;       /* or NOT_YET */
	uint64_t successor_ns; /* when the next with that pid began, or 0 */
	struct space *earlier; /* that had the same pid */

	struct layout *layout;
	timed_mapping_vec replaced; /* in order of until_ns */

	/* While `version` stays, every lookup from `changed_ns` on gives the same answer. */
	uint64_t version, changed_ns;

	struct jit_source *jit, *parent_jit; /* either may be NULL */
	struct space_context *context;
	void *runtime;
	void (*release_runtime)(void *runtime);

	/* The rest is the tracker's. */
	struct idmap threads; /* the tids beside the main one */
	bool knows_threads, main_has_exited;
	pid_t parent_pid;
	bool is_forked;	       /* it began with its parent's mappings */
	bool is_partial;       /* it has mappings that no record told of, and /proc was not asked */
	bool was_skipped;      /* likewise, since their records were passed over */
	uint64_t scanned_ns;   /* when /proc was last read, or 0 */
	uint64_t losses_known; /* how many losses of records it has been checked after */
};

struct space *space_new(pid_t pid, uint64_t start_ns, struct space_context *context);
void space_free(struct space *space);

/* Gives a new space its parent's mappings and JIT names. */
void space_inherit(struct space *space, struct space *parent);

/* Maps over whatever is there. It takes its own reference to the module. */
void space_map(struct space *space, struct mapping mapping, uint64_t time_ns);

/* Adds the parts of `mapping` where nothing is known, as having always been there. */
void space_fill(struct space *space, struct mapping mapping);

/* Removes the mappings that space_fill() added. */
void space_unfill(struct space *space);

/* With `has_successor`, another program has its pid from then on. */
void space_end(struct space *space, uint64_t time_ns, bool has_successor);

/* Drops the mappings that were replaced before `time_ns`. */
void space_forget(struct space *space, uint64_t time_ns);

/* Takes over the reference to `source`. The space must have none yet. */
void space_set_jit(struct space *space, struct jit_source *source);

/* Where its generated code is named. Never NULL. */
struct jit_source *space_jit(struct space *space);
