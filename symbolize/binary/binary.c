#include "symbolize/binary/binary.h"

#include <stdatomic.h>
#include <sys/auxv.h>
#include <sys/param.h>

#include "base/hash.h"
#include "base/log.h"
#include "symbolize/binary/name_cache.h"
#include "symbolize/binary/name_sources.h"
#include "symbolize/dwarf/section.h"
#include "symbolize/elf/gopclntab.h"
#include "symbolize/elf/symtab.h"
#include "symbolize/target/pin.h"

enum { MAX_WHOLE_SECTION_SIZE = 256 * 1024 * 1024 };
enum { FINGERPRINT_STEP = 256 * 1024, MOST_FINGERPRINTED = 16 * 1024 * 1024 };
enum { MOST_HASHED_WHOLE = 4 * 1024 * 1024 };

/* A debug section that was asked for whole. */
struct held_section {
	char *name;
	struct debug_section *section;
};

struct binary {
	struct naming_options options; /* a copy, since a job may outlive the original */
	char *path;
	uint64_t serial;
	struct elf_file *file;
	uint64_t identity;

	atomic_uint extra_references;
	atomic_bool is_busy;
	uint64_t device;
	struct pin *root;
	struct debug_set debug_files;
	VEC(struct held_section) held_sections;

	struct name_sources *sources; /* NULL until needed */
	struct name_cache cache;
	struct binary_attachment attachment;
	bool has_warned;
};

static struct binary *binary_new(struct elf_file *file, struct binary_source source,
				 const struct naming_options *options)
{
	static _Atomic uint64_t last_serial;
	struct binary *binary = xmalloc(sizeof(*binary));

	*binary = (struct binary){naming_options_copy(options), xstrdup(source.path), ++last_serial,
				  file};

	binary->debug_files =
		(struct debug_set){{&binary->options, source.root_fd}, file, binary->path};
	return binary;
}

struct error *binary_open(struct binary_source source, const struct naming_options *options,
			  struct binary **ret)
{
	struct elf_file *file;
	struct error *err = elf_file_open(source.fd, &file);

	close_on_exit(&source.fd);
	if (!err)
		*ret = binary_new(file, source, options);
	return error_wrap(err, "%s", source.path);
}

struct error *binary_open_mapped(struct mapped_file *mapping, const char *path, struct pin *root,
				 uint64_t device, const struct naming_options *options,
				 struct binary **ret)
{
	struct elf_file *file;
	struct error *err = elf_file_from_mapping(mapping, &file);

	if (err)
		return error_wrap(err, "%s", path);
	*ret = binary_new(file, (struct binary_source){-1, path, pin_fd(root)}, options);
	(*ret)->root = pin_hold(root);
	(*ret)->device = device;
	return NULL;
}

struct error *binary_open_vdso(const struct naming_options *options, struct binary **ret)
{
	const Elf64_Ehdr *header = (const Elf64_Ehdr *)getauxval(AT_SYSINFO_EHDR);
	struct buffer image = {0};
	struct elf_file *file;

	if (!header)
		return error_new("this kernel maps no vdso");

	/* The section headers come last. */
	buffer_add(&image, (struct span){(const char *)header,
					 header->e_shoff + header->e_shnum * sizeof(Elf64_Shdr)});

	struct error *err = elf_file_from_memory(&image, &file);

	if (err)
		return error_wrap(err, "[vdso]");
	*ret = binary_new(file, (struct binary_source){-1, "[vdso]", -1}, options);
	return NULL;
}

void binary_free(struct binary *binary)
{
	if (!binary || binary->extra_references--)
		return;
	if (binary->attachment.content)
		binary->attachment.free(binary->attachment.content);
	name_sources_free(binary->sources);
	name_cache_deinit(&binary->cache);
	vec_foreach (held, &binary->held_sections) {
		debug_section_free(held->section);
		free(held->name);
	}
	vec_deinit(&binary->held_sections);
	debug_set_deinit(&binary->debug_files);
	elf_file_free(binary->file);
	pin_release(binary->root);
	vec_deinit(&binary->options.debug_dirs);
	free(binary->path);
	free(binary);
}

bool binary_call(struct binary *binary, struct binary_job *job)
{
	binary->extra_references++;
	job->binary = binary;
	job->job.busy = &binary->is_busy;
	job->job.resource = binary->device;
	return job_call(&job->job);
}

