#include "symbolize/process/module.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/hash.h"
#include "base/locked.h"
#include "symbolize/elf/elf_file.h"
#include "symbolize/process/module_file.h"

enum {
	MAX_IDLE_MODULES = 128,
	LIVE_NAMES_BUDGET = 8 * 1024 * 1024,
};

#define MAX_IDLE_NS (300 * NS_PER_SECOND)

/* A container's file keeps its file system busy, so it goes sooner. */
#define MAX_CONTAINER_IDLE_NS (5 * NS_PER_SECOND)

struct module {
	struct module_table *table;
	uint64_t key;
	struct recorded_file wanted;
	uint64_t first_offset, first_size; /* of the mapping that it was first seen in */
	atomic_size_t references;

	/* Under the table's lock. */
	struct module_file offered; /* opened, and not yet read */
	bool is_settled;	    /* there is no better file to be had */
	uint64_t used_ns;

	/* The owning thread's. */
	struct binary *binary;
	struct pin *root;    /* which the binary borrows */
	struct module *twin; /* has the binary instead: the same file, known by another identity */
	uint64_t file_key;
	int file_fd; /* live: tells whether the file was since changed or deleted */
	bool was_sought;
	struct error *problem;
	size_t names_size;
	uint64_t named_ns;
};

typedef VEC(struct module *) module_vec;

struct module_table {
	struct tracker_options options;
	pthread_mutex_t lock;
	struct idmap by_key; /* under the lock */
	module_vec all;	     /* under the lock; also those that have lost their key */

	struct idmap by_file; /* those that have a binary, by file_key */
	size_t names_size;

	/* For a recording. */
	int symfs_fd;
	bool trusts_vdso;
	struct interner listed_paths;
	VEC(struct build_id) listed_ids;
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

static void drop_binary(struct module *module)
{
	struct module_table *table = module->table;

	if (idmap_get_pointer(&table->by_file, module->file_key) == module)
		idmap_remove(&table->by_file, module->file_key);
	table->names_size -= module->names_size;
	module->names_size = 0;
	binary_free(TAKE(module->binary));
	pin_release(TAKE(module->root));
	module_release(TAKE(module->twin));
	error_free(TAKE(module->problem));
	if (module->file_fd >= 0)
		close(TAKE_FD(module->file_fd));
}

static void module_free(struct module *module)
{
	drop_binary(module);
	module_file_close(&module->offered);
	free((char *)module->wanted.path);
	free(module);
}

void module_table_free(struct module_table *table)
{
	if (!table)
		return;
	vec_foreach (module, &table->all)
		module_release(TAKE((*module)->twin));
	vec_foreach (module, &table->all)
		module_free(*module);
	if (table->symfs_fd >= 0)
		close(table->symfs_fd);
	vec_deinit(&table->all);
	vec_deinit(&table->listed_ids);
	idmap_deinit(&table->by_key);
	idmap_deinit(&table->by_file);
	interner_deinit(&table->listed_paths);
	pthread_mutex_destroy(&table->lock);
	free(table);
}

struct module *module_hold(struct module *module)
{
	if (module)
		module->references++;
	return module;
}

void module_release(struct module *module)
{
	if (module)
		module->references--;
}

static bool is_vdso(const struct module *module)
{
	return !strcmp(module->wanted.path, "[vdso]");
}

static bool is_file(const struct module *module)
{
	return module->wanted.path[0] == '/';
}

bool module_is_memfd(const struct module *module)
{
	return span_starts_with(span_of(module->wanted.path), SPAN("/memfd:"));
}

const char *module_path(const struct module *module)
{
	return module->wanted.path;
}

/* Changes when the file is written to. */
static uint64_t key_of_file(int fd)
{
	struct stat status;

	if (fstat(fd, &status))
		return 0;

	uint64_t parts[] = {status.st_dev, status.st_ino, (uint64_t)status.st_size,
			    (uint64_t)status.st_mtim.tv_sec, (uint64_t)status.st_mtim.tv_nsec};
	return hash_bytes(SPAN_OF_OBJECT(parts));
}

/* -1 if it has none. */
static int held_file(const struct module *module)
{
	return module->file_fd >= 0 ? module->file_fd : module->offered.fd;
}

/* `cp` over a program keeps its inode, so the file that we hold becomes another program. */
static bool was_written_to(const struct module *module)
{
	return held_file(module) >= 0 && key_of_file(held_file(module)) != module->file_key;
}

static struct module *find_or_add(struct module_table *table, const struct perf_mmap *mmap)
{
	struct span path = mapped_path(mmap);

