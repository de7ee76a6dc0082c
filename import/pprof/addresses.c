#include "import/pprof/addresses.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/log.h"
#include "base/quantity.h"
#include "profile/copier.h"
#include "profile/frame_name.h"
#include "symbolize/demangle.h"
#include "symbolize/process/module_file.h"
#include "symbolize/target/proc.h"

enum { MAX_MAPPINGS = 1 << 16, MAX_INLINED = 256 };

#define NO_MORE_FRAMES UINT32_MAX

struct naming {
	const struct addresses *addresses;
	struct text_reader *reader;
	struct idmap build_ids;	   /* by path: a string id of the new profile */
	struct idmap first_frames; /* by the address's frame: a place in `frames`, plus one */
	u32_vec frames; /* of each address in turn, outermost first, up to NO_MORE_FRAMES */
	struct error *first_problem;
	size_t problem_count;
};

static void naming_deinit(struct naming *naming)
{
	idmap_deinit(&naming->build_ids);
	idmap_deinit(&naming->first_frames);
	vec_deinit(&naming->frames);
	error_free(naming->first_problem);
}

void addresses_deinit(struct addresses *addresses)
{
	idmap_deinit(&addresses->symbols);
	vec_deinit(&addresses->mappings);
	range_map_deinit(&addresses->places);
}

/* Until it is named, a frame has only an address inside its instruction, and the one as written. */
void addresses_add_caller(struct addresses *addresses, struct text_reader *reader, uint64_t address,
			  bool is_return_address)
{
	struct frame frame = {.address = address - is_return_address, .function_start = address};

	addresses->has_frames = true;
	text_reader_add_caller(reader, profile_intern_frame(reader->profile, frame));
}

void addresses_read_symbols(struct addresses *addresses, struct text_reader *reader)
{
	for (struct span line; text_reader_line(reader, &line);) {
		struct span word = take_first_word(&line);
		uint64_t address = 0, echo = 0;

		if (span_equal(word, SPAN("---")))
			return;
		if (!word.size || span_contains(word, SPAN("=")))
			continue;
		if (!parse_hex(word, &address))
			text_reader_skip_line(reader);
		else if (line.size && !(parse_hex(line, &echo) && echo == address))
			*idmap_slot(&addresses->symbols, address) =
				profile_intern(reader->profile, line);
	}
}

/* A line that the input ends in may have lost part of its path, unless that is like "[vdso]". */
void addresses_read_maps(struct addresses *addresses, struct text_reader *reader)
{
	for (struct span line; text_reader_line(reader, &line);) {
		struct perf_mmap mmap;

		line = span_trim(line);
		if (!line.size || span_starts_with(line, SPAN("build=")))
			continue;
		if (!process_parse_mapping(line, &mmap) || mmap.path.size >= PATH_MAX ||
		    (stream_line_is_unfinished(reader->job->in) && mmap.executable &&
		     !span_ends_with(line, SPAN("]")))) {
			text_reader_skip_line(reader);
		} else if (addresses->mappings.count == MAX_MAPPINGS) {
			text_reader_fail(reader, "more mappings of code than the limit of %s",
					 format_count(MAX_MAPPINGS).text);
		} else if (mmap.executable && mmap.size <= UINT64_MAX - mmap.start) {
			string_id path =
				profile_intern(reader->profile, without_deleted(mmap.path));

			range_map_put(&addresses->places,
				      (struct range){mmap.start, mmap.start + mmap.size,
						     addresses->mappings.count});
			vec_push(&addresses->mappings,
				 (struct listed_mapping){mmap.start, mmap.file_offset, mmap.inode,
							 path});
		}
	}
}

static bool is_later(struct timespec a, struct timespec b)
{
	return (COMPARE(a.tv_sec, b.tv_sec) ?: COMPARE(a.tv_nsec, b.tv_nsec)) > 0;
}

