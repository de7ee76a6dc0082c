#include "agent/web/sandbox/top_json.h"

#include <math.h>

#include "base/json_writer.h"
#include "profile/diff/total_change.h"
#include "profile/gaps.h"
#include "profile/reshape.h"
#include "profile/summary.h"

/* `diff` is NULL for a single profile. */
static void put_amount(struct json_writer *out, const char *key, const uint64_t values[SIDE_COUNT],
		       const struct comparison *diff)
{
	json_open(out, key, '{');
	json_put_u64(out, "value", values[AFTER]);
	if (diff) {
		json_put_u64(out, "before", values[BEFORE]);
		json_put_real(out, "change", comparison_points(diff, values));
		json_put_bool(out, "is_noise", !comparison_is_beyond_noise(diff, values, 1));
	}
	json_close(out, '}');
}

static void put_total_change(struct json_writer *out, const struct comparison *diff,
			     enum compare_by hint)
{
	SCOPED(buffer_deinit) struct buffer text = {0};

	json_put_text(out, "compare", compare_by_names[diff->by]);
	json_put_u64(out, "whole", comparison_whole(diff, AFTER));
	json_put_u64(out, "before_whole", comparison_whole(diff, BEFORE));
	json_open(out, "total_change", '{');
	total_change_describe(diff, &text);
	json_put_span(out, "text", buffer_span(&text));
	for (enum compare_by by = COMPARE_OVERALL; compare_by_names[by]; by++)
		if (!isnan(total_change_percent(diff, by)))
			json_put_real(out, compare_by_names[by], total_change_percent(diff, by));
	if (hint != diff->by)
		json_put_text(out, "hint", compare_by_names[hint]);
	json_close(out, '}');
}

/* Of the samples that --where keeps. Other filters would hide where their stacks end. */
static void put_gaps(struct json_writer *out, const char *key, const struct profile *profile,
		     const text_vec *where)
{
	AUTO(profile_free)
	struct profile *kept = where->count ? profile_where(profile, where) : NULL;
	SCOPED(vec_deinit) gap_vec gaps = {0};

	gaps_find(kept ?: profile, (struct sampler_limits){0}, &gaps);
	if (!gaps.count)
		return;
	json_open(out, key, '{');
	json_put_u64(out, "count", gaps.count);
	json_open(out, "largest", '[');
	for (size_t i = 0; i < gaps.count && i < MOST_GAPS_SHOWN; i++) {
		const struct gap *gap = &gaps.items[i];

		json_open(out, NULL, '{');
		json_put_span(out, "process", gap->process);
		json_put_u64(out, "total", gap->total);
		json_put_u64(out, "cut", gap->cut);
		json_put_u64(out, "unnamed", gap->unnamed);
		json_put_u64(out, "affected", gap->affected);
		json_put_text(out, "cause", gap_cause_key(gap->cause));
		json_put_span(out, "module", gap->module);
		json_close(out, '}');
	}
	json_close(out, ']');
	json_close(out, '}');
}

struct error *top_json_render(const struct view_settings *settings,
			      const struct view_subject *subject, FILE *out)
{
	SCOPED(top_list_deinit) struct top_list list = {0};
	struct error *err = view_top(settings, subject, &list);
	if (err)
		return err;

	SCOPED(buffer_deinit) struct buffer text = {0};
	struct json_writer json = {&text};
	const struct comparison *diff = subject->before ? &list.comparison : NULL;
	json_open(&json, NULL, '{');
	json_put_text(&json, "unit", profile_unit_name(subject->profile));
	json_put_u64(&json, "total", list.comparison.totals[AFTER]);
	if (diff) {
		json_put_u64(&json, "before", diff->totals[BEFORE]);
		put_total_change(&json, diff, list.hint);
	}
	json_open(&json, "rows", '[');
	vec_foreach (row, &list.rows) {
		json_open(&json, NULL, '{');
		json_put_span(&json, "name", (*row)->name);
		put_amount(&json, "self", (*row)->self, diff);
		put_amount(&json, "total", (*row)->total, diff);
		json_close(&json, '}');
	}
	json_close(&json, ']');
	put_gaps(&json, "gaps", subject->profile, &settings->where);
	if (diff)
		put_gaps(&json, "before_gaps", subject->before, &settings->where);
	json_close(&json, '}');
	fwrite(text.data, 1, text.size, out);
	return NULL;
}
