#include "import/v8/libraries.h"

#include <fcntl.h>
#include <gelf.h>

#include "base/log.h"
#include "base/quantity.h"
#include "base/range_map.h"
#include "symbolize/process/module_file.h"

enum { MAX_OPEN_BINARIES = 256, MAX_NAMED_ADDRESSES = 1 << 20 };

struct library {
	string_id path;
	uint64_t start;
	uint64_t size; /* to the end of its last executable mapping */
	bool is_tried;
	struct binary *binary;
};

struct v8_libraries {
	struct text_reader *reader;
	int symfs_fd;
	VEC(struct library) all;
	struct range_map places; /* values are places in `all` */
	size_t open_count;

	struct idmap runs; /* by address: the first place in `frames`, and a count */
	u32_vec frames;

	struct error *first_problem;
	size_t problem_count;
};

struct v8_libraries *v8_libraries_new(struct text_reader *reader)
{
	struct v8_libraries *libraries = xcalloc(1, sizeof(*libraries));
	const char *symfs = reader->job->options->naming.symfs;

	libraries->reader = reader;
	libraries->symfs_fd = symfs ? open(symfs, O_PATH | O_DIRECTORY | O_CLOEXEC) : -1;
	return libraries;
}

void v8_libraries_free(struct v8_libraries *libraries)
{
	if (!libraries)
		return;
	vec_foreach (library, &libraries->all)
		binary_free(library->binary);
	vec_deinit(&libraries->all);
	range_map_deinit(&libraries->places);
	idmap_deinit(&libraries->runs);
	vec_deinit(&libraries->frames);
	error_free(libraries->first_problem);
	if (libraries->symfs_fd >= 0)
		close(libraries->symfs_fd);
	free(libraries);
}

static void forget_names(struct v8_libraries *libraries)
{
	idmap_deinit(&libraries->runs);
	libraries->frames.count = 0;
}

void v8_libraries_add(struct v8_libraries *libraries, struct span path, uint64_t start,
		      uint64_t end)
{
	struct library library = {profile_intern(libraries->reader->profile, path), start};
	struct library *last = libraries->all.count ? &vec_last(&libraries->all) : NULL;

	/* A file has a record for each of its executable mappings, in order. */
	if (!last || last->path != library.path || last->start != start)
		vec_push(&libraries->all, library);
	vec_last(&libraries->all).size = end - start;
	range_map_put(&libraries->places, (struct range){start, end, libraries->all.count - 1});
	forget_names(libraries);
}

/* A log has no build ids. That its code ends on the same page is our sign of the same file. */
static bool has_code_ending_at(struct binary *binary, uint64_t size)
{
	static const uint64_t page_sizes[] = {4 << 10, 16 << 10, 64 << 10};
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(binary_elf(binary), i, &segment); i++) {
		if (segment.p_type != PT_LOAD || !(segment.p_flags & PF_X))
			continue;
		for (size_t p = 0; p < ARRAY_SIZE(page_sizes); p++)
			if (((segment.p_offset + segment.p_filesz - 1) | (page_sizes[p] - 1)) + 1 ==
			    size)
				return true;
	}
	return false;
}

static struct error *open_library(struct v8_libraries *libraries, struct library *library)
{
	const struct naming_options *options = &libraries->reader->job->options->naming;
	const char *path = profile_string(libraries->reader->profile, library->path).data;
	AUTO(binary_free) struct binary *binary = NULL;

	if (libraries->open_count >= MAX_OPEN_BINARIES)
		return error_new("%s: over %d files are sampled", path, MAX_OPEN_BINARIES);

	struct error *err = recorded_file_open(&(struct recorded_file){.path = path},
					       libraries->symfs_fd, options, &binary);
	if (err)
		return err;
	if (!has_code_ending_at(binary, library->size))
		return error_new("%s: not the file that was profiled", path);
	library->binary = TAKE(binary);
	libraries->open_count++;
	return NULL;
}

static struct binary *binary_of(struct v8_libraries *libraries, struct library *library)
{
	struct span path = profile_string(libraries->reader->profile, library->path);

	/* Such as [vdso], which is no file. */
	if (library->is_tried || span_starts_with(path, SPAN("[")))
		return library->binary;
	library->is_tried = true;

	AUTO(error_free) struct error *err = open_library(libraries, library);
	if (err && !libraries->problem_count++)
		libraries->first_problem = TAKE(err);
	return library->binary;
}

/* Appends to `frames`, innermost first. */
static void name_address(struct v8_libraries *libraries, uint64_t address)
{
	struct text_reader *reader = libraries->reader;
	SCOPED(vec_deinit) named_frame_vec found = {0};
	struct span path = SPAN("");
	uint64_t place = 0;
	uint64_t elf_vaddr = 0;

	if (range_map_find(&libraries->places, address, &place)) {
		struct library *library = &libraries->all.items[place];
		struct binary *binary = binary_of(libraries, library);

		path = profile_string(reader->profile, library->path);
		if (binary && binary_vaddr_of_offset(binary, address - library->start, &elf_vaddr))
			binary_name_address(binary, elf_vaddr, &found);
	}
	if (!found.count)
		vec_push(&libraries->frames, text_reader_module_frame(reader, path, FRAME_NATIVE));
	while (found.count) {
		struct named_frame frame = found.items[--found.count];

		frame.module = path;
		vec_push(&libraries->frames, text_reader_frame(reader, frame));
	}
}

void v8_libraries_add_callers(struct v8_libraries *libraries, uint64_t address)
{
	if (libraries->runs.count >= MAX_NAMED_ADDRESSES)
		forget_names(libraries);

	uint64_t *run = idmap_slot(&libraries->runs, address);
	if (!*run) {
		uint32_t first = (uint32_t)libraries->frames.count;

		name_address(libraries, address);
		*run = idmap_pair(first, (uint32_t)libraries->frames.count - first);
	}
	for (uint32_t i = 0; i < (uint32_t)*run; i++)
		text_reader_add_caller(libraries->reader,
				       libraries->frames.items[(*run >> 32) + i]);
}

void v8_libraries_warn(const struct v8_libraries *libraries)
{
	if (libraries->problem_count)
		log_warning(
			"%s: no names from %zu file%s (%s); --symfs DIR gives a folder with the "
			"recording machine's files",
			libraries->reader->job->name, libraries->problem_count,
			plural(libraries->problem_count), libraries->first_problem->text);
}