/*
 * These profiles have no build ids. A rebuilt file often gets its old inode back, so the file must
 * also be older than the profile.
 */
static struct error *find_build_id(const struct import_job *job, const char *path, uint64_t inode,
				   struct buffer *ret)
{
	AUTO(binary_free) struct binary *binary = NULL;
	struct stat file, profile;

	if (stat(path, &file))
		return error_new("%s is not here", path);
	if (file.st_ino != inode || stat(job->name, &profile) ||
	    is_later(file.st_mtim, profile.st_mtim))
		return error_new("%s may not be the file that was profiled", path);

	struct error *err = recorded_file_open(&(struct recorded_file){path, .inode = inode}, -1,
					       &job->options->naming, &binary);
	if (err)
		return err;
	if (!binary_build_id(binary).size)
		return error_new("%s has no build id", path);

	AUTO(free) char *text = build_id_text(binary_build_id(binary));
	buffer_add(ret, span_of(text));
	return NULL;
}

/* With a build id, frames are named later as those of any pprof. Under --symfs they need none. */
static string_id build_id_of_mapping(struct naming *naming, const struct listed_mapping *mapping,
				     struct profile *to)
{
	const struct import_job *job = naming->reader->job;
	struct span path = profile_string(naming->reader->profile, mapping->path);
	const uint64_t *known = idmap_find(&naming->build_ids, mapping->path);
	SCOPED(buffer_deinit) struct buffer id = {0};

	if (known || job->options->naming.symfs || !span_starts_with(path, SPAN("/")))
		return known ? (string_id)*known : 0;

	AUTO(error_free) struct error *err = find_build_id(job, path.data, mapping->inode, &id);
	if (err && !naming->problem_count++)
		naming->first_problem = TAKE(err);

	string_id text = profile_intern(to, buffer_span(&id));
	*idmap_slot(&naming->build_ids, mapping->path) = text;
	return text;
}

static frame_id unnamed_frame(struct naming *naming, uint64_t address, struct profile *to)
{
	const struct segment unread = UNREAD_SEGMENT;
	struct buffer *name = &naming->reader->scratch;
	struct frame frame = {0};
	uint64_t place = 0;

	if (range_map_find(&naming->addresses->places, address, &place)) {
		const struct listed_mapping *mapping = &naming->addresses->mappings.items[place];
		uint64_t offset = address - mapping->start + mapping->file_offset;

		frame.module =
			profile_intern(to, profile_string(naming->reader->profile, mapping->path));
		if (frame.module && offset < FROM_LOAD_BASE) {
			frame.build_id = build_id_of_mapping(naming, mapping, to);
			frame.segment = profile_intern(to, SPAN_OF_OBJECT(unread));
			frame.address = offset;
		}
	}
	name->size = 0;
	frame_add_module_name(profile_string(to, frame.module), 0, name);
	frame.name = profile_intern(to, buffer_span(name));
	return profile_intern_frame(to, frame);
}

/* "--" parts a function from those inlined into it, unless it is C++'s operator. */
static struct span take_function(struct span *names)
{
	struct span all = *names;

	for (size_t end = 0; end + 2 < all.size; end++) {
		if (all.data[end] == '-' && all.data[end + 1] == '-' &&
		    !span_ends_with(span_slice(all, 0, end), SPAN("operator")) &&
		    !span_ends_with(span_slice(all, 0, end), SPAN("operator-"))) {
			*names = span_skip(all, end + 2);
			return span_slice(all, 0, end);
		}
	}
	*names = SPAN("");
	return all;
}

/* pprof tells functions of one name apart as "name<0000000000001060>". */
static struct span without_start(struct span name)
{
	const size_t size = sizeof("<0123456789abcdef>") - 1;
	uint64_t start = 0;

	if (name.size > size && name.data[name.size - size] == '<' &&
	    span_ends_with(name, SPAN(">")) &&
	    parse_hex(span_slice(name, name.size - size + 1, name.size - 1), &start))
		name.size -= size;
	return name;
}

