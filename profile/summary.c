#include "profile/summary.h"

#include <math.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/quantity.h"

static const struct {
	const char *key;
	const char *words;
	const char *words_for_one; /* if they differ */
	bool loses_samples;
} losses[LOSS_COUNT] = {
	[LOSS_MAP_FULL] = {"map_full", "count map full", .loses_samples = true},
	[LOSS_RING_FULL] = {"ring_full", "stack ring full", .loses_samples = true},
	[LOSS_RECORDER] = {"recorder", "perf ring full", .loses_samples = true},
	[LOSS_COPY_DROPPED] = {"copy_dropped", "truncated for lack of room to copy the stack"},
	[LOSS_TICKS_REWEIGHTED] = {"ticks_reweighted", "ticks skipped and reweighted",
				   "tick skipped and reweighted"},
	[LOSS_WAITS_REWEIGHTED] = {"waits_reweighted", "switches skipped and reweighted",
				   "switch skipped and reweighted"},
	[LOSS_THROTTLED] = {"throttled", "pauses by the kernel's rate limit",
			    "pause by the kernel's rate limit"},
	[LOSS_SIDE_BAND] = {"side_band", "mapping records lost", "mapping record lost"},
	[LOSS_UNTRACKED] = {"untracked", "processes not followed", "process not followed"},
	[LOSS_SKIPPED_INPUT] = {"skipped_input", "skipped in the input"},
	[LOSS_UNREADABLE_FRAMES] = {"unreadable_frames",
				    "frames could not be read from their runtime",
				    "frame could not be read from its runtime"},
	[LOSS_LATE_NAMES] = {"late_names", "addresses not named in time",
			     "address not named in time"},
	[LOSS_FAILED_SCANS] = {"failed_scans", "failed reads of a BPF map",
			       "failed read of a BPF map"},
	[LOSS_TIMES] = {"times", "samples kept without their time", "sample kept without its time"},
	[LOSS_MISSED_WAITS] = {"missed_waits", "waits not fully traced", "wait not fully traced"},
};

const char *loss_key(enum loss loss)
{
	return losses[loss].key;
}

static uint64_t lost_samples(const struct profile *profile)
{
	uint64_t lost = 0;

	for (size_t i = 0; i < LOSS_COUNT; i++)
		if (losses[i].loses_samples)
			lost += profile->losses[i];
	return lost;
}

struct summary profile_summary(const struct profile *profile)
{
	const struct stack_node *nodes = profile->nodes.items;
	AUTO(free) bool *is_truncated = xcalloc(profile->nodes.count, sizeof(bool));
	struct summary summary = {.lost = lost_samples(profile)};

	for (size_t id = 1; id < profile->nodes.count; id++)
		is_truncated[id] = is_truncated[nodes[id].caller] ||
				   profile_frame(profile, nodes[id].frame)->kind == FRAME_TRUNCATED;
	vec_foreach (sample, &profile->samples) {
		summary.deepest = MAX(summary.deepest, nodes[sample->stack].depth);
		if (is_truncated[sample->stack])
			summary.truncated += sample->value;
	}
	return summary;
}

const char *profile_unit_name(const struct profile *profile)
{
	struct span unit = profile_string(profile, profile->metric.unit);

	if (unit.size && !span_equal(unit, SPAN(UNIT_COUNT)))
		return unit.data;
	return profile_string(profile, profile->metric.type).data;
}

const char *unit_name_for(const char *unit, uint64_t count)
{
	static const char *const nouns[][2] = {{"sample", METRIC_SAMPLES},
					       {"goroutine", "goroutines"}};

	for (size_t i = 0; i < ARRAY_SIZE(nouns); i++)
		if (!strcmp(unit, nouns[i][0]) || !strcmp(unit, nouns[i][1]))
			return nouns[i][count != 1];
	return unit;
}

void profile_describe_losses(const struct profile *profile, struct buffer *out)
{
	uint64_t lost = lost_samples(profile);
	const char *separator = " (";

	buffer_printf(out, "%s lost", format_count(lost).text);
	for (size_t i = 0; i < LOSS_COUNT; i++) {
		if (profile->losses[i] && losses[i].loses_samples) {
			buffer_printf(out, "%s%s: %s", separator, losses[i].words,
				      format_count(profile->losses[i]).text);
			separator = ", ";
		}
	}
	if (lost)
		buffer_add_char(out, ')');
	for (size_t i = 0; i < LOSS_COUNT; i++)
		if (profile->losses[i] && !losses[i].loses_samples)
			buffer_printf(out, ", %s %s", format_count(profile->losses[i]).text,
				      profile->losses[i] == 1 && losses[i].words_for_one
					      ? losses[i].words_for_one
					      : losses[i].words);
}

void profile_describe_resolution(const struct profile *profile, const char *separator,
				 struct buffer *out)
{
	const struct resolution *resolution = &profile->resolution;

	if (resolution->step_ns)
		buffer_printf(out, "%saged to steps of %s", separator,
			      format_round_duration(resolution->step_ns).text);
	if (resolution->grain > 1)
		buffer_printf(out, "%sthinned below %s %s", separator,
			      format_count(resolution->grain).text, profile_unit_name(profile));
	else if (resolution->grain)
		buffer_printf(out, "%swithout lines", separator);
	if (resolution->time_step_ms)
		buffer_printf(out, "%stimes to within %s", separator,
			      format_duration(resolution->time_step_ms * NS_PER_MS).text);
	if (resolution->untimed)
		buffer_printf(out, "%s%s %s with no time left out", separator,
			      format_count(resolution->untimed).text, profile_unit_name(profile));
}

void profile_describe(const struct profile *profile, struct buffer *out)
{
	const char *unit = profile_unit_name(profile);

	if (span_equal(profile_string(profile, profile->metric.type), SPAN(METRIC_WALL)) &&
	    !strcmp(unit, UNIT_MICROSECONDS))
		buffer_printf(out, "%s of wall time",
			      format_duration(profile->total * NS_PER_US).text);
	else
		buffer_printf(out, "%s %s", format_count(profile->total).text,
			      unit_name_for(unit, profile->total));
	if (profile->duration_ns)
		buffer_printf(out, " in %s", format_duration(profile->duration_ns).text);
	if (profile->total) {
		struct summary summary = profile_summary(profile);
		double share =
			(double)(profile->total - summary.truncated) / (double)profile->total;

		/* Rounded down, so that 100.0% means all. */
		buffer_printf(out, ", %.1f%% complete, deepest %s", floor(share * 1000) / 10,
			      format_count(summary.deepest).text);
	}
	buffer_add(out, SPAN(", "));
	profile_describe_losses(profile, out);
	profile_describe_resolution(profile, ", ", out);
}
