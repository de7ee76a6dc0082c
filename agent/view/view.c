#include "agent/view/view.h"

#include "agent/option_needs.h"
#include "agent/view/shape.h"
#include "profile/group.h"
#include "profile/merge.h"
#include "profile/total_change.h"
#include "render/caption.h"

/* So that rounding cannot push a change that is exactly at the limit over it. */
#define POINTS_TOLERANCE 1e-9

/* A job, and the profiles made for it. */
struct prepared {
	struct render_job job;
	struct shaped sides[SIDE_COUNT];
	size_t side_count;
};

static void prepared_deinit(struct prepared *prepared)
{
	shaped_deinit(&prepared->sides[AFTER]);
	shaped_deinit(&prepared->sides[BEFORE]);
}

/* Brings both sides to one unit, and notes what a sample is worth in it. */
static struct error *align_units(struct prepared *prepared)
{
	const struct profile *after = prepared->sides[AFTER].profile;
	const struct profile *before = prepared->sides[BEFORE].profile;
	bool as_time = profile_rates_differ(before, after);

	struct error *err = profile_check_alike(before, after);
	if (err)
		return error_wrap(err, "cannot compare");

	for (size_t side = 0; side < SIDE_COUNT; side++) {
		const struct profile *profile = prepared->sides[side].profile;
		double *sample_value = &prepared->job.comparison.sample_values[side];

		*sample_value = profile_value_per_sample(profile);
		if (as_time) {
			*sample_value *= (double)profile_cpu_ns_per_value(profile);
			shaped_replace(&prepared->sides[side], profile_as_cpu_time(profile));
			if (prepared->sides[side].profile->overflowed)
				return error_new(
					"cannot compare: the CPU time is more than 64 bits hold");
		}
	}
	return NULL;
}

/* Notes what the sides may be scaled by. */
static struct error *measure_sides(struct prepared *prepared)
{
	struct comparison *comparison = &prepared->job.comparison;

	for (size_t side = 0; side < prepared->side_count; side++) {
		comparison->unfiltered_totals[side] = prepared->sides[side].profile->total;
		comparison->durations_ns[side] = profile_recorded_ns(prepared->sides[side].profile);
	}
	if (prepared->side_count < SIDE_COUNT)
		return NULL;

	uint64_t cpu_ns = profile_cpu_ns_per_value(prepared->sides[AFTER].profile);
	if (cpu_ns == profile_cpu_ns_per_value(prepared->sides[BEFORE].profile))
		comparison->cpu_ns_per_value = cpu_ns;
	if (comparison->by != COMPARE_RATE || comparison_has_durations(comparison))
		return NULL;
	return error_advise(
		error_new("cannot compare rates: the profile %s does not say how long it lasted",
			  comparison->durations_ns[BEFORE] ? "after" : "before"),
		"compare counts instead");
}

static void add_roots(struct prepared *prepared, const struct view_settings *settings)
{
	struct shaped *sides = prepared->sides;
	bool rooted[SIDE_COUNT] = {0};

	for (size_t side = 0; side < prepared->side_count; side++)
		rooted[side] = shape_add_roots(&sides[side], settings);

	/* A folded file has no labels, but may have the same root as a plain frame. */
	if (prepared->side_count == SIDE_COUNT && rooted[AFTER] != rooted[BEFORE] &&
	    sides[AFTER].profile->total && sides[BEFORE].profile->total &&
	    !profiles_share_a_root(sides[AFTER].profile, sides[BEFORE].profile))
		shape_drop_frames_of_kind(&sides[rooted[AFTER] ? AFTER : BEFORE], FRAME_GROUP);
}

static bool moves_roots(const struct view_settings *settings)
{
	return settings->root_at || settings->reverse || settings->icicle;
}

static bool has_roots_as_frames(const struct view_settings *settings, enum format_content content)
{
	if (content == SHOWS_FUNCTIONS)
		return settings->group_by != NULL;
	return content == SHOWS_STACKS || moves_roots(settings);
}

