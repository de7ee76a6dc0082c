#include "symbolize/process/module_table.h"

#include <fcntl.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/locked.h"

enum { MAX_IDLE_MODULES = 128 };

/* How often idle files are looked at, so that a deleted one soon gives its room back. */
#define CHECK_EVERY_NS (4 * NS_PER_SECOND)

/* File times come from a clock that lags by up to a timer tick, and ours is read apart from it. */
#define CLOCK_SLACK_NS NS_PER_MS

/* Finds the module of one record. */
struct open_job {
	struct job job;
	struct module_table *table;
	struct perf_record record; /* its path is `path` */
	pid_t relative;
	struct module *found;
	char path[];
};

struct module_table *module_table_new(struct tracker_options options)
{
	struct module_table *table = xcalloc(1, sizeof(*table));
	const char *symfs = options.live ? NULL : options.naming->symfs;

	table->options = options;
	table->symfs_fd = symfs ? open(symfs, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
	pthread_mutex_init(&table->lock, NULL);
	return table;
}

static void close_files(void *pointer)
{
	AUTO(free) struct module *module = pointer;

	binary_free(module->binary);
	live_file_close(&module->file);
	free((char *)module->wanted.path);
}

static void module_free(struct module *module)
{
	struct binary *binary = TAKE(module->binary);

	module_drop_binary(module);
	module->binary = binary;
	job_dispose(close_files, module);
}

void module_table_free(struct module_table *table)
{
	if (!table || table->extra_references--)
		return;
	vec_foreach (module, &table->all)
		module_release(TAKE((*module)->twin));
	vec_foreach (module, &table->all)
		module_free(*module);
	close_on_exit(&table->symfs_fd);
	vec_deinit(&table->all);
	vec_deinit(&table->listed_ids);
	idmap_deinit(&table->by_key);
	idmap_deinit(&table->latest);
	idmap_deinit(&table->early);
	idmap_deinit(&table->stale_early);
	idmap_deinit(&table->by_stamp);
	idmap_deinit(&table->by_fingerprint);
	idmap_deinit(&table->busy_mounts);
	interner_deinit(&table->listed_paths);
	free(table);
}

static struct span path_of(const struct perf_mmap *mmap)
{
	struct span path = without_deleted(mmap->path);

	/* A 32-bit process has a vdso of its own. */
	return span_equal(path, SPAN("[vdso]")) && mmap->start <= UINT32_MAX ? SPAN("[vdso32]")
									     : path;
}

/* What the record says of the file. Live, /proc gives no generation, and the stamp says more. */
static uint64_t key_of_record(const struct module_table *table, const struct perf_mmap *mmap)
{
	uint64_t parts[] = {hash_bytes(path_of(mmap)),
			    mmap->build_id.size ? hash_bytes(mmap->build_id) : 0, mmap->device,
			    mmap->inode, table->options.live ? 0 : mmap->inode_generation};

	return hash_bytes(SPAN_OF_OBJECT(parts));
}

static uint64_t key_with_stamp(uint64_t record_key, const struct file_stamp *stamp)
{
	return hash_u64(record_key) ^ hash_bytes(SPAN_OF_OBJECT(*stamp));
}

/* The lock is held. */
static struct module *use(struct module *module, uint64_t time_ns)
{
	if (module)
		module->used_ns = MAX(module->used_ns, time_ns);
	return module_hold(module);
}

static struct module *find(struct module_table *table, const struct idmap *index, uint64_t key,
			   uint64_t time_ns)
{
	LOCKED(&table->lock);
	return use(idmap_get_pointer(index, key), time_ns);
}

/* With no `file`, the module has only its name. Takes the file over if the module is new. */
static struct module *find_or_add(struct module_table *table, const struct perf_record *record,
				  struct live_file *file)
{
	const struct perf_mmap *mmap = &record->mmap;
	uint64_t record_key = key_of_record(table, mmap);
	uint64_t key = file ? key_with_stamp(record_key, &file->stamp) : record_key;

	LOCKED(&table->lock);
	struct module *module = idmap_get_pointer(&table->by_key, key);
	if (module)
		return use(module, record->time_ns);

