#include "symbolize/draft.h"

#include <sys/mman.h>
#include <sys/param.h>

#include "base/hash.h"
#include "base/log.h"
#include "base/quantity.h"
#include "profile/copier.h"
#include "profile/frame_name.h"
#include "symbolize/frame_names.h"
#include "symbolize/kernel/kernel_names.h"
#include "symbolize/process/module.h"
#include "symbolize/process/module_file.h"
#include "symbolize/process/space.h"

/* Set in a frame id that is the number of a site, and no frame of the draft's profile. */
#define SITE_BIT 0x80000000U

/* In the place of a space's version. */
#define KERNEL_VERSION UINT64_MAX

enum { RECENT_BITS = 12, MAX_MODULE_WARNINGS = 5, NODES_BETWEEN_PAUSES = 16384 };

enum origin_kind { ORIGIN_KERNEL, ORIGIN_MODULE, ORIGIN_JIT };

/* What can name some addresses. Once it has, it lets go of its module or source. */
struct origin {
	enum origin_kind kind;
	struct module *module;
	struct jit_source *jit;
	struct idmap frames;	   /* by a site's key: its frame */
	struct module_names names; /* by a site's key */
	char *path, *build_id;	   /* of the module */
};

struct site {
	uint64_t address; /* in a module, the offset in its file */
	uint64_t key;	  /* the address, or for generated code that has its name, a hash of both */
	struct time_span sampled;
	uint32_t origin;
	uint32_t number;
};

typedef VEC(struct site) site_vec;

struct recent_frame {
	uint64_t space_version, address;
	frame_id frame;
};

struct draft {
	struct tracker *tracker;
	struct profile *profile;
	VEC(struct origin) origins;
	struct idmap
		origin_numbers; /* by the address of the module or source: the number plus one */
	site_vec sites;
	size_t missing_modules;
	struct idmap frame_notes;
	struct idmap kept_runs; /* the first of `kept_frames` and the count, as an idmap_pair() */
	u32_vec kept_frames;
	struct recent_frame recent[1 << RECENT_BITS];
};

struct draft *draft_new(struct tracker *tracker)
{
	struct draft *draft = xcalloc(1, sizeof(*draft));

	draft->tracker = tracker;
	draft->profile = profile_new();
	return draft;
}

void draft_free(struct draft *draft)
{
	if (!draft)
		return;
	vec_foreach (origin, &draft->origins) {
		module_release_after_naming(origin->module);
		jit_source_release(origin->jit);
		idmap_deinit(&origin->frames);
		module_names_deinit(&origin->names);
		free(origin->path);
		free(origin->build_id);
	}
	vec_deinit(&draft->origins);
	vec_deinit(&draft->sites);
	idmap_deinit(&draft->origin_numbers);
	idmap_deinit(&draft->frame_notes);
	idmap_deinit(&draft->kept_runs);
	vec_deinit(&draft->kept_frames);
	profile_free(draft->profile);
	free(draft);
}

struct profile *draft_profile(struct draft *draft)
{
	return draft->profile;
}

size_t draft_size(const struct draft *draft)
{
	/* With their places in the indexes. */
	enum { NODE_BYTES = 16, BRANCH_BYTES = 32, SAMPLE_BYTES = 24, FRAME_BYTES = 160 };
	const struct profile *profile = draft->profile;

	return profile->nodes.count * NODE_BYTES + profile->node_index.count * BRANCH_BYTES +
	       profile->samples.count * SAMPLE_BYTES +
	       (profile_frame_count(profile) + draft->sites.count) * FRAME_BYTES +
	       profile->strings.byte_count;
}

static uint32_t origin_number(struct draft *draft, struct module *module, struct jit_source *jit)
{
	uint64_t *number = idmap_slot(&draft->origin_numbers, (uintptr_t)module | (uintptr_t)jit);

	if (!*number) {
		vec_push(&draft->origins,
			 (struct origin){module ? ORIGIN_MODULE
					 : jit	? ORIGIN_JIT
						: ORIGIN_KERNEL,
					 module ? module_hold_for_naming(module) : NULL,
					 jit_source_hold(jit)});
		*number = draft->origins.count;
	}
	return (uint32_t)*number - 1;
}