/* Some versions of pprof list a caller's address as it is, and some less one. */
static struct span names_of(const struct naming *naming, const struct frame *frame)
{
	const struct idmap *symbols = &naming->addresses->symbols;
	const uint64_t *names = idmap_find(symbols, frame->address)
					?: idmap_find(symbols, frame->function_start)
						   ?: idmap_find(symbols, frame->function_start - 1);

	return profile_string(naming->reader->profile, names ? (string_id)*names : 0);
}

static void list_frames(struct naming *naming, const struct frame *frame, struct profile *to)
{
	struct text_reader *reader = naming->reader;
	struct span names = names_of(naming, frame);

	if (!names.size)
		vec_push(&naming->frames, unnamed_frame(naming, frame->address, to));
	for (size_t i = 0; names.size && !reader->failure; i++) {
		struct span name = without_start(take_function(&names));

		if (i > MAX_INLINED)
			reader->failure =
				error_new("address 0x%" PRIx64
					  " has more inlined functions than the limit of %d",
					  frame->function_start, MAX_INLINED);
		if (!reader->job->options->naming.raw_names)
			name = demangle(name, &reader->scratch);
		vec_push(&naming->frames,
			 profile_named_frame(to, name, i ? FRAME_INLINED : FRAME_NATIVE));
	}
	vec_push(&naming->frames, NO_MORE_FRAMES);
}

static stack_id push_named(struct copier *copier, stack_id caller, frame_id id)
{
	struct naming *naming = copier->context;
	const struct frame *frame = profile_frame(copier->from, id);
	struct profile *to = copier->to;

	if (to->nodes.count > IMPORT_MAX_NODES && !naming->reader->failure)
		naming->reader->failure =
			error_new("more nodes in the call tree than the limit of %s",
				  format_count(IMPORT_MAX_NODES).text);
	if (naming->reader->failure)
		return caller;
	if (frame->name)
		return profile_push(to, caller, copier_frame(copier, id));

	uint64_t *first = idmap_slot(&naming->first_frames, id);
	if (!*first) {
		*first = naming->frames.count + 1;
		list_frames(naming, frame, to);
	}
	for (size_t i = *first - 1; naming->frames.items[i] != NO_MORE_FRAMES; i++)
		caller = profile_push(to, caller, naming->frames.items[i]);
	return caller;
}

static struct profile *named_profile(struct naming *naming, uint64_t factor)
{
	struct profile *named = profile_new_like(naming->reader->profile);
	SCOPED(copier_deinit) struct copier copier;

	copier_init(&copier, naming->reader->profile, named);
	copier.rewrite = push_named;
	copier.context = naming;
	copier_add_samples(&copier, factor);
	named->overflowed |= naming->reader->profile->overflowed;
	return named;
}

struct error *addresses_finish(struct addresses *addresses, struct text_reader *reader,
			       uint64_t factor, struct profile **ret)
{
	SCOPED(naming_deinit) struct naming naming = {addresses, reader};
	const char *name = reader->job->name;

	if (!reader->failure && (addresses->has_frames || factor != 1)) {
		struct profile *named = named_profile(&naming, factor);

		profile_free(reader->profile);
		reader->profile = named;
	}

	struct error *err = text_reader_finish(reader, ret);
	if (err || !(*ret)->total)
		return err;
	if (addresses->has_frames && !addresses->mappings.count && !addresses->symbols.count)
		log_warning(
			"%s: it lists no mappings, as when it is cut short, so frames have no names",
			name);
	if (naming.problem_count)
		log_warning(
			"%s: no names from %zu file%s (%s); --symfs DIR gives a folder with the "
			"recording machine's files, and --symfs / trusts this machine's",
			name, naming.problem_count, plural(naming.problem_count),
			naming.first_problem->text);
	return NULL;
}