	module = xmalloc(sizeof(*module));
	*module = (struct module){
		.table = table,
		.key = key,
		.record_key = record_key,
		.wanted = {xasprintf("%.*s", SPAN_ARG(path_of(mmap))), build_id_of(mmap->build_id),
			   mmap->inode, mmap->inode_generation},
		.first_offset = mmap->file_offset,
		.first_size = mmap->size,
	};
	if (file) {
		module->file = *file;
		module->opened_ns = monotonic_ns();
		*file = (struct live_file){0};
		idmap_put_pointer(&table->latest, record_key, module);
	}
	idmap_put_pointer(&table->by_key, key, module);
	vec_push(&table->all, module);
	return use(module, record->time_ns);
}

static bool has_changed_since(const struct file_stamp *stamp, uint64_t time_ns)
{
	return stamp->changed_ns > realtime_ns() - monotonic_ns() + time_ns + CLOCK_SLACK_NS;
}

/* The module that has the content with this stamp, if that is also what was mapped. */
static struct module *find_by_stamp(struct module_table *table, const struct perf_record *record,
				    const struct file_stamp *stamp)
{
	uint64_t key = key_with_stamp(key_of_record(table, &record->mmap), stamp);
	struct module *module = find(table, &table->by_key, key, record->time_ns);

	if (module && module->opened_ns > record->time_ns &&
	    has_changed_since(stamp, record->time_ns))
		module_release(TAKE(module));
	return module;
}

static struct module *open_module(struct module_table *table, const struct perf_record *record,
				  pid_t relative)
{
	const struct perf_mmap *mmap = &record->mmap;
	SCOPED(live_file_close) struct live_file file = {0};
	struct module *module = NULL;

	if (live_file_peek((pid_t)record->tid, mmap, &file.stamp) &&
	    (module = find_by_stamp(table, record, &file.stamp)))
		return module;
	if (live_file_open((pid_t)record->tid, relative, mmap, &file)) {
		if (file.is_still_mapped || !has_changed_since(&file.stamp, record->time_ns))
			return find_or_add(table, record, &file);
		return find_by_stamp(table, record, &file.stamp);
	}

	/* The process and the path are gone. While we keep a file, its inode is no other's. */
	module = find(table, &table->latest, key_of_record(table, mmap), record->time_ns);
	if (module && module->wanted.inode_generation && mmap->inode_generation &&
	    module->wanted.inode_generation != mmap->inode_generation)
		module_release(TAKE(module));
	return module;
}

static uint64_t key_of_event(const struct perf_record *record)
{
	uint64_t parts[] = {record->pid, record->time_ns, record->mmap.start};

	return hash_bytes(SPAN_OF_OBJECT(parts));
}

static void run_open(struct job *base)
{
	struct open_job *job = (struct open_job *)base;

	job->found = open_module(job->table, &job->record, job->relative);
}

static void run_open_early(struct job *base)
{
	struct open_job *job = (struct open_job *)base;

	run_open(base);

	LOCKED(&job->table->lock);
	if (job->found && !idmap_find(&job->table->early, key_of_event(&job->record)))
		idmap_put_pointer(&job->table->early, key_of_event(&job->record), TAKE(job->found));
}

static void open_job_deinit(struct job *base)
{
	const struct open_job *job = (struct open_job *)base;

	module_release(job->found);
	module_table_free(job->table);
}

static struct open_job *open_job_new(struct module_table *table, const struct perf_record *record,
				     void (*run)(struct job *job))
{
	struct span path = record->mmap.path;
	struct open_job *job = xcalloc(1, sizeof(*job) + path.size + 1);

	table->extra_references++;
	*job = (struct open_job){
		{run, open_job_deinit, .resource = record->mmap.device}, table, *record};
	job->record.mmap.path.data = memcpy(job->path, path.data, path.size);
	job->record.mmap.build_id = SPAN("");
	return job;
}

static bool needs_opening(const struct module_table *table, const struct perf_record *record)
{
	return table->options.live && span_starts_with(record->mmap.path, SPAN("/"));
}

void module_table_open_early(struct module_table *table, const struct perf_record *record)
{
	if (needs_opening(table, record))
		job_post(&open_job_new(table, record, run_open_early)->job);
}

static struct module *take_early(struct module_table *table, const struct perf_record *record)
{
	LOCKED(&table->lock);
	uint64_t key = key_of_event(record);
	struct idmap *index = idmap_find(&table->early, key) ? &table->early : &table->stale_early;
	struct module *module = idmap_get_pointer(index, key);