/* Makes the profile say which labels its reader is to put at the root. */
static void record_grouping(struct shaped *shaped, const struct view_settings *settings)
{
	if (!settings->group_by && !moves_roots(settings))
		return;
	if (!shaped->owned) {
		struct profile *copy = NULL;

		error_free(profile_merge(&copy, shaped->profile)); /* the first part cannot fail */
		shaped_replace(shaped, copy);
	}
	shaped->owned->group_by = profile_intern(
		shaped->owned, span_of(moves_roots(settings) ? "none" : settings->group_by));
}

static struct error *explain_emptiness(const struct shaped *shaped, const struct profile *source)
{
	const char *option = shaped->emptied_by;

	if (!option)
		return error_new("no samples");

	struct error *err = error_new("--%s '%s' leaves no samples", option, shaped->emptied_with);
	struct span condition = span_of(shaped->emptied_with);
	struct span key = span_cut(&condition, '=');
	if (!strcmp(option, "ignore"))
		return error_advise(err, "every stack matches it");
	if (strcmp(option, "where") != 0)
		return error_advise(err, "it matches nothing");
	if (!profile_has_label(source, key))
		return error_advise(err, "no sample has the label '%.*s'", SPAN_ARG(key));
	return error_advise(err, "nothing matches, and --group-by %.*s shows the values",
			    SPAN_ARG(key));
}

static void tell_functions_apart(struct prepared *prepared)
{
	struct shaped *sides = prepared->sides;
	struct profile *renamed[SIDE_COUNT] = {0};

	for (size_t side = 0; side < prepared->side_count; side++)
		renamed[side] =
			profile_with_function_starts(sides[side].profile, sides[!side].profile);
	for (size_t side = 0; side < SIDE_COUNT; side++)
		if (renamed[side])
			shaped_replace(&sides[side], renamed[side]);
}

static struct error *shape_sides(struct prepared *prepared, const struct view_settings *settings,
				 const struct view_format *format)
{
	struct render_job *job = &prepared->job;
	enum format_content content = format->content;
	bool keeps_roots = has_roots_as_frames(settings, content);

	if (format->is_picture || (settings->addresses && content != KEEPS_LABELS))
		tell_functions_apart(prepared);

	if (keeps_roots || shape_matches_names(settings))
		add_roots(prepared, settings);
	for (size_t side = 0; side < prepared->side_count; side++) {
		struct error *err = shape_stacks(&prepared->sides[side], settings);
		if (err)
			return err;
		job->comparison.totals[side] = prepared->sides[side].profile->total;
	}
	if (prepared->side_count == SIDE_COUNT)
		job->hint = total_change_hint(&job->comparison, prepared->sides[AFTER].profile,
					      prepared->sides[BEFORE].profile);
	for (size_t side = 0; side < prepared->side_count; side++) {
		struct shaped *shaped = &prepared->sides[side];

		struct error *err = job->reversed ? shape_reverse(shaped) : NULL;
		if (err)
			return err;
		if (!keeps_roots)
			shape_drop_frames_of_kind(shaped, FRAME_GROUP);
		if (content == KEEPS_LABELS)
			record_grouping(shaped, settings);
		if (settings->drawing.top_unit && format == view_format_named("top"))
			shaped_replace(shaped, profile_named_by(shaped->profile,
								settings->drawing.top_unit));
	}
	return NULL;
}

static struct error *prepare(const struct view_settings *settings,
			     const struct view_subject *subject, const struct view_format *format,
			     struct prepared *ret)
{
	struct render_job *job = &ret->job;

	*ret = (struct prepared){
		.job.drawing = settings->drawing,
		.job.comparison.by = settings->compare.by,
		.job.comparison.of_time_ranges = subject->are_time_ranges,
		.job.states_total_change = format->is_picture || settings->compare.is_named,
		.job.lines = settings->lines,
		.job.annotate = !settings->no_annotate,
		.job.reversed = (settings->reverse || settings->icicle) &&
				format->content != SHOWS_FUNCTIONS,
		.sides = {[AFTER] = {subject->profile}, [BEFORE] = {subject->before}},
		.side_count = subject->before ? SIDE_COUNT : 1,
	};
	job->drawing.inverted |= settings->icicle;
	if (!job->drawing.title)
		job->drawing.title = subject->title;

