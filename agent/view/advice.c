#include "agent/view/advice.h"

#include "agent/view/shape.h"
#include "base/log.h"
#include "profile/frame_pattern.h"
#include "profile/group.h"

static void warn_of_absent_labels(const struct view_settings *settings,
				  const struct profile *profile)
{
	for (struct span rest = span_of(settings->group_by); rest.size;) {
		struct span key = span_cut(&rest, ',');

		if (!span_equal(key, SPAN("none")) && !profile_has_label(profile, key))
			log_warning("--group-by: no sample has the label '%.*s'", SPAN_ARG(key));
	}
}

static bool matches_a_frame(const struct profile *profile, const char *pattern, bool lines)
{
	if (!profile)
		return false;

	uint32_t count = profile_frame_count(profile);
	AUTO(free) bool *marks = xcalloc(count, sizeof(bool));
	AUTO(error_free) struct error *err = frame_pattern_mark(profile, pattern, lines, marks);
	return !err && memchr(marks, true, count);
}

static void warn_of_idle_patterns(const char *option, const text_vec *patterns, bool lines,
				  const struct shaped sides[SIDE_COUNT])
{
	vec_foreach (pattern, patterns)
		if (!matches_a_frame(sides[AFTER].profile, *pattern, lines) &&
		    !matches_a_frame(sides[BEFORE].profile, *pattern, lines))
			log_warning("--%s '%s' matches nothing", option, *pattern);
}

void advice_give(const struct view_settings *settings, const struct view_subject *subject,
		 bool shows_stacks)
{
	bool compares_roots = subject->before && shows_stacks && !settings->root_at;
	struct shaped sides[SIDE_COUNT] = {
		[AFTER] = {subject->profile}, [BEFORE] = {subject->before}};

	if (!subject->profile->total)
		return;
	warn_of_absent_labels(settings, subject->profile);
	if (!compares_roots && !settings->ignore.count && !settings->hide.count)
		return;

	bool after_has_roots = shape_add_roots(&sides[AFTER], settings);
	bool before_has_roots = subject->before && shape_add_roots(&sides[BEFORE], settings);
	if (compares_roots && after_has_roots && before_has_roots &&
	    !profiles_share_a_root(sides[AFTER].profile, sides[BEFORE].profile))
		log_warning("the two sides have no root in common, so no stacks match; "
			    "--group-by none leaves the roots out");
	warn_of_idle_patterns("ignore", &settings->ignore, settings->lines, sides);
	warn_of_idle_patterns("hide", &settings->hide, settings->lines, sides);
	shaped_deinit(&sides[AFTER]);
	shaped_deinit(&sides[BEFORE]);
}