void binary_job_deinit(struct job *job)
{
	binary_free(((struct binary_job *)job)->binary);
}

struct examination {
	struct binary_job base;
	binary_examiner *examine;
	void (*discard)(void *answer);
	void *answer;
};

static void run_examination(struct job *job)
{
	struct examination *examination = (struct examination *)job;

	examination->answer = examination->examine(examination->base.binary);
	binary_release_pages(examination->base.binary);
}

static void examination_deinit(struct job *job)
{
	const struct examination *examination = (struct examination *)job;

	if (examination->answer)
		examination->discard(examination->answer);
	binary_job_deinit(job);
}

bool binary_examine(struct binary *binary, binary_examiner *examine, void (*discard)(void *answer),
		    void **ret)
{
	SCOPED(job_release) struct examination *examination = xmalloc(sizeof(*examination));

	*examination =
		(struct examination){{{run_examination, examination_deinit}}, examine, discard};
	if (!binary_call(binary, &examination->base))
		return false;
	*ret = TAKE(examination->answer);
	return true;
}

struct binary_attachment *binary_attachment(struct binary *binary)
{
	return &binary->attachment;
}

static uint64_t hash_part(const struct elf_file *file, struct span part, uint64_t size,
			  uint64_t hash)
{
	for (uint64_t at = 0; at < part.size && at < size; at += FINGERPRINT_STEP)
		hash = hash_u64(hash) ^ hash_bytes(elf_file_read(file, part, at, FINGERPRINT_STEP));
	return hash;
}

uint64_t binary_fingerprint(const struct binary *binary)
{
	const struct elf_file *file = binary->file;
	uint64_t hash = hash_part(file, file->bytes, FINGERPRINT_STEP, 0);

	if (file->header.e_shoff < file->bytes.size)
		hash = hash_part(file, span_skip(file->bytes, file->header.e_shoff),
				 FINGERPRINT_STEP, hash);

	const uint32_t types[] = {SHT_SYMTAB, SHT_DYNSYM};
	for (size_t i = 0; i < ARRAY_SIZE(types); i++) {
		const struct elf_section *symbols = elf_file_section_of_type(file, types[i]);
		const struct elf_section *names =
			symbols ? elf_file_linked_section(file, symbols) : NULL;

		if (names)
			hash = hash_part(file, names->bytes, MOST_FINGERPRINTED,
					 hash_part(file, symbols->bytes, MOST_FINGERPRINTED, hash));
	}
	elf_file_release(file);
	return hash;
}

uint64_t binary_content_hash(const struct binary *binary)
{
	static const char *const names[] = {".eh_frame", ".debug_frame", ".gopclntab"};
	const struct elf_file *file = binary->file;
	uint64_t hash = file->bytes.size;
	uint64_t hashed_size = 0;

	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		const struct elf_section *section = elf_file_section(file, names[i]);

		if (section) {
			hash = hash_part(file, section->bytes, UINT64_MAX, hash);
			hashed_size += section->bytes.size;
		}
	}

	/* Reading all of a large file would push the target's own pages out of the cache. */
	if (file->bytes.size <= MOST_HASHED_WHOLE || hashed_size < FINGERPRINT_STEP / 4)
		hash = hash_part(file, file->bytes, UINT64_MAX, hash);
	return hash;
}

uint64_t binary_identity(const struct binary *binary)
{
	return binary->identity;
}

void binary_set_identity(struct binary *binary, uint64_t identity)
{
	binary->identity = identity;
}

const char *binary_path(const struct binary *binary)
{
	return binary->path;
}

struct span binary_build_id(const struct binary *binary)
{
	return binary->file->build_id;
}

uint64_t binary_serial(const struct binary *binary)
{
	return binary->serial;
}

struct Elf *binary_elf(struct binary *binary)
{
	return binary->file->elf;
}

const struct elf_file *binary_file(const struct binary *binary)
{
	return binary->file;
}

