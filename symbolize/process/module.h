/*
 * The files that are mapped, each known once however many processes map it. tracker.h declares
 * what the rest of the program may ask of a module.
 *
 * Live, a file is opened when it is first mapped, on either thread, and read when first needed. A
 * module that nothing refers to lingers, so that a program which runs again and again is opened
 * once.
 */
#pragma once

#include "symbolize/process/tracker.h"

struct module_table;

struct module_table *module_table_new(struct tracker_options options);

/* Every reference must have been released. */
void module_table_free(struct module_table *table);

/*
 * A new reference to the module of an MMAP record. If its thread is gone, the file is looked for in
 * the root of `relative` (0: none). Safe from any thread.
 */
struct module *module_table_get(struct module_table *table, const struct perf_record *record,
				pid_t relative);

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

/* Reads a binary, and returns something of its own making. It may use nothing else. */
typedef void *binary_examiner(struct binary *binary);

/* Runs `examine` as a job. False if there is no binary or no answer; `discard` frees a late one. */
bool module_examine(struct module *module, binary_examiner *examine, void (*discard)(void *answer),
		    void **ret);

/* Live, gets the binary ready for frames that will be named later. */
void module_expect_naming(struct module *module);

/* Starts a round of naming. False if it has no binary, or that has since been overwritten. */
bool module_begin_naming(struct module *module);

/* Ends a round of naming: its symbols stay in memory if the table's budget allows. */
void module_finish_naming(struct module *module);

/* False if it has no binary, or that has no code at the offset. */
bool module_vaddr_of_offset(struct module *module, uint64_t file_offset, uint64_t *ret_vaddr);

/* Raw bytes, known even when the file is missing; or empty. */
struct span module_build_id(struct module *module);

/* Why module_binary() gave NULL, if that is worth a warning; else NULL. */
const char *module_problem(const struct module *module);
