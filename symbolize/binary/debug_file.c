#include "symbolize/binary/debug_file.h"

#include <limits.h>
#include <lzma.h>
#include <zlib.h>

#include "base/cursor.h"
#include "base/log.h"
#include "symbolize/dwarf/section.h"
#include "symbolize/elf/build_id.h"
#include "symbolize/target/target_root.h"

enum {
	CHUNK_SIZE = 256 * 1024,
	MAX_CHECKSUMMED_SIZE = INT32_MAX,
	MAX_MINI_SIZE = 64 * 1024 * 1024,
	MAX_MINI_DECODER_MEMORY = 128 * 1024 * 1024,
};

/* One search for one file. */
struct file_lookup {
	struct debug_search search;
	struct span build_id;
	uint32_t checksum;	     /* decides when there is no build id */
	const struct elf_file *own;  /* the file to better, or NULL */
	const struct dwo_link *link; /* if set, it alone decides */
	struct debug_file found;
	char *rejected_path;
};

void debug_file_deinit(struct debug_file *file)
{
	elf_file_free(TAKE(file->elf));
	free(TAKE(file->path));
}

static bool has_checksum(const struct elf_file *file, uint32_t wanted)
{
	uLong checksum = 0;

	if (file->bytes.size > MAX_CHECKSUMMED_SIZE)
		return false;
	for (size_t at = 0; at < file->bytes.size; at += CHUNK_SIZE) {
		struct span chunk = elf_file_read(file, file->bytes, at, CHUNK_SIZE);

		checksum = crc32_z(checksum, (const Bytef *)chunk.data, chunk.size);
	}
	return checksum == wanted;
}

/* A debuglink often leads to the binary itself first. */
static bool adds_names(const struct elf_file *file, const struct elf_file *own)
{
	return !own || debug_section_exists(file, ".debug_info") ||
	       (elf_file_section_of_type(file, SHT_SYMTAB) &&
		!elf_file_section_of_type(own, SHT_SYMTAB));
}

static bool is_wanted(const struct file_lookup *lookup, const struct elf_file *file)
{
	if (lookup->link)
		return split_file_has_unit(file, lookup->link->id);
	return lookup->build_id.size ? span_equal(file->build_id, lookup->build_id)
				     : has_checksum(file, lookup->checksum);
}

static void try_file(struct file_lookup *lookup, int root_fd, const char *path)
{
	if (lookup->found.elf)
		return;

	AUTO(close) int fd = target_root_open(root_fd, path);
	AUTO(elf_file_free) struct elf_file *file = NULL;

	if (fd < 0)
		return;
	error_free(elf_file_open(fd, &file));
	if (file && !adds_names(file, lookup->own))
		return;
	if (file && is_wanted(lookup, file))
		lookup->found = (struct debug_file){TAKE(file), xstrdup(path)};
	else if (!lookup->rejected_path)
		lookup->rejected_path = xstrdup(path);
}

/* Looks for `path` below each debug folder: the user's, the target's and ours. Frees it. */
static void try_debug_folders(struct file_lookup *lookup, char *path)
{
	AUTO(free) char *system_path = xasprintf(SYSTEM_DEBUG_FOLDER "/%s", path);

	vec_foreach (folder, &lookup->search.options->debug_dirs) {
		AUTO(free) char *given = xasprintf("%s/%s", *folder, path);

		/* The path may be the target's choice, so it must not lead out of the folder. */
		if (!strstr(path, "../"))
			try_file(lookup, -1, given);
	}
	if (lookup->search.root_fd >= 0)
		try_file(lookup, lookup->search.root_fd, system_path);
	if (!strstr(path, "../"))
		try_file(lookup, -1, system_path);
	free(path);
}

/* Frees `path`. */
static void try_in_target(struct file_lookup *lookup, char *path)
{
	try_file(lookup, lookup->search.root_fd, path);
	free(path);
}

static void try_build_id(struct file_lookup *lookup)
{
	if (lookup->build_id.size < 2)
		return;

	AUTO(free) char *name = build_id_name(lookup->build_id);
	try_debug_folders(lookup, xasprintf("%s.debug", name));
}

/* With its last slash; empty for a bare name. */
static struct span folder_of(const char *path)
{
	struct span whole = span_of(path);

	return span_slice(whole, 0, whole.size - span_basename(whole).size);
}

static struct cursor read_link(const struct elf_file *file, const char *section_name)
{
	const struct elf_section *section = elf_file_section(file, section_name);

	return cursor_over(section ? elf_file_read(file, section->bytes, 0, PATH_MAX) : SPAN(""));
}

/* Beside the binary, then in the debug folders. */
static void try_name(struct file_lookup *lookup, const char *binary_path, const char *name)
{
	struct span folder = folder_of(binary_path);

	try_in_target(lookup, xasprintf("%.*s%s", SPAN_ARG(folder), name));
	try_in_target(lookup, xasprintf("%.*s.debug/%s", SPAN_ARG(folder), name));
	span_drop_prefix(&folder, SPAN("/"));
	try_debug_folders(lookup, xasprintf("%.*s%s", SPAN_ARG(folder), name));
	try_debug_folders(lookup, xstrdup(name));
}

static void try_debuglink(struct file_lookup *lookup, const char *binary_path)
{
	struct cursor in = read_link(lookup->own, ".gnu_debuglink");
	struct span link = span_basename(cursor_string(&in));
	AUTO(free) char *name = xasprintf("%.*s", SPAN_ARG(link));

	cursor_skip(&in, -in.at % sizeof(uint32_t));
	lookup->checksum = cursor_u32(&in);
	if (!in.failed && link.size)
		try_name(lookup, binary_path, name);
}

