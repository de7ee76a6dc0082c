/*
 * Builds the profiles of a capture from addresses and labels, whichever engine sampled them. It
 * owns the tracker and the binaries, and belongs to one thread.
 */
#pragma once

#include "agent/capture/capture.h"
#include "agent/capture/cgroups.h"
#include "agent/capture/commands.h"
#include "agent/capture/event.h"
#include "agent/capture/pods.h"
#include "agent/capture/thinner.h"
#include "symbolize/draft.h"
#include "symbolize/target/tasks.h"
#include "symbolize/unwind/unwinder.h"

enum { USUAL_MAX_DEPTH = 16384 };

struct recorder {
	const struct capture_settings *settings;
	const struct event *event;
	struct jit_maps *jit_maps;
	bool notices_every_mapping;

	struct tracker *tracker;
	struct unwinder *unwinder;
	struct runtimes runtimes;
	struct cgroups *cgroups;
	struct pods pods;
	struct commands commands;
	struct idmap noticed_pids; /* that `jit_maps` has heard of since their last new file */
	struct idmap labels; /* in a draft, by the hash of it and of a sample's origin; plus one */

	struct draft *drafts[KIND_COUNT]; /* NULL for what is not recorded */
	struct thinner thinners[KIND_COUNT];
	uint32_t cut_number; /* of the next cut, from 1: a draft's stack ids last until then */
	uint64_t start_monotonic_ns, start_realtime_ns;
};

/* Whom a sample was taken of. Hashed byte for byte. */
struct sample_origin {
	pid_t pid, tid;
	struct task_name process, thread;
	uint64_t cgroup_id; /* 0 if unknown */
	uint64_t is_idle;
};

/* A stack being built, from the root, in one of the drafts. */
struct stack_builder {
	struct space *space;
	uint64_t time_ns, last_ns; /* of the first and the last of its samples */
	stack_id stack;

	/* Set by recorder_admit(). */
	enum profile_kind kind;
	struct draft *draft;
	labels_id labels;
	uint64_t value;
	uint32_t sample; /* set by recorder_add() */

	/* The tagged words of the next frame, which come before its address: last first. */
	uint64_t tagged[MAX_TAGGED_WORDS];
	size_t tagged_count;
	struct span thread_name; /* an interpreter's, or none; for recorder_admit() */
};

/* `settings` has its defaults filled in. All arguments must outlive the recorder. */
void recorder_init(struct recorder *recorder, const struct capture_settings *settings,
		   const struct event *event, struct jit_maps *jit_maps, bool targets_are_pids);
void recorder_deinit(struct recorder *recorder);

void recorder_apply(struct recorder *recorder, const struct perf_record *record);

/* The space of a process that has been sampled. */
struct space *recorder_space(struct recorder *recorder, pid_t pid, uint64_t time_ns);

/* Walks a copy of a stack of a process that has been sampled. Fills in the rest of the request. */
enum walk_end recorder_walk(struct recorder *recorder, struct walk_request request, u64_vec *words);

/* The binary that a user address is in, and the address in it; or NULL. */
struct binary *stack_builder_find_binary(const struct stack_builder *builder, uint64_t address,
					 uint64_t *ret_elf_vaddr);

/* These take addresses leaf first, the first with the tagged words of a runtime between them. */
void stack_builder_push_user(struct stack_builder *builder, const uint64_t *addresses,
			     size_t count);
void stack_builder_push_kernel(struct stack_builder *builder, uint64_t leaf,
			       const uint64_t *return_addresses, size_t count);

/* Before a sample's stack is built. False if it is thinned out, and so needs none. */
bool recorder_admit(struct recorder *recorder, struct stack_builder *builder,
		    enum profile_kind kind, const struct sample_origin *origin, uint64_t value);
void recorder_add(struct recorder *recorder, struct stack_builder *builder);

/* After that: when `value`, a part of the builder's, accrued. `length_ms` is 0 for a tick. */
void recorder_add_time(struct recorder *recorder, const struct stack_builder *builder,
		       uint64_t start_ns, uint64_t length_ms, uint64_t value);

void recorder_lose(struct recorder *recorder, enum profile_kind kind, enum loss loss,
		   uint64_t count);

/* Once a round: forgets what ended before `time_ns`, and lets go of its files. */
void recorder_forget(struct recorder *recorder, uint64_t time_ns);

/* Starts new drafts at the time given, and names the old ones. `pause` may go on recording. */
void recorder_cut(struct recorder *recorder, uint64_t monotonic_ns, uint64_t realtime_ns,
		  struct draft_pause pause, struct kind_profiles *ret);
