#include "agent/view/view.h"

#include "agent/option_needs.h"
#include "base/clock.h"
#include "base/quantity.h"
#include "profile/diff/total_change.h"
#include "profile/group.h"
#include "profile/match/match.h"
#include "profile/merge.h"
#include "profile/waits.h"
#include "render/caption.h"

/* No format, but what view_prepare() shapes for. */
static const struct view_format on_screen = {.content = SHOWS_STACKS, .is_picture = true};

void prepared_deinit(struct prepared *prepared)
{
	for (size_t side = 0; side < SIDE_COUNT; side++) {
		shaped_deinit(&prepared->sides[side]);
		vec_deinit(&prepared->runs[side]);
	}
	spread_deinit(&prepared->job.spread);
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

static void note_runs(struct prepared *prepared, const run_vec runs[SIDE_COUNT])
{
	struct comparison *comparison = &prepared->job.comparison;

	for (size_t side = 0; side < SIDE_COUNT; side++) {
		bool all_known = true;
		uint64_t duration_ns = 0;

		vec_foreach (run, &runs[side]) {
			vec_push(&prepared->runs[side], *run);
			duration_ns += run->duration_ns;
			all_known &= run->duration_ns > 0;
		}
		runs_measure(&prepared->runs[side], prepared->sides[side].profile);
		comparison->run_counts[side] = (uint32_t)runs[side].count;
		comparison->durations_ns[side] = all_known ? duration_ns : 0;
	}
}

/* Notes what the sides may be scaled by. */
static struct error *measure_sides(struct prepared *prepared, const run_vec *runs)
{
	struct comparison *comparison = &prepared->job.comparison;

	for (size_t side = 0; side < prepared->side_count; side++) {
		comparison->unfiltered_totals[side] = prepared->sides[side].profile->total;
		comparison->durations_ns[side] = profile_recorded_ns(prepared->sides[side].profile);

		/* A grain of 1 says that all stacks were kept. */
		uint64_t grain = prepared->sides[side].profile->resolution.grain;
		comparison->grains[side] = grain > 1 ? grain : 0;
	}
	if (prepared->side_count < SIDE_COUNT)
		return NULL;
	if (runs)
		note_runs(prepared, runs);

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
	if (!strcmp(option, "no-idle"))
		return error_new("--no-idle leaves no samples: no thread woke");

	if (!strcmp(option, "slice"))
		return error_advise(error_new("--slice leaves no samples"), "the profile lasts %s",
				    format_duration(profile_extent_ms(source) * NS_PER_MS).text);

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

/* Each later step copies the profile, and folded text shows little of it. */
static void keep_names_alone(struct prepared *prepared)
{
	for (size_t side = 0; side < prepared->side_count; side++) {
		struct profile *smaller = profile_by_names_alone(prepared->sides[side].profile);

		if (smaller)
			shaped_replace(&prepared->sides[side], smaller);
	}
}

/* Gives each function one label on both sides: the one that it has after. */
static void match_functions(struct prepared *prepared, const struct view_settings *settings,
			    enum label_form form)
{
	if (prepared->side_count < SIDE_COUNT || settings->match == MATCH_EXACT)
		return;
	for (size_t side = AFTER; side < SIDE_COUNT; side++) {
		struct profile *matched = profile_matched_to(prepared->sides[side].profile,
							     prepared->sides[AFTER].profile, form);

		if (matched)
			shaped_replace(&prepared->sides[side], matched);
	}
}

/* Reads from the stacks of a diff what needs them root first. */
static void weigh_changes(struct prepared *prepared)
{
	struct render_job *job = &prepared->job;
	const struct profile *sides[] = {[AFTER] = prepared->sides[AFTER].profile,
					 [BEFORE] = prepared->sides[BEFORE].profile};

	job->hint = total_change_hint(&job->comparison, sides);
	if (prepared->runs[AFTER].count)
		spread_init(&job->spread, &job->comparison, sides, prepared->runs, job->lines);
}

static struct error *shape_sides(struct prepared *prepared, const struct view_settings *settings,
				 const struct view_format *format)
{
	struct render_job *job = &prepared->job;
	enum format_content content = format->content;
	bool keeps_roots = has_roots_as_frames(settings, content);
	bool is_top = format == view_format_named("top");
	enum top_unit unit = is_top ? settings->drawing.top_unit : BY_FUNCTION;

	match_functions(prepared, settings, settings->lines ? LABEL_HAS_LINE : LABEL_IS_NAME);
	if (format->is_picture || (settings->addresses && content != KEEPS_LABELS))
		tell_functions_apart(prepared);
	else if (format == view_format_named("folded") && !settings->lines &&
		 !shape_matches_names(settings))
		keep_names_alone(prepared);

	if (keeps_roots || shape_matches_names(settings))
		add_roots(prepared, settings);
	for (size_t side = 0; side < prepared->side_count; side++) {
		struct shaped *shaped = &prepared->sides[side];

		struct error *err = shape_stacks(shaped, settings);
		if (err)
			return err;
		if (!keeps_roots)
			shape_drop_frames_of_kind(shaped, FRAME_GROUP);
		if (is_top && profile_has_waits(shaped->profile))
			shaped_replace(shaped, profile_up_to_blocking_calls(shaped->profile));
		if (unit != BY_FUNCTION)
			shaped_replace(shaped, profile_named_by(shaped->profile, unit));
		job->comparison.totals[side] = shaped->profile->total;
	}
	if (unit != BY_FUNCTION)
		match_functions(prepared, settings, LABEL_IS_PATH);
	if (prepared->side_count == SIDE_COUNT)
		weigh_changes(prepared);
	for (size_t side = 0; side < prepared->side_count; side++) {
		struct error *err = job->reversed ? shape_reverse(&prepared->sides[side]) : NULL;
		if (err)
			return err;
		if (content == KEEPS_LABELS)
			record_grouping(&prepared->sides[side], settings);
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
		.job.states_total_change =
			format->is_picture || settings->compare.is_named || subject->runs,
		.job.lines = settings->lines,
		.job.annotate = !settings->no_annotate,
		.job.reversed = (settings->reverse || settings->icicle) &&
				format->content != SHOWS_FUNCTIONS && format != &on_screen,
		.sides = {[AFTER] = {subject->profile}, [BEFORE] = {subject->before}},
		.side_count = subject->before ? SIDE_COUNT : 1,
	};
	job->drawing.inverted |= settings->icicle;
	job->drawing.human_readable |= format->is_picture || profile_has_states(subject->profile);
	if (!job->drawing.title)
		job->drawing.title = subject->title;

	/* Runs were sliced one by one, before they were added up. */
	struct error *err = NULL;
	for (size_t side = 0; side < ret->side_count && !subject->runs && !err; side++)
		err = shape_slice(&ret->sides[side], settings);
	if (!err && subject->before)
		err = align_units(ret);
	if (!err)
		err = measure_sides(ret, subject->runs);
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

struct error *view_prepare(const struct view_settings *settings, const struct view_subject *subject,
			   struct prepared *ret)
{
	return prepare(settings, subject, &on_screen, ret);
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
	if (format == view_format_named("svg") || format == view_format_named("heatmap"))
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
	for (size_t side = 0; side < SIDE_COUNT; side++)
		if (prepared.sides[side].owned)
			profile_seal(prepared.sides[side].owned);
	prepared.job.drawing.human_readable |= isatty(fileno(out));
	prepared.job.states_total_change |= isatty(fileno(out));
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
	if (err)
		return err;
	top_list_init(ret, &prepared.job);
	ret->spread = prepared.job.spread;
	prepared.job.spread = (struct spread){0};
	return NULL;
}
