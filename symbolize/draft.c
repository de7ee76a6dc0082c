#include "symbolize/draft.h"

#include "base/log.h"
#include "base/quantity.h"
#include "profile/copier.h"
#include "symbolize/kernel/kernel_names.h"
#include "symbolize/process/module.h"
#include "symbolize/process/module_file.h"
#include "symbolize/process/space.h"

/* The kind of a frame that stands for a site. Its `line` is the site's number. */
#define FRAME_SITE FRAME_KIND_COUNT

enum { RECENT_BITS = 12, MAX_MODULE_WARNINGS = 5 };

/* What can name some addresses: a module, a process's JIT files or, with neither, the kernel. */
struct origin {
	struct module *module;
	struct jit_source *jit;
	struct idmap frames; /* by a site's address: its frame plus one */
};

struct site {
	uint64_t address; /* in a module, the offset in its file */
	uint32_t origin;
	uint32_t number;
};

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
	VEC(struct site) sites;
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
		module_release(origin->module);
		jit_source_release(origin->jit);
		idmap_deinit(&origin->frames);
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

static uint32_t origin_number(struct draft *draft, struct module *module, struct jit_source *jit)
{
	uint64_t *number = idmap_slot(&draft->origin_numbers, (uintptr_t)module | (uintptr_t)jit);

	if (!*number) {
		vec_push(&draft->origins,
			 (struct origin){module_hold(module), jit_source_hold(jit)});
		*number = draft->origins.count;
		if (module)
			module_expect_naming(module);
		jit_source_expect_naming(jit);
	}
	return (uint32_t)*number - 1;
}

static frame_id site_frame(struct draft *draft, uint32_t origin, uint64_t address)
{
	uint64_t *frame = idmap_slot(&draft->origins.items[origin].frames, address);

	if (!*frame) {
		uint32_t number = (uint32_t)draft->sites.count;

		vec_push(&draft->sites, (struct site){address, origin, number});
		*frame = 1 +
			 profile_intern_frame(draft->profile,
					      (struct frame){.line = number, .kind = FRAME_SITE});
	}
	return (frame_id)*frame - 1;
}

static frame_id look_up_user_frame(struct draft *draft, struct space *space, uint64_t address,
				   uint64_t time_ns)
{
	const struct mapping *mapping = space ? space_mapping_at(space, address, time_ns) : NULL;

	if (!mapping)
		return profile_named_frame(draft->profile, SPAN(UNKNOWN_NAME), FRAME_NATIVE);
	if (!mapping->module)
		return site_frame(draft, origin_number(draft, NULL, space_jit(space)), address);
	return site_frame(draft, origin_number(draft, mapping->module, NULL),
			  address - mapping->start + mapping->file_offset);
}

frame_id draft_user_frame(struct draft *draft, struct space *space, uint64_t address,
			  uint64_t time_ns)
{
	uint64_t version = space_version_at(space, time_ns);

	if (!version)
		return look_up_user_frame(draft, space, address, time_ns);

	/* A collision costs only a lookup, so one multiplication is hash enough. */
	uint64_t mixed = (address + version) * 0x9e3779b97f4a7c15U;
	struct recent_frame *recent = &draft->recent[mixed >> (64 - RECENT_BITS)];
	if (recent->address != address || recent->space_version != version)
		*recent = (struct recent_frame){version, address,
						look_up_user_frame(draft, space, address, time_ns)};
	return recent->frame;
}

frame_id draft_kernel_frame(struct draft *draft, uint64_t address)
{
	return site_frame(draft, origin_number(draft, NULL, NULL), address);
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
	size_t missing_modules;
};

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
	if (span_starts_with(module, SPAN("[")) && span_ends_with(module, SPAN("]")))
		return profile_intern(profile, module);

	AUTO(free) char *name = xasprintf("[%.*s]", SPAN_ARG(span_basename(module)));
	return profile_intern(profile, span_of(name));
}

