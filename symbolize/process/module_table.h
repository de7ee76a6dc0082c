/* What module.c, which reads modules, shares with module_table.c, which finds and forgets them. */
#pragma once

#include <pthread.h>

#include "base/idmap.h"
#include "base/interner.h"
#include "symbolize/process/live_file.h"
#include "symbolize/process/module.h"
#include "symbolize/process/module_file.h"

struct module {
	struct module_table *table;
	uint64_t key, record_key; /* live, the first includes the file's stamp */
	struct recorded_file wanted;
	uint64_t first_offset, first_size; /* of the mapping that it was first seen in */
	atomic_size_t references;

	/* Live. The mapping passes to the binary when that is first needed. */
	struct live_file file;
	uint64_t opened_ns; /* 0 if it has no file */
	atomic_bool is_gone;
	uint64_t used_ns; /* under the table's lock */

	/* The owning thread's. */
	struct binary *binary;

	/* Its binary is used instead: the same file by another path, or, if this has a binary too,
	 * a copy. */
	struct module *twin;
	uint64_t fingerprint;
	uint64_t content_hash; /* 0 until another has the same fingerprint */
	size_t passive_count;  /* references of drafts and twins, which mean no process */
	bool was_sought;
	bool has_stalled; /* its file did not answer */
	struct error *problem;
	size_t names_size;
	uint64_t named_ns;
};

typedef VEC(struct module *) module_vec;

struct module_table {
	struct tracker_options options;
	atomic_uint extra_references; /* of jobs */

	pthread_mutex_t lock; /* for these */
	struct idmap by_key;
	struct idmap latest; /* that has a file, by record_key */
	struct idmap early,
		stale_early; /* opened ahead of the owner, by a hash of the record; held */
	module_vec all;

	struct idmap by_stamp;	     /* those that have a binary */
	struct idmap by_fingerprint; /* one of those, with no twin */
	struct idmap busy_mounts;    /* that processes were using at the last trim */
	size_t names_size;
	uint64_t checked_ns;

	/* For a recording. */
	int symfs_fd;
	bool trusts_vdso;
	struct interner listed_paths;
	VEC(struct build_id) listed_ids;
};

#define MODULE_IDLE_NS (300 * NS_PER_SECOND)

/* Marks it as stalled, and has the next record of its file make a new one. */
void module_table_disown(struct module *module);

/* Whether a running process has it mapped. */
static inline bool module_is_in_use(const struct module *module)
{
	return module->references > module->passive_count;
}

void module_drop_binary(struct module *module);
void module_drop_names(struct module *module);
