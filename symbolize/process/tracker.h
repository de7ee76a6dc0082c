/*
 * Which code every process had mapped, and when. perf's side-band records feed it, live or from a
 * file. Userspace always learns late, so every question carries a time, and exited processes and
 * replaced mappings stay until tracker_forget().
 *
 * One thread owns a tracker, with its spaces and binaries.
 */
#pragma once

#include <sys/types.h>

#include "symbolize/binary/binary.h"
#include "symbolize/process/perf_record.h"

struct tracker_options {
	const struct naming_options *naming; /* must outlive the tracker */

	/* The processes are this machine's, now: /proc may be read, and times are CLOCK_MONOTONIC.
	 */
	bool live;
};

/* One address space: a process from its fork or exec to its next exec or its last thread's exit. */
struct space;

/* What is mapped: a file or the vdso, shared by all spaces that map it. */
struct module;

/* Executable memory. Pointers to these last until the tracker is next changed. */
struct mapping {
	uint64_t start, end, file_offset;
	struct module *module; /* NULL for anonymous memory, which holds generated code */
};

typedef VEC(struct mapping) mapping_vec;

struct tracker;
struct kernel_names;

struct tracker *tracker_new(struct tracker_options options);
void tracker_free(struct tracker *tracker);
DEFINE_AUTO(struct tracker, tracker_free)

/*
 * The one call that another thread may make. Live, it gets hold of the file of an mmap record,
 * and of the process's root, before a brief process is gone. It never waits.
 */
void tracker_open_early(struct tracker *tracker, const struct perf_record *record);

/* Takes MMAP, COMM, FORK, EXIT and KSYMBOL records in order of time, and ignores the rest. */
void tracker_apply(struct tracker *tracker, const struct perf_record *record);

/*
 * Not live: the build id that a recording gives for a path, "[vdso]" and "[kernel.kallsyms]"
 * included. It may come at any time before frames are named.
 */
void tracker_expect_build_id(struct tracker *tracker, struct span path, struct span build_id);

/* Not live: `uname -r` of the recording machine. It stands in for a missing kernel build id. */
void tracker_expect_kernel_release(struct tracker *tracker, struct span release);

/* Not live: its times are CLOCK_MONOTONIC, as those in a jitdump are. */
void tracker_expect_monotonic_times(struct tracker *tracker);

/* Live: records were lost, so what is known of every process must be checked against /proc. */
void tracker_distrust(struct tracker *tracker);

/* Likewise for one process, whose mappings were passed over. */
void tracker_distrust_process(struct tracker *tracker, pid_t pid);

/* Live: drops all that is known of a process. */
void tracker_drop_process(struct tracker *tracker, pid_t pid);

/*
 * The space that `pid` had at `time_ns`, or NULL. Live, a process whose start we did not see is
 * read from /proc now. The pointer lasts until tracker_forget() or tracker_drop_process().
 */
struct space *tracker_space_at(struct tracker *tracker, pid_t pid, uint64_t time_ns);

/* Drops spaces that ended and mappings that were replaced before `time_ns`, and trims caches. */
void tracker_forget(struct tracker *tracker, uint64_t time_ns);

bool tracker_is_live(const struct tracker *tracker);

struct kernel_names *tracker_kernel_names(struct tracker *tracker);

/* How many mappings children hold copies of: the one thing that can outgrow the records. */
size_t tracker_copied_mappings(const struct tracker *tracker);

pid_t space_pid(const struct space *space);

/* What the layer above keeps of the space's runtime, or NULL. `release` is called with the space's
 * end. */
void *space_runtime(const struct space *space);
void space_set_runtime(struct space *space, void *runtime, void (*release)(void *runtime));

/* No two spaces of one run have the same. */
uint64_t space_serial(const struct space *space);

/*
 * A key for caches: an address means the same wherever and whenever this is the same. It is 0, and
 * says nothing, for NULL and for a time before the space's last change.
 */
uint64_t space_version_at(const struct space *space, uint64_t time_ns);

/* Whether its process has exited or called exec. */
bool space_has_ended(const struct space *space);

/* NULL if no executable memory was there. */
const struct mapping *space_mapping_at(struct space *space, uint64_t address, uint64_t time_ns);

/* The highest that its latest mappings hold, or 0. */
uint64_t space_last_address(const struct space *space);

/* Replaces the content of `ret` with the latest mappings, in order of address. */
void space_mappings(struct space *space, mapping_vec *ret);

/* Live: reads its JIT files now, while they are surely its own. */
void space_read_jit_files(struct space *space);

/* As the target knows it, or "[vdso]". */
const char *module_path(const struct module *module);

/* Opens it on first use. NULL if it cannot be had, or is not the file that was mapped. */
struct binary *module_binary(struct module *module);

/* The same without opening it: NULL unless that has been done. */
struct binary *module_known_binary(const struct module *module);
