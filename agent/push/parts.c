#include "agent/push/parts.h"

#include <sys/param.h>

#include "agent/push/series.h"
#include "agent/push/shorten.h"
#include "base/clock.h"
#include "profile/copier.h"
#include "profile/summary.h"
#include "render/pprof.h"

/* For a first guess at a part's size, which encoding it then corrects. */
enum { BYTES_PER_FRAME = 2, BYTES_PER_SAMPLE = 16 };

enum { LEAST_DEPTH = 3 };

struct parts {
	struct parts_options options;
	const struct profile *profile;
	struct profile *shortened; /* the same as `profile`, if we had to make it */
	struct series_list series;

	size_t series_at, sample_at;
	uint64_t number; /* of the next part within its series */
	struct part part;
};

struct parts *parts_new(const struct profile *profile, const struct parts_options *options)
{
	struct parts *parts = xcalloc(1, sizeof(*parts));

	if (profile_summary(profile).deepest > options->limits.depth)
		profile = parts->shortened = profile_shortened(profile, options->limits.depth);
	parts->options = *options;
	parts->profile = profile;
	series_list_init(&parts->series, profile, options->settings, options->default_service);
	return parts;
}

static size_t guess_count(const struct parts *parts, const uint32_t *samples, size_t available)
{
	const struct profile *profile = parts->profile;
	size_t count = 0;

	for (size_t bytes = 0; count < MIN(available, parts->options.limits.samples); count++) {
		stack_id stack = profile->samples.items[samples[count]].stack;

		bytes += BYTES_PER_SAMPLE +
			 (size_t)BYTES_PER_FRAME * profile->nodes.items[stack].depth;
		if (count && bytes > parts->options.limits.bytes)
			break;
	}
	return count;
}

/* Without labels, of which the server would make more series. */
static struct profile *extract(const struct parts *parts, const uint32_t *samples, size_t count)
{
	struct profile *piece = profile_new_like(parts->profile);
	SCOPED(copier_deinit) struct copier copier;

	/* Pyroscope keeps only one of the profiles that share a series and a millisecond. */
	piece->start_ns += parts->number * NS_PER_MS;
	piece->group_by = 0;
	memset(piece->losses, 0, sizeof(piece->losses));

	copier_init(&copier, parts->profile, piece);
	for (size_t i = 0; i < count; i++) {
		const struct sample *sample = &parts->profile->samples.items[samples[i]];
		stack_id stack = copier_stack(&copier, sample->stack);

		/* A sample with no frame would be in no graph. */
		if (stack == EMPTY_STACK)
			stack = profile_push(
				piece, stack,
				profile_named_frame(piece, SPAN(UNKNOWN_NAME), FRAME_NATIVE));
		profile_add(piece, stack, NO_LABELS, sample->value);
	}
	return piece;
}

static bool fits(const struct parts *parts, const struct profile *piece)
{
	SCOPED(buffer_deinit) struct buffer encoded = {0};

	pprof_encode(&piece, 1, &encoded);
	return encoded.size <= parts->options.limits.bytes;
}

/* Takes as many samples as fit. One that is too large alone, for its long names, loses frames. */
static struct profile *take_piece(struct parts *parts, const struct series *series)
{
	const uint32_t *samples = series->samples.items + parts->sample_at;
	size_t count = guess_count(parts, samples, series->samples.count - parts->sample_at);
	struct profile *piece = extract(parts, samples, count);

	while (!fits(parts, piece)) {
		uint32_t half_depth = profile_summary(piece).deepest / 2;
		if (count == 1 && half_depth < LEAST_DEPTH)
			break;

		AUTO(profile_free) struct profile *large = piece;
		if (count > 1) {
			count /= 2;
			piece = extract(parts, samples, count);
		} else {
			piece = profile_shortened(large, half_depth);
		}
	}
	parts->sample_at += count;
	return piece;
}

static int compare_labels(const void *a, const void *b)
{
	return span_compare(((const struct series_label *)a)->name,
			    ((const struct series_label *)b)->name);
}

static void list_labels(const struct push_settings *settings, const struct series *series,
			series_label_vec *ret)
{
	ret->count = 0;
	vec_push(ret, (struct series_label){SPAN(SERIES_NAME), SPAN("process_cpu")});
	if (!push_settings_label(settings, SERIES_HOST))
		vec_push(ret, (struct series_label){SPAN(SERIES_HOST), series->host});
	if (!push_settings_label(settings, SERIES_SERVICE))
		vec_push(ret, (struct series_label){SPAN(SERIES_SERVICE), series->service});
	if (series->namespace.size)
		vec_push(ret, (struct series_label){SPAN(LABEL_NAMESPACE), series->namespace});
	vec_foreach (label, &settings->labels) {
		struct span value = span_of(*label);
		struct span name = span_cut(&value, '=');

		vec_push(ret, (struct series_label){name, value});
	}
	vec_sort(ret, compare_labels);
}

const struct part *parts_next(struct parts *parts)
{
	if (parts->series_at == parts->series.all.count)
		return NULL;

	const struct series *series = &parts->series.all.items[parts->series_at];
	AUTO(profile_free) struct profile *piece = take_piece(parts, series);
	struct part *part = &parts->part;

	list_labels(parts->options.settings, series, &part->labels);
	part->start_ns = piece->start_ns;
	part->total = piece->total;
	part->pprof.size = 0;
	pprof_encode_gzipped((const struct profile *[]){piece}, 1, &part->pprof);

	parts->number++;
	if (parts->sample_at == series->samples.count) {
		parts->series_at++;
		parts->sample_at = 0;
		parts->number = 0;
	}
	return part;
}

void parts_free(struct parts *parts)
{
	if (!parts)
		return;
	vec_deinit(&parts->part.labels);
	buffer_deinit(&parts->part.pprof);
	series_list_deinit(&parts->series);
	profile_free(parts->shortened);
	free(parts);
}