static frame_id site_frame(struct draft *draft, struct site site)
{
	struct origin *origin = &draft->origins.items[site.origin];
	uint64_t *frame = idmap_slot(&origin->frames, site.key);

	if (!*frame) {
		site.number = (uint32_t)draft->sites.count;
		vec_push(&draft->sites, site);
		*frame = SITE_BIT | site.number;
	}
	return (frame_id)*frame;
}

static void keep_name(struct origin *origin, uint64_t key, struct named_frame *frame)
{
	if (frame_names_want(&origin->names.frames, key))
		frame_names_add(&origin->names.frames, key,
				&(named_frame_vec){frame, frame != NULL});
}

static frame_id generated_frame(struct draft *draft, struct jit_source *jit, uint64_t address,
				struct time_span when, bool *ret_is_lasting)
{
	struct site site = {address, address, when, origin_number(draft, NULL, jit)};
	struct named_frame found;

	jit_source_catch_up(jit, when.until_ns);

	enum jit_answer answer = jit_source_name_address(jit, address, when, &found);
	if (answer != JIT_UNKNOWN) {
		site.key =
			hash_u64(address) ^ (answer == JIT_AMBIGUOUS ? 0 : hash_bytes(found.name));
		keep_name(&draft->origins.items[site.origin], site.key,
			  answer == JIT_AMBIGUOUS ? NULL : &found);
	}
	*ret_is_lasting = !tracker_is_live(draft->tracker) && answer <= JIT_NAMED;
	frame_id frame = site_frame(draft, site);
	struct time_span *sampled = &draft->sites.items[frame & ~SITE_BIT].sampled;
	*sampled = (struct time_span){MIN(sampled->from_ns, when.from_ns),
				      MAX(sampled->until_ns, when.until_ns)};
	return frame;
}

static frame_id look_up_user_frame(struct draft *draft, struct space *space, uint64_t address,
				   struct time_span when, bool *ret_is_lasting)
{
	const struct mapping *mapping =
		space ? space_mapping_at(space, address, when.from_ns) : NULL;

	*ret_is_lasting = true;
	if (!mapping)
		return profile_named_frame(draft->profile, SPAN(UNKNOWN_NAME), FRAME_NATIVE);
	if (!mapping->module)
		return generated_frame(draft, space_jit(space), address, when, ret_is_lasting);

	uint64_t offset = address - mapping->start + mapping->file_offset;
	return site_frame(draft,
			  (struct site){offset, offset,
					.origin = origin_number(draft, mapping->module, NULL)});
}

/* A collision costs only a lookup, so one multiplication is hash enough. */
static struct recent_frame *recent_place(struct draft *draft, uint64_t version, uint64_t address)
{
	return &draft->recent[(address + version) * 0x9e3779b97f4a7c15U >> (64 - RECENT_BITS)];
}

frame_id draft_user_frame(struct draft *draft, struct space *space, uint64_t address,
			  struct time_span when)
{
	uint64_t version = space_version_at(space, when.from_ns);
	struct recent_frame *recent = recent_place(draft, version, address);
	bool is_lasting;

	if (version && recent->address == address && recent->space_version == version)
		return recent->frame;

	frame_id frame = look_up_user_frame(draft, space, address, when, &is_lasting);
	if (version && is_lasting)
		*recent = (struct recent_frame){version, address, frame};
	return frame;
}

uint64_t draft_names_version(struct space *space)
{
	return space && space->jit ? jit_source_version(space->jit) : 0;
}

frame_id draft_kernel_frame(struct draft *draft, uint64_t address)
{
	struct recent_frame *recent = recent_place(draft, KERNEL_VERSION, address);

	if (recent->address != address || recent->space_version != KERNEL_VERSION) {
		struct site site = {address, address, .origin = origin_number(draft, NULL, NULL)};

		*recent = (struct recent_frame){KERNEL_VERSION, address, site_frame(draft, site)};
	}
	return recent->frame;
}

uint64_t *draft_frame_note(struct draft *draft, uint64_t key)
{
	return idmap_slot(&draft->frame_notes, key);
}

