#include "symbolize/process/module_table.h"

#include "base/clock.h"
#include "base/hash.h"
#include "symbolize/binary/debuginfod.h"
#include "symbolize/binary/function_index.h"
#include "symbolize/budget.h"
#include "symbolize/elf/elf_file.h"

/* A file that changed longer ago than this is not what a sample of a moment ago ran before. */
#define RECENT_CHANGE_NS (5 * NS_PER_SECOND)

static uint64_t stamp_key(const struct module *module)
{
	return hash_bytes(SPAN_OF_OBJECT(module->file.stamp));
}

void module_drop_binary(struct module *module)
{
	struct module_table *table = module->table;

	if (idmap_get_pointer(&table->by_stamp, stamp_key(module)) == module)
		idmap_remove(&table->by_stamp, stamp_key(module));
	if (idmap_get_pointer(&table->by_fingerprint, module->fingerprint) == module)
		idmap_remove(&table->by_fingerprint, module->fingerprint);
	table->names_size -= module->names_size;
	module->names_size = 0;
	binary_free(TAKE(module->binary));
	module_release_after_naming(TAKE(module->twin));
	error_free(TAKE(module->problem));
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

bool module_has_stalled(const struct module *module)
{
	return module->has_stalled;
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

/* What a job needs to know of a live module. It may outlive that. */
struct file_facts {
	struct live_file file; /* with a reference to the root */
	char *path;
};

static struct file_facts facts_of(const struct module *module)
{
	return (struct file_facts){{NULL, pin_hold(module->file.root), module->file.stamp},
				   xstrdup(module->wanted.path)};
}

static void facts_deinit(struct file_facts *facts)
{
	live_file_close(&facts->file);
	free(facts->path);
}

struct read_job {
	struct job job;
	struct file_facts facts;
	struct naming_options naming;
	struct binary *binary;
	uint64_t fingerprint;
	bool is_outdated;
};

static void run_read(struct job *base)
{
	struct read_job *job = (struct read_job *)base;
	struct live_file *file = &job->facts.file;
	struct file_stamp now;

	error_free(binary_open_mapped(TAKE(file->mapping), job->facts.path, file->root,
				      file->stamp.device, &job->naming, &job->binary));
	if (!job->binary)
		return;
	job->fingerprint = binary_fingerprint(job->binary);
	binary_set_identity(job->binary, hash_bytes_stable(SPAN_OF_OBJECT(file->stamp)) ^
						 hash_bytes_stable(binary_build_id(job->binary)));

	/* `cp` over a program keeps its inode, so the file that we hold becomes another program. */
	job->is_outdated =
		live_file_check(file, job->facts.path, &now) == FILE_HAS_CHANGED &&
		(now.size != file->stamp.size || now.written_ns != file->stamp.written_ns) &&
		now.changed_ns + RECENT_CHANGE_NS > realtime_ns();
	if (job->is_outdated)
		binary_free(TAKE(job->binary));
}

static void unmap(void *mapping)
{
	mapped_file_free(mapping);
}

static void read_job_deinit(struct job *base)
{
	struct read_job *job = (struct read_job *)base;

	if (job->facts.file.mapping)
		job_dispose(unmap, TAKE(job->facts.file.mapping));
	binary_free(job->binary);
	facts_deinit(&job->facts);
	vec_deinit(&job->naming.debug_dirs);
}

static void read_live_file(struct module *module)
{
	struct module_table *table = module->table;
	SCOPED(job_release) struct read_job *job = xmalloc(sizeof(*job));

	*job = (struct read_job){{run_read, read_job_deinit, .resource = module->file.stamp.device},
				 facts_of(module),
				 naming_options_copy(table->options.naming)};
	job->facts.file.mapping = TAKE(module->file.mapping);
	bool is_read = job_call(&job->job);
	if (!is_read || job->is_outdated) {
		module_table_disown(module);

		/* If it was only touched, its processes still run, and /proc leads to it again. */
		if (is_read)
			job_ask_for_retry();
		return;
	}
	module->binary = TAKE(job->binary);
	module->fingerprint = job->fingerprint;
	if (module->binary)
		idmap_put_pointer(&table->by_stamp, stamp_key(module), module);
}

static void *hash_content(struct binary *binary)
{
	return xmemdup(&(uint64_t){binary_content_hash(binary) | 1}, sizeof(uint64_t));
}

/* 0 if its file does not answer. */
static uint64_t content_hash_of(struct module *module)
{
	AUTO(free) void *hash = NULL;

	if (!module->content_hash && binary_examine(module->binary, hash_content, free, &hash))
		module->content_hash = *(uint64_t *)hash;
	return module->content_hash;
}

static void adopt_twin(struct module *module, struct module *twin)
{
	module->twin = module_hold(twin);
	twin->passive_count++;
}

/* One user's file never stands in for another's, whom that user could mislead by changing it. */
static void share_with_copy(struct module *module)
{
	struct idmap *index = &module->table->by_fingerprint;
	struct module *copy = idmap_get_pointer(index, module->fingerprint);

	if (!copy || !module_is_in_use(copy) || copy->is_gone)
		idmap_put_pointer(index, module->fingerprint, module);
	else if ((!copy->file.stamp.owner || copy->file.stamp.owner == module->file.stamp.owner) &&
		 content_hash_of(copy) && content_hash_of(copy) == content_hash_of(module))
		adopt_twin(module, copy);
}

static void seek_live(struct module *module)
{
	struct module *same = idmap_get_pointer(&module->table->by_stamp, stamp_key(module));

	module->was_sought = true;
	if (is_vdso(module)) {
		read_our_vdso(module);
		return;
	}
	if (module->file.mapping && same &&
	    (same->file.mount_id == module->file.mount_id || !module_blocks_unmount(same)))
		adopt_twin(module, same);
	else if (module->file.mapping)
		read_live_file(module);
	if (module->binary)
		share_with_copy(module);
}

static void seek_recorded(struct module *module)
{
	struct module_table *table = module->table;
	bool has_id = module->wanted.build_id.size;

	module_drop_binary(module);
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
	} else if (!module->was_sought) {
		seek_live(module);
	}
	return module_known_binary(module);
}

struct binary *module_known_binary(const struct module *module)
{
	while (module->twin)
		module = module->twin;
	return module->binary;
}

/*
 * A debug file that stands in for its binary has kept the addresses of the code, but not where that
 * lay in the file. A mapping of just its size can only be that code.
 */
static bool find_absent_code(const struct module *module, const struct binary *binary,
			     uint64_t *ret_vaddr)
{
	enum { LARGEST_PAGE_SIZE = 64 * 1024 };
	const GElf_Phdr *code = NULL;

	vec_foreach (segment, &binary_file(binary)->segments) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;
		if (code || segment->p_filesz >= segment->p_memsz)
			return false;
		code = segment;
	}

	/* The recording's machine may have had pages of any size that the binary allows. */
	for (uint64_t page = SMALLEST_PAGE_SIZE; code && page <= LARGEST_PAGE_SIZE; page *= 4) {
		*ret_vaddr = code->p_vaddr - code->p_vaddr % page;
		if (module->first_size - (code->p_vaddr % page + code->p_memsz) < page)
			return true;
		if (binary_file(binary)->header.e_machine != EM_AARCH64)
			break;
	}
	return false;
}

