#include "symbolize/late_names.h"

#include <errno.h>
#include <fcntl.h>

#include "base/hash.h"
#include "base/log.h"
#include "profile/copier.h"
#include "profile/frame_name.h"
#include "symbolize/binary/function_index.h"
#include "symbolize/process/module_file.h"
#include "symbolize/target/target_root.h"

enum { MOST_MODULES = 4096, MOST_WARNINGS = 5 };

/* A frame that a better source could say more of. */
struct candidate {
	struct frame frame;
	frame_id id;
};

struct late_naming {
	const struct profile *from;
	struct profile *to;
	const struct naming_options *options;
	int symfs_fd;
	size_t warning_count;

	struct idmap runs; /* by frame of `from`: the first of `frames` and the count, as an
			      idmap_pair() */
	u32_vec frames;
};

static void late_naming_deinit(struct late_naming *naming)
{
	profile_free(naming->to);
	close_on_exit(&naming->symfs_fd);
	idmap_deinit(&naming->runs);
	vec_deinit(&naming->frames);
}

static int compare_modules(const struct frame *a, const struct frame *b)
{
	return COMPARE(a->module, b->module) ?: COMPARE(a->build_id, b->build_id) ?: COMPARE(a->segment, b->segment);
}

static int compare_candidates(const void *left, const void *right)
{
	const struct frame *a = left, *b = right;

	return compare_modules(a, b) ?: COMPARE(a->address, b->address);
}

struct probe {
	struct job job;
	char path[];
};

static void run_probe(struct job *job)
{
	int fd = target_root_open(-1, ((struct probe *)job)->path);

	close_on_exit(&fd);
}

/* False on a dead mount, which is one reason why a profile has frames without names. */
static bool path_answers(struct span path)
{
	SCOPED(job_release) struct probe *probe = xcalloc(1, sizeof(*probe) + path.size + 1);
	struct span folder = span_slice(path, 0, path.size - span_basename(path).size);

	probe->job = (struct job){run_probe, .resource = hash_bytes(folder) >> 1};
	memcpy(probe->path, path.data, path.size);
	return job_call(&probe->job);
}

static struct binary *open_module(struct late_naming *naming, const struct frame *frame)
{
	const struct naming_options *options = naming->options;
	struct span id = profile_string(naming->from, frame->build_id);
	struct recorded_file file = {profile_string(naming->from, frame->module).data,
				     build_id_parse(id)};
	struct binary *binary = NULL;

	if (!file.build_id.size && (id.size || !options->symfs))
		return NULL;
	if (!strcmp(file.path, "[vdso]")) {
		error_free(binary_open_vdso(options, &binary));
		if (binary && build_id_matches(&file.build_id, binary_build_id(binary)))
			return binary;
		binary_free(TAKE(binary));
	}
	if (!path_answers(span_of(file.path))) {
		if (naming->warning_count++ < MOST_WARNINGS)
			log_warning(
				"no names from %s: it does not answer, as on a dead network mount",
				file.path);
		return NULL;
	}

	/* That a program has been upgraded since is no news, unless the user has said where to
	 * look. */
	AUTO(error_free)
	struct error *err = recorded_file_open(&file, naming->symfs_fd, options, &binary);
	bool was_asked = options->symfs || options->debug_dirs.count ||
			 !profile_segment(naming->from, frame)->level;
	if (err && err->code == ESTALE && was_asked && naming->warning_count++ < MOST_WARNINGS)
		log_warning("no names from %s", err->text);
	return binary;
}

static string_id carry(struct late_naming *naming, string_id id)
{
	return profile_intern(naming->to, profile_string(naming->from, id));
}