void draft_keep_named(struct draft *draft, uint64_t key, const named_frame_vec *frames)
{
	*idmap_slot(&draft->kept_runs, key) =
		idmap_pair((uint32_t)draft->kept_frames.count, (uint32_t)frames->count);
	vec_foreach (named, frames) {
		struct frame frame = {.line = named->line, .kind = named->kind};

		frame.name = profile_intern(draft->profile, named->name);
		frame.file = profile_intern(draft->profile, named->file);
		vec_push(&draft->kept_frames, profile_intern_frame(draft->profile, frame));
	}
}

bool draft_push_kept(struct draft *draft, uint64_t key, stack_id *stack)
{
	const uint64_t *run = idmap_find(&draft->kept_runs, key);

	for (uint32_t i = 0; run && i < (uint32_t)*run; i++)
		*stack = profile_push(draft->profile, *stack,
				      draft->kept_frames.items[(*run >> 32) + i]);
	return run;
}

struct frame_run {
	uint32_t first, count;
};

/* One run of draft_name(). */
struct naming {
	struct draft *draft;
	struct profile *named;
	struct frame_run *runs; /* by site: what it became, in `frames` */
	u32_vec frames;
	struct draft_pause pause;
	bool *is_reached; /* by node: whether any sample's stack passes through it */
};

static void make_pause(const struct naming *naming)
{
	if (naming->pause.call)
		naming->pause.call(naming->pause.context);
}

struct site_list {
	const struct site *items;
	size_t count;
};

/* `blank` has the name, module, build id and kind for a frame that nothing more is known of. */
static void add_frame(struct naming *naming, const struct site *site, struct frame blank,
		      struct named_frame found)
{
	struct frame_run *run = &naming->runs[site->number];
	struct frame frame = blank;

	if (found.name.size) {
		frame.name = profile_intern(naming->named, found.name);
		frame.file = profile_intern(naming->named, found.file);
		frame.line = found.line;
		frame.kind = found.kind;
		frame.start_line = found.start_line;
	}
	if (!frame.module)
		frame.module = profile_intern(naming->named, found.module);
	if (!run->count++)
		run->first = (uint32_t)naming->frames.count;
	vec_push(&naming->frames, profile_intern_frame(naming->named, frame));
}

/* The base name of a module, in one pair of brackets. */
static string_id bracketed(struct profile *profile, struct span module)
{
	SCOPED(buffer_deinit) struct buffer name = {0};

	frame_add_module_name(module, 0, &name);
	return profile_intern(profile, buffer_span(&name));
}

static void read_module_names(struct draft *draft, struct origin *origin, struct site_list sites)
{
	SCOPED(vec_deinit) u64_vec offsets = {0};
	struct module *module = origin->module;

	for (size_t i = 0; i < sites.count; i++)
		vec_push(&offsets, sites.items[i].address);
	if (!module_name_offsets(module, &offsets, &origin->names))
		draft->profile->losses[LOSS_LATE_NAMES] += sites.count;
	if (module_problem(module) && ++draft->missing_modules <= MAX_MODULE_WARNINGS)
		log_warning("no names from %s", module_problem(module));
	free(origin->path);
	free(origin->build_id);
	origin->path = xstrdup(module_path(module));
	origin->build_id = build_id_text(module_build_id(module));
	module_finish_naming(module);
}

/* For the sites that had none when they were sampled, and those whose name a new snapshot puts in
 * doubt. */
static void read_jit_names(struct draft *draft, struct origin *origin, struct site_list sites)
{
	SCOPED(vec_deinit) u64_vec addresses = {0};

	for (size_t i = 0; i < sites.count; i++)
		if (sites.items[i].key == sites.items[i].address)
			vec_push(&addresses, sites.items[i].address);
	if (!jit_source_prepare(origin->jit, &addresses))
		draft->profile->losses[LOSS_LATE_NAMES] += addresses.count;
	for (const struct site *site = sites.items; site < sites.items + sites.count; site++) {
		struct named_frame found;
		enum jit_answer answer =
			jit_source_name_address(origin->jit, site->address, site->sampled, &found);

		if (answer == JIT_AMBIGUOUS)
			frame_names_add(&origin->names.frames, site->key, &(named_frame_vec){0});
		else if (answer != JIT_UNKNOWN && site->key == site->address)
			keep_name(origin, site->key, &found);
	}
}