bool binary_vaddr_of_offset(const struct binary *binary, uint64_t file_offset, uint64_t *ret_vaddr)
{
	const GElf_Phdr *found = NULL;

	vec_foreach (segment, &binary->file->segments) {
		if (segment->p_type != PT_LOAD || !(segment->p_flags & PF_X))
			continue;

		/* A mapping starts on a page, which under lld and mold is before its segment. */
		uint64_t lead = segment->p_offset % (uint64_t)getpagesize();

		if (file_offset - segment->p_offset < segment->p_filesz ||
		    (!found && segment->p_offset - file_offset <= lead))
			found = segment;
	}
	if (found)
		*ret_vaddr = found->p_vaddr + (file_offset - found->p_offset);
	return found;
}

bool binary_find_segment(const struct binary *binary, uint64_t elf_vaddr, uint64_t file_offset,
			 struct segment *ret)
{
	uint64_t page_size = (uint64_t)getpagesize();

	vec_foreach (header, &binary->file->segments) {
		uint64_t start = header->p_vaddr - header->p_vaddr % page_size;
		uint64_t size = roundup(header->p_vaddr + header->p_memsz - start, page_size);

		if (header->p_type == PT_LOAD && header->p_flags & PF_X &&
		    elf_vaddr - start < size) {
			*ret = (struct segment){start, size, file_offset - (elf_vaddr - start)};
			return true;
		}
	}
	return false;
}

/* Each segment follows the one before in the file, at the first offset that agrees with its
 * address. */
static bool vaddr_in_debug_file(const struct elf_file *file, uint64_t file_offset,
				uint64_t *ret_vaddr)
{
	uint64_t end = 0;

	vec_foreach (header, &file->segments) {
		if (header->p_type != PT_LOAD)
			continue;
		if (header->p_flags & PF_W || !header->p_align)
			return false; /* it takes less room in the file than in memory */

		uint64_t start = end + (header->p_vaddr - end) % header->p_align;
		end = start + header->p_memsz;
		*ret_vaddr = header->p_vaddr + (file_offset - start);
		if (header->p_flags & PF_X && file_offset >= start && file_offset < end)
			return true;
	}
	return false;
}

static bool locate_from_load_base(const struct binary *binary, uint64_t distance,
				  uint64_t *ret_vaddr, struct segment *ret)
{
	const GElf_Phdr *first = NULL;

	vec_foreach (header, &binary->file->segments) {
		if (header->p_type != PT_LOAD)
			continue;
		first = first ?: header;
		*ret_vaddr = first->p_vaddr + distance;

		uint64_t within = *ret_vaddr - header->p_vaddr;
		if (within < header->p_memsz)
			return binary_find_segment(binary, *ret_vaddr, header->p_offset + within,
						   ret);
	}
	return false;
}

bool binary_locate_offset(const struct binary *binary, uint64_t file_offset, uint64_t *ret_vaddr,
			  struct segment *ret)
{
	bool has_code = false;

	if (file_offset & FROM_LOAD_BASE)
		return locate_from_load_base(binary, file_offset - FROM_LOAD_BASE, ret_vaddr, ret);
	vec_foreach (header, &binary->file->segments)
		has_code |= header->p_type == PT_LOAD && header->p_flags & PF_X &&
			    header->p_filesz == header->p_memsz;
	return (has_code ? binary_vaddr_of_offset(binary, file_offset, ret_vaddr)
			 : vaddr_in_debug_file(binary->file, file_offset, ret_vaddr)) &&
	       binary_find_segment(binary, *ret_vaddr, file_offset, ret);
}

static struct debug_section *hold_debug_section(struct binary *binary, const char *name)
{
	vec_foreach (held, &binary->held_sections) {
		if (!strcmp(held->name, name))
			return held->section;
	}

	const struct elf_file *file = debug_section_exists(binary->file, name)
					      ? binary->file
					      : debug_set_separate(&binary->debug_files);
	struct debug_section *section = file ? debug_section_open(file, name) : NULL;

	vec_push(&binary->held_sections, (struct held_section){xstrdup(name), section});
	return section;
}

bool binary_find_section(struct binary *binary, const char *name, struct binary_section *ret)
{
	if (span_starts_with(span_of(name), SPAN(".debug_"))) {
		struct debug_section *section = hold_debug_section(binary, name);

		*ret = (struct binary_section){
			debug_section_read(section, 0, MAX_WHOLE_SECTION_SIZE)};
		return section;
	}

	const struct elf_section *section = elf_file_section(binary->file, name);

	if (section)
		*ret = (struct binary_section){
			elf_file_read(binary->file, section->bytes, 0, UINT64_MAX),
			section->header.sh_addr,
		};
	return section;
}