/* `place` is the frame with its strings in the new profile. */
static void add_run(struct late_naming *naming, frame_id id, struct frame place,
		    const named_frame_vec *found)
{
	uint32_t first = (uint32_t)naming->frames.count;

	vec_foreach (named, found) {
		struct frame frame = place;

		if (named->name.size) {
			frame.name = profile_intern(naming->to, named->name);
			frame.file = profile_intern(naming->to, named->file);
			frame.line = named->line;
			frame.start_line = named->start_line;
			frame.kind = named->kind;
			frame.function_start = 0;
		}
		vec_push(&naming->frames, profile_intern_frame(naming->to, frame));
	}
	if (!found->count)
		vec_push(&naming->frames, profile_intern_frame(naming->to, place));
	*idmap_slot(&naming->runs, id) = idmap_pair(first, (uint32_t)naming->frames.count - first);
}

static void name_in_module(struct late_naming *naming, const struct candidate *candidates,
			   size_t count)
{
	AUTO(binary_free) struct binary *binary = open_module(naming, &candidates->frame);
	const struct segment *then = profile_segment(naming->from, &candidates->frame);
	enum name_level level = binary ? binary_name_level(binary) : NAMES_UNREAD;
	SCOPED(vec_deinit) named_frame_vec found = {0};
	SCOPED(function_index_deinit) struct function_index functions = {0};

	if (level <= then->level)
		return;
	naming->to = naming->to ?: profile_new_like(naming->from);
	function_index_init(&functions, binary);
	for (const struct candidate *each = candidates; each < candidates + count; each++) {
		struct frame place = each->frame;
		struct segment segment = *then;

		if (!then->level &&
		    !binary_locate_offset(binary, each->frame.address, &place.address, &segment))
			continue;
		segment.level = level;
		place.segment = profile_intern(naming->to, SPAN_OF_OBJECT(segment));
		place.name = carry(naming, place.name);
		place.module = carry(naming, place.module);
		place.build_id = carry(naming, place.build_id);
		place.file = carry(naming, place.file);
		if (!place.function_start && frame_is_unnamed(naming->from, &each->frame))
			place.function_start = function_index_find(&functions, place.address);
		binary_name_address(binary, place.address, &found);
		add_run(naming, each->id, place, &found);
	}
}

static stack_id push_named(struct copier *copier, stack_id caller, frame_id id)
{
	const struct late_naming *naming = copier->context;
	const uint64_t *run = idmap_find(&naming->runs, id);

	if (!run)
		return profile_push(copier->to, caller, copier_frame(copier, id));
	for (uint32_t i = 0; i < (uint32_t)*run; i++)
		caller = profile_push(copier->to, caller, naming->frames.items[(*run >> 32) + i]);
	return caller;
}

void late_names_add_in_place(struct profile **profile, const struct naming_options *options)
{
	SCOPED(late_naming_deinit) struct late_naming naming = {*profile, NULL, options, -1};
	SCOPED(vec_deinit) VEC(struct candidate) candidates = {0};

	for (frame_id id = 0; id < profile_frame_count(*profile); id++) {
		const struct frame *frame = profile_frame(*profile, id);

		if (frame->segment && frame->kind == FRAME_NATIVE &&
		    profile_segment(*profile, frame)->level < NAMES_LINES)
			vec_push(&candidates, (struct candidate){*frame, id});
	}
	vec_sort(&candidates, compare_candidates);
	if (candidates.count && options->symfs)
		naming.symfs_fd = open(options->symfs, O_PATH | O_DIRECTORY | O_CLOEXEC);

	for (size_t first = 0, end = 0, modules = 0; first < candidates.count; first = end) {
		while (end < candidates.count && !compare_modules(&candidates.items[first].frame,
								  &candidates.items[end].frame))
			end++;
		if (++modules > MOST_MODULES) {
			log_warning("only the first %d modules are searched for debug files",
				    MOST_MODULES);
			break;
		}
		name_in_module(&naming, candidates.items + first, end - first);
	}
	if (!naming.to)
		return;

	SCOPED(copier_deinit) struct copier copier;
	copier_init(&copier, *profile, naming.to);
	copier.rewrite = push_named;
	copier.context = &naming;
	copier_add_samples(&copier, 1);
	profile_free(*profile);
	*profile = TAKE(naming.to);
}

void late_names_add(struct profile **profile, const struct naming_options *options)
{
	job_start_worker(NULL);
	late_names_add_in_place(profile, options);
	job_stop_worker();
}