static void read_names(struct draft *draft, struct origin *origin, struct site_list sites)
{
	if (origin->module)
		read_module_names(draft, origin, sites);
	else if (origin->jit)
		read_jit_names(draft, origin, sites);
}

static void add_read_names(struct naming *naming, struct origin *origin, struct site_list sites)
{
	SCOPED(vec_deinit) named_frame_vec found = {0};
	struct frame blank = {.kind = origin->kind == ORIGIN_JIT ? FRAME_JIT : FRAME_NATIVE};

	blank.name = bracketed(naming->named, span_of(origin->path ?: "jit"));
	blank.module = profile_intern(naming->named, span_of(origin->path));
	blank.build_id = profile_intern(naming->named, span_of(origin->build_id));
	for (const struct site *site = sites.items; site < sites.items + sites.count; site++) {
		if (origin->kind == ORIGIN_MODULE) {
			struct segment segment =
				module_names_segment(&origin->names, site->address);
			const uint64_t *start =
				idmap_find(&origin->names.function_starts, site->address);

			blank.segment = profile_intern(naming->named, SPAN_OF_OBJECT(segment));
			blank.address = site->address - segment.file_offset + segment.address;
			blank.function_start = start ? *start : 0;
		}
		frame_names_find(&origin->names.frames, site->key, &found);
		if (!found.count)
			add_frame(naming, site, blank, (struct named_frame){0});
		vec_foreach (frame, &found)
			add_frame(naming, site, blank, *frame);
	}
	if (origin->module)
		module_names_deinit(&origin->names);
}

static void name_in_kernel(struct naming *naming, struct site_list sites)
{
	struct kernel_names *names = tracker_kernel_names(naming->draft->tracker);

	kernel_names_refresh(names);
	for (const struct site *site = sites.items; site < sites.items + sites.count; site++) {
		struct named_frame found = kernel_names_lookup(names, site->address);
		struct frame blank = {.kind = FRAME_KERNEL};

		if (!found.name.size)
			blank.name = bracketed(naming->named,
					       found.module.size ? found.module : SPAN("kernel"));
		if (!found.module.size)
			found.module = SPAN(KERNEL_MODULE);
		add_frame(naming, site, blank, found);
	}
}

static int compare_sites(const void *left, const void *right)
{
	const struct site *a = left, *b = right;

	return COMPARE(a->origin, b->origin) ?: COMPARE(a->address, b->address);
}

static bool blocks_unmount(const struct origin *origin)
{
	return origin->module ? module_blocks_unmount(origin->module)
			      : origin->jit && jit_source_blocks_unmount(origin->jit);
}

bool draft_release_mounts(struct draft *draft)
{
	bool has_released = false;

	vec_foreach (origin, &draft->origins) {
		SCOPED(vec_deinit) site_vec sites = {0};

		if (!blocks_unmount(origin))
			continue;
		idmap_foreach (entry, &origin->frames)
			vec_push(&sites, draft->sites.items[entry->value & ~SITE_BIT]);
		vec_sort(&sites, compare_sites);
		read_names(draft, origin, (struct site_list){sites.items, sites.count});
		idmap_remove(&draft->origin_numbers,
			     (uintptr_t)origin->module | (uintptr_t)origin->jit);
		module_release_after_naming(TAKE(origin->module));
		jit_source_release(TAKE(origin->jit));
		has_released = true;
	}
	return has_released;
}

/* Fills `is_reached`, and gives the same by site. The caller frees that. */
static bool *find_sampled_sites(const struct draft *draft, bool *is_reached)
{
	const struct profile *profile = draft->profile;
	bool *is_sampled = xcalloc(draft->sites.count, sizeof(bool));

	vec_foreach (sample, &profile->samples)
		is_reached[sample->stack] = true;
	for (size_t id = profile->nodes.count - 1; id != EMPTY_STACK; id--) {
		const struct stack_node *node = &profile->nodes.items[id];

		is_reached[node->caller] |= is_reached[id];
		if (node->frame & SITE_BIT)
			is_sampled[node->frame & ~SITE_BIT] |= is_reached[id];
	}
	return is_sampled;
}

