#include "profile/match/match.h"

#include "base/buffer.h"
#include "profile/copier.h"
#include "profile/match/align.h"
#include "profile/match/files.h"

/* Behind the label of a function whose place another one has taken. */
#define DISPLACED " [other version]"

struct relabeling {
	const struct profile *model;
	struct catalog own, theirs;
	enum label_form form;
	struct interner stems;
	uint32_t *frames; /* by id in the source: the new id plus one */
	struct buffer label;
};

static void relabeling_deinit(struct relabeling *relabeling)
{
	catalog_deinit(&relabeling->own);
	catalog_deinit(&relabeling->theirs);
	interner_deinit(&relabeling->stems);
	free(relabeling->frames);
	buffer_deinit(&relabeling->label);
}

static bool is_displaced(const struct relabeling *relabeling, const struct catalog_entry *entry)
{
	uint32_t id;

	return !entry->match && entry->line &&
	       interner_find(&relabeling->theirs.labels, entry->label, &id);
}

static bool changes_label(const struct relabeling *relabeling, const struct catalog_entry *entry)
{
	return entry->match ? !span_equal(entry->label, entry->match->label)
			    : is_displaced(relabeling, entry);
}

static string_id model_string(const struct copier *copier, string_id id)
{
	const struct relabeling *relabeling = copier->context;

	return profile_intern(copier->to, profile_string(relabeling->model, id));
}

static frame_id relabeled_frame(struct copier *copier, frame_id id)
{
	struct relabeling *relabeling = copier->context;
	const struct catalog_entry *entry =
		&relabeling->own.entries.items[relabeling->own.entry_of_frame[id] - 1];
	const struct catalog_file *file = relabeling->own.files.items[entry->file].match;
	struct frame frame = *profile_frame(copier->to, copier_frame(copier, id));

	if (frame.file && file && file->is_path)
		frame.file =
			model_string(
				copier,
				profile_frame(relabeling->model, file->entries[0]->frame)->file)
				?: frame.file;
	if (entry->match && changes_label(relabeling, entry)) {
		const struct frame *twin = profile_frame(relabeling->model, entry->match->frame);

		frame.name = model_string(copier, twin->name);
		frame.file = model_string(copier, twin->file);
		frame.line = twin->line;

		/* An interpreted frame's line is spelled in another way. */
		if (relabeling->form == LABEL_HAS_LINE &&
		    (twin->kind == FRAME_INTERPRETED) != (frame.kind == FRAME_INTERPRETED))
			frame.kind = twin->kind;
	} else if (is_displaced(relabeling, entry)) {
		relabeling->label.size = 0;
		buffer_add(&relabeling->label, entry->label);
		buffer_add(&relabeling->label, SPAN(DISPLACED));
		frame.name = profile_intern(copier->to, buffer_span(&relabeling->label));
		frame.line = 0;
	}
	return profile_intern_frame(copier->to, frame);
}

static stack_id push_relabeled(struct copier *copier, stack_id caller, frame_id id)
{
	struct relabeling *relabeling = copier->context;

	if (!relabeling->frames[id])
		relabeling->frames[id] = relabeled_frame(copier, id) + 1;
	return profile_push(copier->to, caller, relabeling->frames[id] - 1);
}

struct profile *profile_matched_to(const struct profile *profile, const struct profile *model,
				   enum label_form form)
{
	SCOPED(relabeling_deinit) struct relabeling relabeling = {model, .form = form};
	bool changes = false;

	if (!catalog_is_needed(profile, form) &&
	    (profile == model || !catalog_is_needed(model, form)))
		return NULL;
	catalog_init(&relabeling.own, profile, form, &relabeling.stems);
	catalog_init(&relabeling.theirs, model, form, &relabeling.stems);
	match_files(&relabeling.own, &relabeling.theirs);
	vec_foreach (file, &relabeling.own.files)
		if (file->match)
			align_functions(file);
	vec_foreach (entry, &relabeling.own.entries)
		changes |= changes_label(&relabeling, entry);
	if (!changes)
		return NULL;

	SCOPED(copier_deinit) struct copier copier;
	relabeling.frames = xcalloc(profile_frame_count(profile), sizeof(*relabeling.frames));
	copier_init(&copier, profile, profile_new_like(profile));
	copier.rewrite = push_relabeled;
	copier.context = &relabeling;
	copier_add_samples(&copier, 1);
	return copier.to;
}