	/* A 32-bit process has a vdso of its own. */
	if (span_equal(path, SPAN("[vdso]")) && mmap->start <= UINT32_MAX)
		path = SPAN("[vdso32]");

	uint64_t parts[] = {hash_bytes(path), mmap->build_id.size ? hash_bytes(mmap->build_id) : 0,
			    mmap->device, mmap->inode, mmap->inode_generation};
	uint64_t key = hash_bytes(SPAN_OF_OBJECT(parts));
	struct module *module = idmap_get_pointer(&table->by_key, key);

	if (module && !was_written_to(module))
		return module;

	module = xmalloc(sizeof(*module));
	*module = (struct module){
		.table = table,
		.key = key,
		.wanted = {xasprintf("%.*s", SPAN_ARG(path)), build_id_of(mmap->build_id),
			   mmap->inode, mmap->inode_generation},
		.first_offset = mmap->file_offset,
		.first_size = mmap->size,
		.offered.fd = -1,
		.file_fd = -1,
	};
	module->is_settled = !table->options.live || !is_file(module);
	idmap_put_pointer(&table->by_key, key, module);
	vec_push(&table->all, module);
	return module;
}

static void offer_file(struct module *module, struct module_file file)
{
	uint64_t file_key = key_of_file(file.fd);

	{
		LOCKED(&module->table->lock);
		if (file.fd >= 0 && !module->is_settled) {
			struct module_file earlier = module->offered;

			module->offered = file;
			module->file_key = file_key;
			module->is_settled = file.is_certain;
			file = earlier;
		}
	}
	module_file_close(&file);
}

struct module *module_table_get(struct module_table *table, const struct perf_record *record,
				pid_t relative)
{
	struct module *module;
	bool is_settled;

	{
		LOCKED(&table->lock);
		module = module_hold(find_or_add(table, &record->mmap));
		is_settled = module->is_settled;
		if (record->time_ns > module->used_ns)
			module->used_ns = record->time_ns;
	}

	if (!is_settled)
		offer_file(module, module_file_open((pid_t)record->tid, relative, &record->mmap));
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

static bool is_wanted_build(const struct module *module, const struct binary *binary)
{
	return !module->wanted.build_id.size ||
	       build_id_matches(&module->wanted.build_id, binary_build_id(binary));
}

static void read_our_vdso(struct module *module)
{
	AUTO(binary_free) struct binary *binary = NULL;

	error_free(binary_open_vdso(module->table->options.naming, &binary));
	if (binary && is_wanted_build(module, binary))
		module->binary = TAKE(binary);
}

static struct error *read_file(const struct module *module, int fd, const struct pin *root,
			       struct binary **ret)
{
	struct binary_source source = {fcntl(fd, F_DUPFD_CLOEXEC, 0), module->wanted.path,
				       pin_fd(root)};

	return binary_open(source, module->table->options.naming, ret);
}

static void read_offered_file(struct module *module, struct module_file *file)
{
	struct module_table *table = module->table;
	uint64_t file_key = key_of_file(file->fd);
	struct module *twin = idmap_get_pointer(&table->by_file, file_key);
	AUTO(binary_free) struct binary *binary = NULL;

	if (!twin) {
		error_free(read_file(module, file->fd, file->root, &binary));
		if (!binary)
			return;
	}

	LOCKED(&table->lock);
	module->is_settled = is_wanted_build(module, twin ? twin->binary : binary);
	if (module->is_settled) {
		module->file_key = file_key;
		module->file_fd = TAKE_FD(file->fd);
		module->twin = module_hold(twin);
	}
	if (module->is_settled && !twin) {
		module->binary = TAKE(binary);
		module->root = TAKE(file->root);
		idmap_put_pointer(&table->by_file, file_key, module);
	}
}

static void seek_live(struct module *module)
{
	if (is_vdso(module) && !module->was_sought)
		read_our_vdso(module);
	module->was_sought = true;

	SCOPED(module_file_close) struct module_file file;
	{
		LOCKED(&module->table->lock);
		file = module->offered;
		module->offered = (struct module_file){.fd = -1};
	}
	if (file.fd >= 0)
		read_offered_file(module, &file);
}

static void seek_recorded(struct module *module)
{
	struct module_table *table = module->table;
	bool has_id = module->wanted.build_id.size;

	drop_binary(module);
	module->was_sought = true;
	if (is_vdso(module) && (has_id || table->trusts_vdso))
		read_our_vdso(module);
	if (module->binary || !(is_file(module) || has_id))
		return;

	module->problem = recorded_file_open(&module->wanted, table->symfs_fd,
					     table->options.naming, &module->binary);
	if (!is_file(module))
		error_free(TAKE(module->problem));
}

/* Build ids follow the samples in a file, so one that is read from a pipe tells them late. */
static void adopt_listed_build_id(struct module *module)
{
	struct module_table *table = module->table;
	uint32_t number;

	if (module->wanted.build_id.size || !table->listed_ids.count ||
	    !interner_find(&table->listed_paths, span_of(module->wanted.path), &number))
		return;
	module->wanted.build_id = table->listed_ids.items[number];
	if (module->wanted.build_id.size)
		module->was_sought = false;
}

struct binary *module_binary(struct module *module)
{
	if (!module->table->options.live) {
		adopt_listed_build_id(module);
		if (!module->was_sought)
			seek_recorded(module);
	} else if (!module->binary && !module->twin) {
		seek_live(module);
	}
	return module_known_binary(module);
}

struct binary *module_known_binary(const struct module *module)
{
	return module->twin ? module->twin->binary : module->binary;
}

/*
 * A debug file that stands in for its binary has kept the addresses of the code, but not where that
 * lay in the file. A mapping of just its size can only be that code.
 */
static const GElf_Phdr *absent_code_segment(const struct module *module,
					    const struct binary *binary)
{
	const GElf_Phdr *found = NULL;

	vec_foreach (segment, &binary_file(binary)->segments) {
		uint64_t span = segment->p_vaddr % ARCH_PAGE_SIZE + segment->p_memsz;

		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		if (found || segment->p_filesz >= segment->p_memsz ||
		    module->first_size - span >= ARCH_PAGE_SIZE)
			return NULL;
		found = segment;
	}
	return found;
}

bool module_vaddr_of_offset(struct module *module, uint64_t file_offset, uint64_t *ret_vaddr)
{
	const struct binary *binary = module_binary(module);

	if (!binary)
		return false;

	const GElf_Phdr *absent = absent_code_segment(module, binary);
	if (!absent)
		return binary_vaddr_of_offset(binary, file_offset, ret_vaddr);
	*ret_vaddr = absent->p_vaddr - absent->p_vaddr % ARCH_PAGE_SIZE +
		     (file_offset - module->first_offset);
	return true;
}

struct span module_build_id(struct module *module)
{
	struct binary *binary = module_binary(module);
	const struct build_id *id = &module->wanted.build_id;

	return binary ? binary_build_id(binary) : (struct span){id->bytes, id->size};
}

const char *module_problem(const struct module *module)
{
	return module->problem ? module->problem->text : NULL;
}

void module_expect_naming(struct module *module)
{
	struct binary *binary = module->table->options.live ? module_binary(module) : NULL;

	if (binary)
		binary_expect_naming(binary);
}

bool module_begin_naming(struct module *module)
{
	AUTO(binary_free) struct binary *now = NULL;
	struct binary *then = module_binary(module);

	if (!then || module->file_fd < 0 || !was_written_to(module))
		return then;

	/* It may only have been touched. */
	error_free(read_file(module, module->file_fd, NULL, &now));
	return now && binary_build_id(then).size &&
	       span_equal(binary_build_id(then), binary_build_id(now));
}

static void drop_names(struct module *module)
{
	binary_drop_names(module->binary);
	module->table->names_size -= module->names_size;
	module->names_size = 0;
}

void module_finish_naming(struct module *module)
{
	struct module_table *table = module->table;
	struct module *owner = module->twin ?: module;

	/* A recording is named once, and may have more binaries than we may have files open. */
	if (!table->options.live) {
		drop_binary(module);
		module->was_sought = false;
	}
	if (!owner->binary)
		return;
	table->names_size -= owner->names_size;
	binary_release_pages(owner->binary);
	owner->names_size = binary_names_size(owner->binary);
	table->names_size += owner->names_size;
	owner->named_ns = monotonic_ns();

	/*
	 * The newest goes, not the oldest: each interval names much the same binaries in turn, and
	 * evicting the oldest would evict every one just before it is needed.
	 */
	if (table->names_size > LIVE_NAMES_BUDGET)
		drop_names(owner);
}

static bool is_worth_keeping(const struct module *module, uint64_t idle_ns)
{
	int fd = held_file(module);
	struct stat status;

	if (!module->table->options.live)
		return true;
	if (fd >= 0 && (fstat(fd, &status) || !status.st_nlink))
		return false;
	return idle_ns <
	       (module->root || module->offered.root ? MAX_CONTAINER_IDLE_NS : MAX_IDLE_NS);
}

static int compare_latest_first(const void *left, const void *right)
{
	const struct module *const *a = left, *const *b = right;

	return COMPARE((*b)->used_ns, (*a)->used_ns);
}

/* Moves the modules that should go out of the table. The lock is held. */
static void take_unwanted(struct module_table *table, uint64_t time_ns, module_vec *unwanted)
{
	SCOPED(vec_deinit) module_vec idle = {0};
	size_t kept = 0;

	vec_foreach (item, &table->all) {
		struct module *module = *item;

		if (module->references && module->used_ns < time_ns)
			module->used_ns = time_ns;
		if (module->used_ns >= time_ns)
			table->all.items[kept++] = module;
		else if (is_worth_keeping(module, time_ns - module->used_ns))
			vec_push(&idle, module);
		else
			vec_push(unwanted, module);
	}
	table->all.count = kept;

	if (idle.count > MAX_IDLE_MODULES)
		vec_sort(&idle, compare_latest_first);
	for (size_t i = 0; i < idle.count; i++)
		vec_push(i < MAX_IDLE_MODULES ? &table->all : unwanted, idle.items[i]);
	vec_foreach (module, unwanted)
		if (idmap_get_pointer(&table->by_key, (*module)->key) == *module)
			idmap_remove(&table->by_key, (*module)->key);
}

void module_table_trim(struct module_table *table, uint64_t time_ns)
{
	SCOPED(vec_deinit) module_vec unwanted = {0};

	{
		LOCKED(&table->lock);
		take_unwanted(table, time_ns, &unwanted);
	}
	vec_foreach (module, &unwanted)
		module_free(*module);

	idmap_foreach (entry, &table->by_file) {
		struct module *module = idmap_pointer(entry);

		if (module->names_size && module->named_ns + MAX_IDLE_NS < time_ns)
			drop_names(module);
	}
}

bool module_examine(struct module *module, binary_examiner *examine, void (*discard)(void *answer),
		    void **ret)
{
	struct binary *binary = module_binary(module);

	if (!binary)
		return false;
	*ret = examine(binary);
	binary_release_pages(binary);
	return true;
}
