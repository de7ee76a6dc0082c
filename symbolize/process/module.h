/*
 * The files that are mapped, each known once however many processes map it. tracker.h declares
 * what the rest of the program may ask of a module.
 *
 * Live, a file is opened when it is first mapped, and read when first needed, both in jobs. A
 * module that nothing refers to lingers, so that a program which runs again and again is opened
 * once, but not where it would keep a file system from being unmounted.
 */
#pragma once

#include "symbolize/frame_names.h"
#include "symbolize/process/tracker.h"

struct module_table;

struct module_table *module_table_new(struct tracker_options options);

/* Every reference must have been released. */
void module_table_free(struct module_table *table);

/*
 * A new reference to the module of an MMAP record. If its thread is gone, the file is looked for in
 * the root of `relative` (0: none). */
struct module *module_table_get(struct module_table *table, const struct perf_record *record,
				pid_t relative);

/* Starts on that, ahead of the owning thread, from another. Never waits. */
void module_table_open_early(struct module_table *table, const struct perf_record *record);

/* For a recording; see tracker_expect_build_id(). */
void module_table_expect_build_id(struct module_table *table, struct span path,
				  struct span build_id);

/* Says that a recording was made under this kernel, so that our vdso is the one that it had. */
void module_table_trust_vdso(struct module_table *table);

/* Frees what is unreferenced, was last mapped before `time_ns` and is not worth keeping. */
void module_table_trim(struct module_table *table, uint64_t time_ns);

/* Both accept NULL, and are safe from any thread. */
struct module *module_hold(struct module *module);
void module_release(struct module *module);

/* Whether it is anonymous memory that has a file descriptor, which may or may not hold ELF. */
bool module_is_memfd(const struct module *module);

/* Whether it lacks its binary only because the file did not answer. */
bool module_has_stalled(const struct module *module);

/* A draft's reference: it does not mean that a process has the file mapped. The second accepts
 * NULL. */
struct module *module_hold_for_naming(struct module *module);
void module_release_after_naming(struct module *module);

/* Whether only drafts refer to it, and no process that we know of keeps its mount busy. */
bool module_blocks_unmount(const struct module *module);

/* What is known of some offsets in a module's file. All zeros is nothing. */
struct module_names {
	struct frame_names frames;    /* by offset */
	struct idmap function_starts; /* likewise, for those with no name */
	VEC(struct segment) segments;
};

void module_names_deinit(struct module_names *names);

/* Fills `ret`. A file that has been written over has no names. False if it did not answer in time.
 */
bool module_name_offsets(struct module *module, const u64_vec *file_offsets,
			 struct module_names *ret);

/* The segment that holds the offset, if the file was read. */
struct segment module_names_segment(const struct module_names *names, uint64_t file_offset);

/* For a recording: closes its binary. */
void module_finish_naming(struct module *module);

/* False if it has no binary, or that has no code at the offset. */
bool module_vaddr_of_offset(struct module *module, uint64_t file_offset, uint64_t *ret_vaddr);

/* Raw bytes, known even when the file is missing; or empty. */
struct span module_build_id(struct module *module);

/* Why module_binary() gave NULL, if that is worth a warning; else NULL. */
const char *module_problem(const struct module *module);
