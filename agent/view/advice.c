#include "agent/view/advice.h"

#include "agent/debug_package.h"
#include "agent/view/shape.h"
#include "base/log.h"
#include "base/quantity.h"
#include "profile/code_kind.h"
#include "profile/frame_pattern.h"
#include "profile/group.h"

enum { MOST_GAPS_REMEMBERED = 1000 };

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
	if (settings->only && !profile_has_code(subject->profile, settings->only) &&
	    !(subject->before && profile_has_code(subject->before, settings->only)))
		log_warning("--only: no frame is of that kind");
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

/* agent/web/page/viewer/gaps.js has the page's words for the same causes. */
static char *explain_gap(const struct gap *gap, struct sampler_limits limits)
{
	struct span module = gap->module.size ? gap->module : SPAN("its code");

	switch (gap->cause) {
	case GAP_LATE_FILES:
		return xstrdup("its files did not answer in time; check the file system that they "
			       "are on");
	case GAP_UNNAMED_JIT:
		return xstrdup(
			"its generated code has no names; unless that code was short-lived, its "
			"runtime must write a perf map (see flameagent doctor PID)");
	case GAP_MAX_DEPTH:
	case GAP_TOO_DEEP:
		return xasprintf("its stacks are deeper than %s frames; %s",
				 format_count(limits.max_depth).text,
				 limits.max_depth < MAX_SAMPLED_DEPTH
					 ? "raise --max-depth"
					 : "--root-at REGEX merges them from the middle out");
	case GAP_COPY_DROPPED:
		return xstrdup("there was no room to copy its stacks; lower -F");
	case GAP_WALKS_SKIPPED:
		return xstrdup("context switches came too fast to walk each new stack; profile "
			       "fewer processes, or lower --max-depth");
	case GAP_COPY_SIZE:
		return xstrdup("the perf engine copies only 64 KiB of a stack; use the BPF engine "
			       "(see flameagent doctor)");
	case GAP_NO_UNWIND_RULES:
		return xasprintf("walks stop in %.*s, for lack of unwind tables or frame pointers; "
				 "build it with -fasynchronous-unwind-tables",
				 SPAN_ARG(module));
	case GAP_JIT_WITHOUT_FRAME_POINTERS:
		return xstrdup("walks stop in generated code; its runtime must keep frame pointers "
			       "(see flameagent doctor PID)");
	case GAP_NO_SYMBOLS: {
		AUTO(free) char *step = debug_package_advice(gap->path, gap->build_id);

		return xasprintf("%.*s is stripped; %s", SPAN_ARG(module), step);
	}
	default:
		return xstrdup("they are in no mapping that was seen; see flameagent doctor PID");
	}
}

static void warn_of_gap(const struct gap *gap, struct sampler_limits limits)
{
	AUTO(free) char *explanation = explain_gap(gap, limits);

	log_warning("%.1f%% of the samples of %.*s are %s: %s",
		    100 * (double)gap->affected / (double)gap->total,
		    SPAN_ARG(gap->process.size ? gap->process : SPAN(UNKNOWN_NAME)),
		    !gap->unnamed ? "cut"
		    : gap->cut	  ? "cut or unnamed"
				  : "unnamed",
		    explanation);
}

void advice_on_gaps(const struct profile *profile, struct sampler_limits limits)
{
	SCOPED(vec_deinit) gap_vec gaps = {0};

	gaps_find(profile, limits, &gaps);
	for (size_t i = 0; i < gaps.count && i < MOST_GAPS_SHOWN; i++)
		warn_of_gap(&gaps.items[i], limits);
	if (gaps.count > MOST_GAPS_SHOWN)
		log_warning("over 5%% of the samples of %s more process%s are cut or unnamed",
			    format_count(gaps.count - MOST_GAPS_SHOWN).text,
			    gaps.count - MOST_GAPS_SHOWN == 1 ? "" : "es");
}

void advice_on_new_gaps(const struct profile *profile, struct sampler_limits limits,
			struct interner *told)
{
	SCOPED(vec_deinit) gap_vec gaps = {0};
	uint32_t before = interner_count(told);

	if (before == MOST_GAPS_REMEMBERED)
		return;
	gaps_find(profile, limits, &gaps);
	vec_foreach (gap, &gaps) {
		AUTO(free)
		char *key = xasprintf("%s %.*s", gap_cause_key(gap->cause), SPAN_ARG(gap->process));
		uint32_t count = interner_count(told);

		if (interner_add(told, span_of(key)) < count)
			continue;
		warn_of_gap(gap, limits);
		if (++count == MOST_GAPS_REMEMBERED)
			log_warning("no more processes with cut or unnamed samples will be logged; "
				    "the web page shows them");
		if (count == MOST_GAPS_REMEMBERED || count == before + MOST_GAPS_SHOWN)
			break;
	}
}
