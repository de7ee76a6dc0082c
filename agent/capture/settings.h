/* What to sample, and how: the options of every command that captures. */
#pragma once

#include <sys/types.h>

#include "agent/kinds.h"
#include "base/options.h"
#include "symbolize/naming.h"

enum { RUN_FREQUENCY_HZ = 997, USUAL_FREQUENCY_HZ = 99 };

enum capture_engine { ENGINE_AUTO, ENGINE_BPF, ENGINE_PERF };

/* All zeros gives the defaults. */
struct capture_settings {
	uint64_t frequency_hz;
	uint64_t period; /* -c: instead of a frequency */
	const char *event;
	uint64_t max_depth;
	enum capture_engine engine;
	enum profile_kind kind;
	bool wakers;
	uint64_t min_block_ns;
	bool commands;
	bool no_times;
	uint64_t max_memory_bytes, table_budget_bytes;
	const char *table_cache;
	struct naming_options naming;

	uint64_t
		naming_limit_ns; /* how long a cut may wait for names; 0 for as long as they take */
	bool is_continuous;	 /* the daemon's, which samples CPU time whatever the kind */
};

static inline bool capture_records(const struct capture_settings *settings, enum profile_kind kind)
{
	return kind == settings->kind || (kind == KIND_CPU && settings->is_continuous);
}

/* Whether the sampling event fires: wall time takes the stacks of running threads from it. */
static inline bool capture_ticks(const struct capture_settings *settings)
{
	return capture_records(settings, KIND_CPU) || settings->kind == KIND_WALL;
}

/* Fills a struct capture_settings. -d and --no-runtime-flags are the commands' own. */
extern const struct option_table capture_options;

/* Refuses options that contradict each other. */
struct error *capture_settings_check(const struct capture_settings *settings);

void capture_settings_deinit(struct capture_settings *settings);

/* At most one of the first three is set. With none, it is the whole host. */
struct capture_target {
	VEC(pid_t) pids;     /* with their threads and descendants */
	const char *name;    /* processes of this name, also those that start later */
	const char *cgroup;  /* and those below it: a folder, or a path as in /proc/PID/cgroup */
	bool awaits_exec;    /* the pid is a held subprocess: sample it from its exec on */
	const char *program; /* what that will execute, if known */
};

/* --name and --cgroup, into a struct capture_target. */
extern const struct option_table capture_target_options;

/* For --pid: adds "PID[,PID...]" to the struct capture_target at `field`. */
option_setter capture_target_add_pids;

/* Refuses more than one kind of target. */
struct error *capture_target_check(const struct capture_target *target);

void capture_target_deinit(struct capture_target *target);