void binary_release_pages(struct binary *binary)
{
	const struct elf_file *files[] = {binary->file, binary->debug_files.separate.file.elf,
					  binary->debug_files.shared.file.elf};

	if (binary->sources)
		name_sources_rest(binary->sources);
	for (size_t i = 0; i < ARRAY_SIZE(files); i++) {
		if (files[i])
			elf_file_release(files[i]);
	}
}

bool binary_find_symbol(struct binary *binary, const char *name, struct binary_symbol *ret)
{
	struct gopclntab go;
	GElf_Sym symbol;

	if (symtab_find(binary->file, SHT_DYNSYM, name, &symbol) ||
	    symtab_find(binary->file, SHT_SYMTAB, name, &symbol)) {
		*ret = (struct binary_symbol){symbol.st_value, symbol.st_size};
		return true;
	}
	return gopclntab_init(&go, binary->file) &&
	       gopclntab_find(&go, name, &ret->elf_vaddr, &ret->size);
}

/* `frames` is scratch space. */
static void learn_address(struct binary *binary, uint64_t elf_vaddr, named_frame_vec *frames)
{
	if (!binary->sources)
		binary->sources = name_sources_load(&binary->debug_files);
	name_sources_lookup(binary->sources, elf_vaddr, frames);
	name_cache_begin(&binary->cache, elf_vaddr);
	vec_foreach (frame, frames) {
		if (!binary->options.raw_names)
			frame->name = name_sources_tidy(binary->sources, frame->name);
		name_cache_add(&binary->cache, elf_vaddr, *frame);
	}
	frames->count = 0;

	const char *problem = name_sources_problem(binary->sources);

	if (problem && !binary->has_warned) {
		binary->has_warned = true;
		log_warning("%s: %s, so some inlined functions and lines are missing", binary->path,
			    problem);
	}
}

void binary_name_address(struct binary *binary, uint64_t elf_vaddr, named_frame_vec *ret)
{
	if (debug_set_has_news(&binary->debug_files)) {
		binary_drop_names(binary);
		name_cache_deinit(&binary->cache);
	}
	ret->count = 0;
	if (!name_cache_find(&binary->cache, elf_vaddr, ret)) {
		learn_address(binary, elf_vaddr, ret);
		name_cache_find(&binary->cache, elf_vaddr, ret);
	}
	vec_foreach (frame, ret)
		frame->module = span_of(binary->path);
}

void binary_expect_naming(struct binary *binary)
{
	debug_set_request(&binary->debug_files);
}

void binary_drop_names(struct binary *binary)
{
	name_sources_free(TAKE(binary->sources));
	binary_release_pages(binary);
}

size_t binary_names_size(const struct binary *binary)
{
	return binary->sources ? name_sources_size(binary->sources) : 0;
}

enum name_level binary_name_level(struct binary *binary)
{
	struct debug_set *files = &binary->debug_files;
	struct gopclntab go;

	debug_set_complete(files);
	if (debug_set_dwarf(files) || gopclntab_init(&go, binary->file))
		return NAMES_LINES;
	return debug_set_separate(files) || elf_file_section_of_type(binary->file, SHT_SYMTAB) ||
			       elf_file_section(binary->file, ".gnu_debugdata")
		       ? NAMES_SYMBOLS
		       : NAMES_EXPORTED;
}

char *binary_describe_names(struct binary *binary, bool *ret_is_stripped)
{
	struct debug_set *files = &binary->debug_files;
	struct gopclntab go;

	debug_set_complete(files);
	*ret_is_stripped = false;
	if (debug_set_separate(files))
		return xasprintf("%s (%s)", debug_set_dwarf(files) ? "DWARF" : ".symtab",
				 files->separate.file.path);
	if (debug_set_dwarf(files))
		return xstrdup("DWARF");
	if (gopclntab_init(&go, binary->file))
		return xstrdup(".gopclntab");
	if (elf_file_section_of_type(binary->file, SHT_SYMTAB))
		return xstrdup(".symtab");
	if (elf_file_section(binary->file, ".gnu_debugdata"))
		return xstrdup("MiniDebugInfo");
	*ret_is_stripped = true;
	return xstrdup(elf_file_section_of_type(binary->file, SHT_DYNSYM) ? ".dynsym only"
									  : "none");
}