bool module_vaddr_of_offset(struct module *module, uint64_t file_offset, uint64_t *ret_vaddr)
{
	const struct binary *binary = module_binary(module);

	if (!binary)
		return false;

	if (!find_absent_code(module, binary, ret_vaddr))
		return binary_vaddr_of_offset(binary, file_offset, ret_vaddr);
	*ret_vaddr += file_offset - module->first_offset;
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

static void *request_debug_file(struct binary *binary)
{
	binary_expect_naming(binary);
	return NULL;
}

struct module *module_hold_for_naming(struct module *module)
{
	/* Read now, before the file can be written over. */
	struct binary *binary = module->table->options.live ? module_binary(module) : NULL;
	void *nothing;

	if (binary && download_is_possible())
		binary_examine(binary, request_debug_file, NULL, &nothing);
	module->passive_count++;
	return module_hold(module);
}

void module_release_after_naming(struct module *module)
{
	if (module)
		module->passive_count--;
	module_release(module);
}

struct place {
	uint64_t file_offset, elf_vaddr;
};

struct naming_job {
	struct binary_job base;
	struct file_facts facts; /* live, of a file */
	uint64_t fingerprint;
	VEC(struct place) places;
	struct module_names names;
	size_t names_size;
};

/* It may only have been touched, linked or deleted. */
static bool was_written_over(struct naming_job *job)
{
	struct file_stamp now;

	return job->facts.path &&
	       live_file_check(&job->facts.file, job->facts.path, &now) != FILE_IS_SAME &&
	       binary_fingerprint(job->base.binary) != job->fingerprint;
}

static void run_naming(struct job *base)
{
	struct naming_job *job = (struct naming_job *)base;
	struct binary *binary = job->base.binary;
	SCOPED(vec_deinit) named_frame_vec found = {0};
	SCOPED(function_index_deinit) struct function_index functions = {0};

	if (was_written_over(job))
		job->places.count = job->names.segments.count = 0;
	vec_foreach (place, &job->places) {
		binary_name_address(binary, place->elf_vaddr, &found);
		frame_names_add(&job->names.frames, place->file_offset, &found);
		if (found.count && found.items[0].name.size)
			continue;
		if (!functions.file)
			function_index_init(&functions, binary);
		*idmap_slot(&job->names.function_starts, place->file_offset) =
			function_index_find(&functions, place->elf_vaddr);
	}
	vec_foreach (segment, &job->names.segments)
		segment->level = binary_name_level(binary);
	binary_release_pages(binary);
	job->names_size = binary_names_size(binary);
}

static void naming_job_deinit(struct job *base)
{
	struct naming_job *job = (struct naming_job *)base;

	facts_deinit(&job->facts);
	vec_deinit(&job->places);
	module_names_deinit(&job->names);
	binary_job_deinit(base);
}

static void *drop_names(struct binary *binary)
{
	binary_drop_names(binary);
	return NULL;
}

void module_drop_names(struct module *module)
{
	void *nothing;

	if (!binary_examine(module->binary, drop_names, NULL, &nothing))
		return;
	module->table->names_size -= module->names_size;
	module->names_size = 0;
}

static void account_for_names(struct module *owner, size_t names_size)
{
	struct module_table *table = owner->table;

	table->names_size += names_size - owner->names_size;
	owner->names_size = names_size;
	owner->named_ns = monotonic_ns();

	/*
	 * The newest goes, not the oldest: each interval names much the same binaries in turn, and
	 * evicting the oldest would evict every one just before it is needed.
	 */
	if (table->names_size > budget_bytes(BUDGET_SYMBOLS)) {
		budget_bind(BUDGET_SYMBOLS);
		module_drop_names(owner);
	}
}

void module_names_deinit(struct module_names *names)
{
	frame_names_deinit(&names->frames);
	idmap_deinit(&names->function_starts);
	vec_deinit(&names->segments);
}

static const struct segment *find_segment(const struct module_names *names, uint64_t file_offset)
{
	vec_foreach (segment, &names->segments)
		if (file_offset - segment->file_offset < segment->size)
			return segment;
	return NULL;
}

struct segment module_names_segment(const struct module_names *names, uint64_t file_offset)
{
	const struct segment *segment = find_segment(names, file_offset);

	return segment ? *segment : UNREAD_SEGMENT;
}

bool module_name_offsets(struct module *module, const u64_vec *file_offsets,
			 struct module_names *ret)
{
	struct binary *binary = module_binary(module);
	struct module *owner = module;

	while (owner->twin)
		owner = owner->twin;

	SCOPED(job_release) struct naming_job *job = xmalloc(sizeof(*job));

	*job = (struct naming_job){{{run_naming, naming_job_deinit}},
				   .fingerprint = owner->fingerprint};
	if (!binary)
		return !module->has_stalled;
	if (owner->opened_ns)
		job->facts = facts_of(owner);
	vec_foreach (offset, file_offsets) {
		struct place place = {*offset};

		if (!module_vaddr_of_offset(module, *offset, &place.elf_vaddr))
			continue;
		vec_push(&job->places, place);
		struct segment segment;
		if (!find_segment(&job->names, *offset) &&
		    binary_find_segment(binary, place.elf_vaddr, *offset, &segment))
			vec_push(&job->names.segments, segment);
	}
	if (!binary_call(binary, &job->base))
		return false;
	*ret = job->names;
	job->names = (struct module_names){0};
	if (module->table->options.live)
		account_for_names(owner, job->names_size);
	return true;
}

void module_finish_naming(struct module *module)
{
	/* A recording is named once, and may have more binaries than we may have mapped. */
	if (!module->table->options.live) {
		module_drop_binary(module);
		module->was_sought = false;
	}
}