	struct error *err = subject->before ? align_units(ret) : NULL;
	if (!err)
		err = measure_sides(ret);
	if (!err)
		err = shape_sides(ret, settings, format);
	if (err)
		return err;

	job->profile = ret->sides[AFTER].profile;
	job->before = ret->sides[BEFORE].profile;
	if (job->comparison.totals[AFTER] || job->comparison.totals[BEFORE] || subject->allow_empty)
		return NULL;
	return explain_emptiness(&ret->sides[AFTER], subject->profile);
}

unsigned view_needs_met(const struct view_settings *settings, const struct view_format *format,
			bool is_diff)
{
	unsigned met = NEEDS_VIEW | (is_diff ? NEEDS_DIFF : NEEDS_ONE_PROFILE);

	if (format->content != KEEPS_LABELS)
		met |= NEEDS_TEXT_NAMES;
	if (format->content != SHOWS_FUNCTIONS || settings->root_at)
		met |= NEEDS_STACK_ORDER;
	if (format == view_format_named("top"))
		return met | NEEDS_TOP_LIST | NEEDS_CAPTION;
	if (format == view_format_named("svg"))
		met |= NEEDS_FLAME_GRAPH | NEEDS_GRAPH | NEEDS_CAPTION;
	if (format->content == SHOWS_FUNCTIONS)
		met |= NEEDS_CALL_GRAPH | NEEDS_GRAPH | NEEDS_CAPTION;
	return met | NEEDS_CALLS;
}

struct error *view_render_and_sum_up(const struct view_settings *settings,
				     const struct view_subject *subject,
				     const struct view_format *format, FILE *out,
				     struct buffer *total_change)
{
	SCOPED(prepared_deinit) struct prepared prepared = {0};

	struct error *err = subject->before ? view_format_check_diff(format) : NULL;
	if (!err)
		err = prepare(settings, subject, format, &prepared);
	if (!err && subject->before && total_change)
		caption_add_total_change(&prepared.job, total_change);
	return err ? err : format->write(&prepared.job, out);
}

struct error *view_render(const struct view_settings *settings, const struct view_subject *subject,
			  const struct view_format *format, FILE *out)
{
	return view_render_and_sum_up(settings, subject, format, out, NULL);
}

struct error *view_top(const struct view_settings *settings, const struct view_subject *subject,
		       struct top_list *ret)
{
	SCOPED(prepared_deinit) struct prepared prepared = {0};

	struct error *err = prepare(settings, subject, view_format_named("top"), &prepared);
	if (!err)
		top_list_init(ret, &prepared.job);
	return err;
}

struct error *view_fail_over(const struct view_settings *settings,
			     const struct view_subject *subject)
{
	if (!settings->fail_over.given || !subject->before)
		return NULL;

	/* The verdict is on self shares, however the diff is drawn. */
	struct view_settings plain = *settings;
	plain.compare.by = COMPARE_SHARE;
	plain.drawing = (struct drawing){.top_rows.given = true};

	SCOPED(top_list_deinit) struct top_list list = {0};
	struct error *err = view_top(&plain, subject, &list);
	if (err)
		return err;

	const struct comparison *comparison = &list.comparison;
	vec_foreach (row, &list.rows) {
		const uint64_t *self = (*row)->self;
		double points = comparison_points(comparison, self);

		if (points > settings->fail_over.value + POINTS_TOLERANCE &&
		    comparison_is_beyond_noise(comparison, self))
			return error_new(
				"--fail-over %g: the self share of %.*s grew by %.2f points, "
				"from %.2f%% to %.2f%%",
				settings->fail_over.value, SPAN_ARG((*row)->name), points,
				percent_of(self[BEFORE], comparison->totals[BEFORE]),
				percent_of(self[AFTER], comparison->totals[AFTER]));
	}
	return NULL;
}