	if (module)
		idmap_remove(index, key);
	return module;
}

struct module *module_table_get(struct module_table *table, const struct perf_record *record,
				pid_t relative)
{
	struct module *module = needs_opening(table, record) ? take_early(table, record) : NULL;
	bool has_stalled = false;

	if (!module && needs_opening(table, record)) {
		SCOPED(job_release) struct open_job *job = open_job_new(table, record, run_open);

		job->relative = relative;
		has_stalled = !job_call(&job->job);
		module = has_stalled ? NULL : TAKE(job->found);
		module_release(take_early(table, record));
	}
	if (!module) {
		module = find_or_add(table, record, NULL);
		module->has_stalled = has_stalled;
	}
	return module;
}

void module_table_expect_build_id(struct module_table *table, struct span path,
				  struct span build_id)
{
	span_drop_suffix(&path, SPAN(" (deleted)"));
	if (interner_add(&table->listed_paths, path) == table->listed_ids.count)
		vec_push(&table->listed_ids, build_id_of(build_id));
}

void module_table_trust_vdso(struct module_table *table)
{
	table->trusts_vdso = true;
}

bool module_blocks_unmount(const struct module *module)
{
	return module->opened_ns && !module_is_in_use(module) &&
	       !idmap_find(&module->table->busy_mounts, module->file.mount_id);
}

static bool is_worth_keeping(const struct module *module, uint64_t idle_ns)
{
	return !module->table->options.live ||
	       (idle_ns < MODULE_IDLE_NS && !module->is_gone && !module_blocks_unmount(module));
}

static int compare_latest_first(const void *left, const void *right)
{
	const struct module *const *a = left, *const *b = right;

	return COMPARE((*b)->used_ns, (*a)->used_ns);
}

static void forget_key(struct idmap *index, uint64_t key, const struct module *module)
{
	if (idmap_get_pointer(index, key) == module)
		idmap_remove(index, key);
}

void module_table_disown(struct module *module)
{
	LOCKED(&module->table->lock);
	module->has_stalled = true;
	module->is_gone = true;
	forget_key(&module->table->by_key, module->key, module);
	forget_key(&module->table->latest, module->record_key, module);
}

/* What is still there a round later, the owner has found by itself. */
static void forget_early(struct module_table *table)
{
	idmap_foreach (entry, &table->stale_early)
		module_release(idmap_pointer(entry));
	idmap_deinit(&table->stale_early);
	table->stale_early = table->early;
	table->early = (struct idmap){0};
}

/* A file that we keep on a mount that a running process uses anyway is in nobody's way. */
static void find_busy_mounts(struct module_table *table)
{
	idmap_deinit(&table->busy_mounts);
	idmap_slot(&table->busy_mounts, live_file_own_mount_id());
	vec_foreach (module, &table->all)
		if ((*module)->opened_ns && module_is_in_use(*module))
			idmap_slot(&table->busy_mounts, (*module)->file.mount_id);
}

/* Moves the modules that should go out of the table, and lists the idle ones that stay. */
static void take_unwanted(struct module_table *table, uint64_t time_ns, module_vec *unwanted,
			  module_vec *idle)
{
	size_t kept = 0;

	LOCKED(&table->lock);
	forget_early(table);
	find_busy_mounts(table);
	vec_foreach (item, &table->all) {
		struct module *module = *item;

		if (module_is_in_use(module))
			module->used_ns = MAX(module->used_ns, time_ns);
		if (module->references || module->used_ns > time_ns)
			table->all.items[kept++] = module;
		else
			vec_push(is_worth_keeping(module, time_ns - module->used_ns) ? idle
										     : unwanted,
				 module);
	}
	table->all.count = kept;

	if (idle->count > MAX_IDLE_MODULES)
		vec_sort(idle, compare_latest_first);
	for (size_t i = 0; i < idle->count; i++)
		vec_push(i < MAX_IDLE_MODULES ? &table->all : unwanted, idle->items[i]);
	idle->count = MIN(idle->count, MAX_IDLE_MODULES);
	vec_foreach (module, unwanted) {
		forget_key(&table->by_key, (*module)->key, *module);
		forget_key(&table->latest, (*module)->record_key, *module);
	}
}

/* A copy that nothing runs any more may be written over, and a mount that nothing uses must be free
 * to go. */
static bool must_leave_twin(const struct module *module)
{
	if (module->binary)
		return !module_is_in_use(module->twin) || module->twin->is_gone;
	return module->twin->file.mount_id != module->file.mount_id &&
	       module_blocks_unmount(module->twin);
}

static bool part_twins(struct module_table *table)
{
	bool has_parted = false;

	LOCKED(&table->lock);
	vec_foreach (item, &table->all) {
		struct module *module = *item;

		if (module->twin && must_leave_twin(module)) {
			module_release_after_naming(TAKE(module->twin));
			module->was_sought = false;
			has_parted = true;
		}
	}
	return has_parted;
}

struct check_job {
	struct job job;
	struct module *module;
};

static void run_check(struct job *job)
{
	struct module *module = ((struct check_job *)job)->module;
	struct file_stamp stamp;

	module->is_gone =
		live_file_check(&module->file, module->wanted.path, &stamp) != FILE_IS_SAME;
}

static void check_job_deinit(struct job *job)
{
	struct module *module = ((struct check_job *)job)->module;
	struct module_table *table = module->table;

	module_release(module);
	module_table_free(table);
}

static void check_later(struct module *module)
{
	struct check_job job = {
		{run_check, check_job_deinit, .resource = module->file.stamp.device},
		module_hold(module)};

	module->table->extra_references++;
	job_post(xmemdup(&job, sizeof(job)));
}

void module_table_trim(struct module_table *table, uint64_t time_ns)
{
	SCOPED(vec_deinit) module_vec unwanted = {0};
	SCOPED(vec_deinit) module_vec idle = {0};

	take_unwanted(table, time_ns, &unwanted, &idle);
	if (part_twins(table)) {
		idle.count = 0;
		take_unwanted(table, time_ns, &unwanted, &idle);
	}
	vec_foreach (module, &unwanted)
		module_free(*module);
	if (table->options.live && time_ns - table->checked_ns >= CHECK_EVERY_NS) {
		table->checked_ns = time_ns;
		vec_foreach (module, &idle)
			if ((*module)->opened_ns)
				check_later(*module);
	}
	idmap_foreach (entry, &table->by_stamp) {
		struct module *module = idmap_pointer(entry);

		if (module->names_size && module->named_ns + MODULE_IDLE_NS < time_ns)
			module_drop_names(module);
	}
}
