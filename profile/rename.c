#include "profile/rename.h"

#include <sys/param.h>

#include "base/hash.h"
#include "profile/copier.h"
#include "profile/frame_name.h"

enum { SHOWN_BUILD_ID_DIGITS = 8, SEVERAL_BUILDS = 1 };

const char *const top_unit_names[] = {"function", "file", "module", NULL};

struct renaming {
	/* Fills `name`, or leaves it empty to keep the frame's own. */
	void (*rename)(struct renaming *renaming, struct frame *frame, const struct profile *from);
	struct buffer name;
	uint32_t *frames; /* by id in the source: the new id plus one */

	struct idmap builds, other_builds; /* by the hash of a module's base name: that of its id */
	bool is_diff, drops_times;
	enum top_unit unit;
};

static void renaming_deinit(struct renaming *renaming)
{
	buffer_deinit(&renaming->name);
	free(renaming->frames);
	idmap_deinit(&renaming->builds);
	idmap_deinit(&renaming->other_builds);
}

static stack_id push_renamed(struct copier *copier, stack_id caller, frame_id id)
{
	struct renaming *renaming = copier->context;

	if (!renaming->frames[id]) {
		struct frame frame = *profile_frame(copier->from, id);

		renaming->name.size = 0;
		renaming->rename(renaming, &frame, copier->from);

		/* Views need no addresses, and the tree is smaller without them. */
		frame = (struct frame){
			renaming->name.size
				? profile_intern(copier->to, buffer_span(&renaming->name))
				: copier_string(copier, frame.name),
			copier_string(copier, frame.module),
			copier_string(copier, frame.build_id),
			copier_string(copier, frame.file),
			frame.line,
			frame.kind,
			.function_start = frame.function_start};
		renaming->frames[id] = profile_intern_frame(copier->to, frame) + 1;
	}
	return profile_push(copier->to, caller, renaming->frames[id] - 1);
}

static struct profile *renamed(const struct profile *profile, struct renaming *renaming)
{
	SCOPED(copier_deinit) struct copier copier;

	renaming->frames = xcalloc(profile_frame_count(profile), sizeof(*renaming->frames));
	copier_init(&copier, profile, profile_new_like(profile));
	copier.rewrite = push_renamed;
	copier.context = renaming;
	copier.drops_times = renaming->drops_times;
	copier_add_samples(&copier, 1);
	return copier.to;
}

static uint64_t module_key(const struct profile *profile, const struct frame *frame)
{
	return hash_bytes(span_basename(profile_string(profile, frame->module)));
}

/* False if no frame has a function's start. */
static bool note_builds(const struct profile *profile, bool is_diff, struct idmap *builds)
{
	bool has_starts = false;

	for (frame_id id = 0; profile && id < profile_frame_count(profile); id++) {
		const struct frame *frame = profile_frame(profile, id);

		if (!frame->function_start)
			continue;
		has_starts = true;

		/* Without an id, the two sides of a diff may be any builds. */
		uint64_t build = is_diff && !frame->build_id
					 ? SEVERAL_BUILDS
					 : hash_bytes(profile_string(profile, frame->build_id)) | 2;
		uint64_t *known = idmap_slot(builds, module_key(profile, frame));
		*known = !*known || *known == build ? build : SEVERAL_BUILDS;
	}
	return has_starts;
}

static void name_by_start(struct renaming *renaming, struct frame *frame,
			  const struct profile *from)
{
	if (!frame->function_start)
		return;

	uint64_t key = module_key(from, frame);
	uint64_t build = *idmap_slot(&renaming->builds, key);
	bool has_several = build == SEVERAL_BUILDS;
	struct span id = profile_string(from, frame->build_id);
	if (renaming->is_diff &&
	    (has_several || build != *idmap_slot(&renaming->other_builds, key)))
		return;
	frame_add_module_name(profile_string(from, frame->module), frame->function_start,
			      &renaming->name);
	if (has_several) {
		renaming->name.size--;
		buffer_printf(&renaming->name, " %.*s]", (int)MIN(id.size, SHOWN_BUILD_ID_DIGITS),
			      id.data);
	}
}

struct profile *profile_with_function_starts(const struct profile *profile,
					     const struct profile *other)
{
	SCOPED(renaming_deinit) struct renaming renaming = {name_by_start, .is_diff = other};

	if (!note_builds(profile, other, &renaming.builds))
		return NULL;
	note_builds(other, true, &renaming.other_builds);
	return renamed(profile, &renaming);
}

static void forget_place(struct renaming *renaming, struct frame *frame, const struct profile *from)
{
	frame->line = 0;
	frame->function_start = 0;
}

struct profile *profile_by_names_alone(const struct profile *profile)
{
	SCOPED(renaming_deinit) struct renaming renaming = {forget_place, .drops_times = true};

	for (frame_id id = 0; id < profile_frame_count(profile); id++)
		if (profile_frame(profile, id)->segment)
			return renamed(profile, &renaming);
	return NULL;
}

static void name_by_unit(struct renaming *renaming, struct frame *frame, const struct profile *from)
{
	struct span module = profile_string(from, frame->module);

	if (frame->kind == FRAME_GROUP || frame->kind == FRAME_TRUNCATED ||
	    frame->kind == FRAME_MARK)
		return;
	if (renaming->unit == BY_FILE && frame->file)
		buffer_add(&renaming->name, profile_string(from, frame->file));
	else if (frame->kind == FRAME_KERNEL)
		frame_add_module_name(module.size ? module : SPAN("kernel"), 0, &renaming->name);
	else if (renaming->unit == BY_MODULE && module.size)
		buffer_add(&renaming->name, module);
	else if (!module.size && frame->kind != FRAME_NATIVE)
		buffer_add(&renaming->name, frame->kind == FRAME_INTERPRETED ? SPAN("[interpreted]")
									     : SPAN("[jit]"));
	else
		frame_add_module_name(module, 0, &renaming->name);
	*frame = (struct frame){.module = frame->module};
}

struct profile *profile_named_by(const struct profile *profile, enum top_unit unit)
{
	SCOPED(renaming_deinit) struct renaming renaming = {name_by_unit, .unit = unit};

	return renamed(profile, &renaming);
}
