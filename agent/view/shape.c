#include "agent/view/shape.h"

#include "profile/code_kind.h"
#include "profile/frame_pattern.h"
#include "profile/group.h"
#include "profile/reshape.h"
#include "profile/waits.h"

typedef struct profile *marked_transform(const struct profile *profile, const bool *marks);

void shaped_deinit(struct shaped *shaped)
{
	profile_free(shaped->owned);
}

void shaped_replace(struct shaped *shaped, struct profile *profile)
{
	profile_free(shaped->owned);
	shaped->profile = shaped->owned = profile;
}

/* The label keys that make the roots of `profile`, joined by commas. */
static struct span group_keys(const struct view_settings *settings, const struct profile *profile)
{
	struct span keys = settings->group_by ? span_of(settings->group_by)
					      : profile_string(profile, profile->group_by);

	return span_equal(keys, SPAN("none")) ? SPAN("") : keys;
}

/* NULL if there is no such frame. */
static bool *mark_kind(const struct profile *profile, enum frame_kind kind)
{
	bool *marks = NULL;

	for (frame_id id = 0; id < profile_frame_count(profile); id++) {
		if (profile_frame(profile, id)->kind != kind)
			continue;
		if (!marks)
			marks = xcalloc(profile_frame_count(profile), sizeof(bool));
		marks[id] = true;
	}
	return marks;
}

bool shape_add_roots(struct shaped *shaped, const struct view_settings *settings)
{
	struct span keys = group_keys(settings, shaped->profile);

	if (!keys.size)
		return false;
	shaped_replace(shaped, profile_grouped(shaped->profile, keys));

	AUTO(free) bool *roots = mark_kind(shaped->profile, FRAME_GROUP);
	return roots != NULL;
}

void shape_drop_frames_of_kind(struct shaped *shaped, enum frame_kind kind)
{
	AUTO(free) bool *marks = mark_kind(shaped->profile, kind);

	if (marks)
		shaped_replace(shaped, profile_without_frames(shaped->profile, marks));
}

bool shape_matches_names(const struct view_settings *settings)
{
	return settings->focus.count || settings->ignore.count || settings->hide.count ||
	       settings->root_at;
}

bool shape_drops_samples(const struct view_settings *settings)
{
	return settings->where.count || settings->no_idle || settings->focus.count ||
	       settings->ignore.count || settings->root_at;
}

static void take_filtered(struct shaped *shaped, struct profile *filtered, const char *option,
			  const char *value)
{
	if (shaped->profile->total && !filtered->total) {
		shaped->emptied_by = option;
		shaped->emptied_with = value;
	}
	shaped_replace(shaped, filtered);
}

struct error *shape_slice(struct shaped *shaped, const struct view_settings *settings)
{
	struct error *err = settings->slice.given ? profile_check_times(shaped->profile) : NULL;

	if (settings->slice.given && !err)
		take_filtered(shaped, profile_sliced(shaped->profile, settings->slice), "slice",
			      NULL);
	return error_wrap(err, "--slice");
}

/* One key at a time, to know which of them leaves nothing. */
static void apply_where(struct shaped *shaped, const text_vec *conditions)
{
	vec_foreach (condition, conditions) {
		size_t key_size = strcspn(*condition, "=") + 1;
		SCOPED(vec_deinit) text_vec of_key = {0};

		vec_foreach (other, conditions)
			if (!strncmp(*other, *condition, key_size))
				vec_push(&of_key, *other);
		if (of_key.count && of_key.items[0] == *condition)
			take_filtered(shaped, profile_where(shaped->profile, &of_key), "where",
				      *condition);
	}
}

static struct error *apply_patterns(struct shaped *shaped, const struct view_settings *settings,
				    const char *option, const text_vec *patterns,
				    marked_transform *transform)
{
	vec_foreach (pattern, patterns) {
		const struct profile *profile = shaped->profile;
		AUTO(free) bool *marks = xcalloc(profile_frame_count(profile), sizeof(bool));

		struct error *err = frame_pattern_mark(profile, *pattern, settings->lines, marks);
		if (err)
			return error_wrap(err, "--%s", option);
		take_filtered(shaped, transform(profile, marks), option, *pattern);
	}
	return NULL;
}

struct error *shape_stacks(struct shaped *shaped, const struct view_settings *settings)
{
	bool reverse = settings->reverse || settings->icicle;
	const char *root_at = settings->root_at;
	const text_vec root_patterns = {&root_at, root_at != NULL};
	const struct {
		const char *option;
		const text_vec *patterns;
		marked_transform *transform;
	} steps[] = {
		{"focus", &settings->focus, profile_through},
		{"ignore", &settings->ignore, profile_avoiding},
		{"root-at", &root_patterns, reverse ? profile_up_to_frame : profile_from_frame},
	};

	apply_where(shaped, &settings->where);
	if (settings->no_idle)
		take_filtered(shaped, profile_without_idle(shaped->profile), "no-idle", NULL);
	if (settings->no_inline)
		shape_drop_frames_of_kind(shaped, FRAME_INLINED);
	for (size_t i = 0; i < ARRAY_SIZE(steps); i++) {
		struct error *err = apply_patterns(shaped, settings, steps[i].option,
						   steps[i].patterns, steps[i].transform);
		if (err)
			return err;
	}
	if (settings->only)
		shaped_replace(shaped, profile_with_only(shaped->profile, settings->only));

	struct error *err =
		apply_patterns(shaped, settings, "hide", &settings->hide, profile_without_frames);
	if (err)
		return err;
	if (settings->fold_recursion)
		shaped_replace(shaped, profile_without_recursion(shaped->profile, settings->lines));
	return NULL;
}

struct error *shape_advise_on_reversing(struct error *err)
{
	return error_advise(err, "narrow them with --fold-recursion or --root-at");
}

struct error *shape_reverse(struct shaped *shaped)
{
	struct profile *reversed;

	struct error *err = profile_reversed(shaped->profile, &reversed);
	if (err)
		return shape_advise_on_reversing(err);
	shaped_replace(shaped, reversed);
	return NULL;
}