/* One origin at a time, so that the symbols of only one binary need be in memory. */
static void name_sites(struct naming *naming)
{
	struct draft *draft = naming->draft;
	AUTO(free) bool *is_sampled = find_sampled_sites(draft, naming->is_reached);
	SCOPED(vec_deinit) site_vec sites = draft->sites;

	draft->sites = (site_vec){0};
	size_t kept = 0;
	vec_foreach (site, &sites)
		if (is_sampled[site->number])
			sites.items[kept++] = *site;
	sites.count = kept;
	vec_sort(&sites, compare_sites);

	for (size_t first = 0, end = 0; first < sites.count; first = end) {
		struct origin *origin = &draft->origins.items[sites.items[first].origin];

		while (end < sites.count && sites.items[end].origin == sites.items[first].origin)
			end++;

		struct site_list list = {sites.items + first, end - first};
		make_pause(naming);
		read_names(draft, origin, list);
		if (origin->kind == ORIGIN_KERNEL)
			name_in_kernel(naming, list);
		else
			add_read_names(naming, origin, list);
	}
}

static stack_id push_named(const struct naming *naming, struct copier *copier, stack_id caller,
			   frame_id id)
{
	if (!(id & SITE_BIT))
		return profile_push(copier->to, caller, copier_frame(copier, id));

	struct frame_run run = naming->runs[id & ~SITE_BIT];
	for (uint32_t i = 0; i < run.count; i++)
		caller = profile_push(copier->to, caller, naming->frames.items[run.first + i]);
	return caller;
}

/* The whole pages from `start` to `end`, which are never read again. */
static void give_back(const void *start, const void *end)
{
	uintptr_t page_size = (uintptr_t)getpagesize();
	uintptr_t first = roundup((uintptr_t)start, page_size);
	uintptr_t last = (uintptr_t)end / page_size * page_size;

	if (first < last)
		madvise((void *)first, last - first, MADV_DONTNEED);
}

/* The old tree shrinks as the new one grows: the two are most of a busy daemon's memory. */
static void move_nodes(const struct naming *naming, struct copier *copier)
{
	const struct stack_node *nodes = copier->from->nodes.items;

	for (size_t id = 1; id < copier->from->nodes.count; id++) {
		if (id % NODES_BETWEEN_PAUSES == 0) {
			give_back(&nodes[id - NODES_BETWEEN_PAUSES], &nodes[id]);
			make_pause(naming);
		}
		if (naming->is_reached[id])
			copier->stacks[id] =
				1 + push_named(naming, copier, copier->stacks[nodes[id].caller] - 1,
					       nodes[id].frame);
	}
}

static void free_indexes(struct draft *draft)
{
	vec_foreach (origin, &draft->origins)
		idmap_deinit(&origin->frames);
	idmap_deinit(&draft->frame_notes);
	idmap_deinit(&draft->kept_runs);
	profile_seal(draft->profile);
}

struct profile *draft_name(struct draft *draft)
{
	return draft_name_with_pauses(draft, (struct draft_pause){0});
}

struct profile *draft_name_with_pauses(struct draft *draft, struct draft_pause pause)
{
	AUTO(free) struct frame_run *runs = xcalloc(draft->sites.count, sizeof(*runs));
	AUTO(free) bool *is_reached = xcalloc(draft->profile->nodes.count, sizeof(bool));
	struct naming naming = {draft, profile_new_like(draft->profile), runs, .pause = pause,
				.is_reached = is_reached};
	SCOPED(copier_deinit) struct copier copier;

	free_indexes(draft);
	name_sites(&naming);
	naming.named->losses[LOSS_LATE_NAMES] = draft->profile->losses[LOSS_LATE_NAMES];
	if (draft->missing_modules)
		log_warning(
			"%zu file%s could not be read for names; --symfs DIR gives a folder with "
			"the recording machine's files",
			draft->missing_modules, plural(draft->missing_modules));

	copier_init(&copier, draft->profile, naming.named);
	move_nodes(&naming, &copier);
	copier_add_samples(&copier, 1);
	vec_deinit(&naming.frames);
	return naming.named;
}