static void name_in_module(struct naming *naming, struct module *module, struct site_list sites)
{
	SCOPED(vec_deinit) named_frame_vec found = {0};
	struct binary *binary = module_begin_naming(module) ? module_binary(module) : NULL;
	struct span path = span_of(module_path(module));
	AUTO(free) char *build_id = build_id_text(module_build_id(module));
	struct frame blank = {.name = bracketed(naming->named, path)};

	blank.module = profile_intern(naming->named, path);
	blank.build_id = profile_intern(naming->named, span_of(build_id));
	if (module_problem(module) && ++naming->missing_modules <= MAX_MODULE_WARNINGS)
		log_warning("no names from %s", module_problem(module));

	for (const struct site *site = sites.items; site < sites.items + sites.count; site++) {
		uint64_t elf_vaddr;

		found.count = 0;
		if (binary && module_vaddr_of_offset(module, site->address, &elf_vaddr))
			binary_name_address(binary, elf_vaddr, &found);
		if (!found.count)
			add_frame(naming, site, blank, (struct named_frame){0});
		vec_foreach (frame, &found)
			add_frame(naming, site, blank, *frame);
	}
	module_finish_naming(module);
}

static void name_generated(struct naming *naming, struct jit_source *jit, struct site_list sites)
{
	struct frame blank = {.name = bracketed(naming->named, SPAN("jit")), .kind = FRAME_JIT};

	jit_source_refresh(jit);
	for (const struct site *site = sites.items; site < sites.items + sites.count; site++) {
		struct named_frame found;

		if (!jit_source_name_address(jit, site->address, &found))
			found = (struct named_frame){0};
		add_frame(naming, site, blank, found);
	}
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

/* By site: whether any sample's stack passes through it. The caller frees it. */
static bool *find_sampled_sites(const struct draft *draft)
{
	const struct profile *profile = draft->profile;
	AUTO(free) bool *is_reached = xcalloc(profile->nodes.count, sizeof(bool));
	bool *is_sampled = xcalloc(draft->sites.count, sizeof(bool));

	vec_foreach (sample, &profile->samples)
		is_reached[sample->stack] = true;
	for (size_t id = profile->nodes.count - 1; id != EMPTY_STACK; id--) {
		const struct stack_node *node = &profile->nodes.items[id];
		const struct frame *frame = profile_frame(profile, node->frame);

		is_reached[node->caller] |= is_reached[id];
		if (frame->kind == FRAME_SITE)
			is_sampled[frame->line] |= is_reached[id];
	}
	return is_sampled;
}

/* One origin at a time, so that the symbols of only one binary need be in memory. */
static void name_sites(struct naming *naming)
{
	struct draft *draft = naming->draft;
	AUTO(free) bool *is_sampled = find_sampled_sites(draft);
	SCOPED(vec_deinit) VEC(struct site) sites = {0};

	vec_foreach (site, &draft->sites)
		if (is_sampled[site->number])
			vec_push(&sites, *site);
	vec_sort(&sites, compare_sites);

	for (size_t first = 0, end = 0; first < sites.count; first = end) {
		const struct origin *origin = &draft->origins.items[sites.items[first].origin];

		while (end < sites.count && sites.items[end].origin == sites.items[first].origin)
			end++;

		struct site_list list = {sites.items + first, end - first};
		if (origin->module)
			name_in_module(naming, origin->module, list);
		else if (origin->jit)
			name_generated(naming, origin->jit, list);
		else
			name_in_kernel(naming, list);
	}
}

static stack_id push_named(struct copier *copier, stack_id caller, frame_id id)
{
	const struct naming *naming = copier->context;
	const struct frame *frame = profile_frame(copier->from, id);

	if (frame->kind != FRAME_SITE)
		return profile_push(copier->to, caller, copier_frame(copier, id));

	struct frame_run run = naming->runs[frame->line];
	for (uint32_t i = 0; i < run.count; i++)
		caller = profile_push(copier->to, caller, naming->frames.items[run.first + i]);
	return caller;
}

struct profile *draft_name(struct draft *draft)
{
	AUTO(free) struct frame_run *runs = xcalloc(draft->sites.count, sizeof(*runs));
	struct naming naming = {draft, profile_new_like(draft->profile), runs};
	SCOPED(copier_deinit) struct copier copier;

	name_sites(&naming);
	if (naming.missing_modules)
		log_warning(
			"%zu file%s could not be read for names; --symfs DIR gives a folder with "
			"the recording machine's files",
			naming.missing_modules, plural(naming.missing_modules));

	copier_init(&copier, draft->profile, naming.named);
	copier.rewrite = push_named;
	copier.context = &naming;
	copier_add_samples(&copier, 1);
	vec_deinit(&naming.frames);
	return naming.named;
}