static struct debug_file finish(struct file_lookup *lookup, const char *owner_path)
{
	if (!lookup->found.elf && lookup->rejected_path)
		log_warning("%s is ignored: it is damaged, or is not from the same build as %s",
			    lookup->rejected_path, owner_path);
	free(lookup->rejected_path);
	return lookup->found;
}

struct debug_file debug_file_find(struct debug_search search, const struct elf_file *binary,
				  const char *binary_path)
{
	struct file_lookup lookup = {search, binary->build_id, .own = binary};
	const char *name = span_basename(span_of(binary_path)).data;

	try_build_id(&lookup);
	try_debuglink(&lookup, binary_path);

	/* An unstripped copy, or a debug file that nothing links to. */
	if (binary->build_id.size && search.options->debug_dirs.count) {
		try_debug_folders(&lookup, xasprintf("%s.debug", name));
		try_debug_folders(&lookup, xstrdup(name));
	}
	return finish(&lookup, binary_path);
}

struct span debug_file_shared_id(const struct elf_file *dwarf)
{
	struct cursor in = read_link(dwarf, ".gnu_debugaltlink");

	cursor_string(&in);
	return cursor_bytes(&in, cursor_left(&in) <= MAX_BUILD_ID_SIZE ? cursor_left(&in) : 0);
}

struct debug_file debug_file_find_shared(struct debug_search search, const struct elf_file *dwarf,
					 const char *dwarf_path)
{
	struct file_lookup lookup = {search, debug_file_shared_id(dwarf)};
	struct cursor in = read_link(dwarf, ".gnu_debugaltlink");
	struct span link = cursor_string(&in);
	AUTO(free) char *path = xasprintf("%.*s", SPAN_ARG(link));
	struct span folder = path[0] == '/' ? SPAN("") : folder_of(dwarf_path);

	if (!lookup.build_id.size)
		return lookup.found;
	try_build_id(&lookup);
	try_in_target(&lookup, xasprintf("%.*s%s", SPAN_ARG(folder), path));
	try_debug_folders(&lookup,
			  xstrdup(strstr(path, ".dwz/") ?: span_basename(span_of(path)).data));
	return finish(&lookup, dwarf_path);
}

/* Where the compiler wrote it. A relative comp_dir counts from the binary. */
static char *dwo_path(struct dwo_link link, const char *binary_path)
{
	struct span folder = link.comp_dir[0] == '/' ? SPAN("") : folder_of(binary_path);

	if (link.name[0] == '/')
		return xstrdup(link.name);
	return xasprintf("%.*s%s/%s", SPAN_ARG(folder), link.comp_dir, link.name);
}

struct elf_file *debug_file_find_split(struct debug_search search, const char *binary_path,
				       struct dwo_link link, char **ret_refused)
{
	struct file_lookup lookup = {search, .link = &link};
	AUTO(free) char *package = xasprintf("%s.dwp", span_basename(span_of(binary_path)).data);
	const char *bare_name = span_basename(span_of(link.name)).data;

	try_name(&lookup, binary_path, package);
	try_in_target(&lookup, dwo_path(link, binary_path));
	if (link.name[0] != '/' && link.name != bare_name)
		try_name(&lookup, binary_path, link.name);
	try_name(&lookup, binary_path, bare_name);

	/* A binary may lie at the top of --symfs, whatever its path was. */
	if (search.options->symfs && search.root_fd >= 0) {
		try_file(&lookup, search.root_fd, package);
		try_file(&lookup, search.root_fd, bare_name);
	}
	*ret_refused = lookup.rejected_path;
	free(lookup.found.path);
	return lookup.found.elf;
}

struct debug_file debug_file_adopt(int fd, const char *origin, struct span build_id)
{
	AUTO(elf_file_free) struct elf_file *file = NULL;

	if (fd >= 0)
		error_free(elf_file_open(fd, &file));
	if (!file || !span_equal(file->build_id, build_id))
		return (struct debug_file){0};
	return (struct debug_file){TAKE(file), xstrdup(origin)};
}

struct elf_file *debug_file_unpack_mini(const struct elf_file *binary)
{
	const struct elf_section *section = elf_file_section(binary, ".gnu_debugdata");
	SCOPED(buffer_deinit) struct buffer image = {0};
	lzma_stream stream = LZMA_STREAM_INIT;
	struct elf_file *file = NULL;

	if (!section)
		return NULL;

	struct span packed = elf_file_read(binary, section->bytes, 0, MAX_MINI_SIZE);
	lzma_ret result = lzma_stream_decoder(&stream, MAX_MINI_DECODER_MEMORY, 0);

	stream.next_in = (const uint8_t *)packed.data;
	stream.avail_in = packed.size;
	while (result == LZMA_OK && image.size < MAX_MINI_SIZE) {
		stream.next_out = (uint8_t *)buffer_reserve(&image, CHUNK_SIZE);
		stream.avail_out = CHUNK_SIZE;
		result = lzma_code(&stream, LZMA_FINISH);
		image.size += CHUNK_SIZE - stream.avail_out;
	}
	lzma_end(&stream);
	if (result == LZMA_STREAM_END)
		error_free(elf_file_from_memory(&image, &file));
	return file;
}
