/* It writes a line "START_NS DURATION_NS RESOLUTION" and gzipped pprof, or "error CODE TEXT". */
#include "agent/web/sandbox/merger.h"

#include <inttypes.h>

#include "base/quantity.h"
#include "profile/summary.h"
#include "profile/thin.h"
#include "render/pprof.h"

#define ERROR_LEAD "error "

enum {
	FROM,
	TO,
	KIND,
	IS_EXACT,
	TASK_IDS,
	TIMES,
	MOST_EXACT_BYTES,
	MEMORY_BYTES,
	MOST_FRAMES,
	NUMBER_COUNT
};

void merger_add_arguments(const struct store_range *range, struct store_detail detail,
			  uint64_t most_frames, word_vec *ret)
{
	const uint64_t numbers[NUMBER_COUNT] = {
		[FROM] = range->from_ns,
		[TO] = range->to_ns,
		[KIND] = range->kind,
		[IS_EXACT] = range->is_exact,
		[TIMES] = detail.times,
		[TASK_IDS] = detail.task_ids,
		[MOST_EXACT_BYTES] = detail.most_exact_bytes,
		[MEMORY_BYTES] = detail.memory_bytes,
		[MOST_FRAMES] = most_frames,
	};

	vec_push(ret, xstrdup(WORKER_MERGES));
	for (size_t i = 0; i < NUMBER_COUNT; i++)
		vec_push(ret, xasprintf("%" PRIu64, numbers[i]));
	vec_push(ret, xstrdup(range->dir));
}

static uint64_t frame_count(const struct profile *profile)
{
	uint64_t count = 0;

	vec_foreach (sample, &profile->samples)
		count += profile->nodes.items[sample->stack].depth;
	return count;
}

/* The first step may be enough: it only joins stacks that differ in addresses or task ids. */
static void thin_to_frames(struct profile **profile, uint64_t most_frames, bool drops_task_ids)
{
	for (double kept = 1; most_frames && frame_count(*profile) > most_frames;) {
		AUTO(profile_free) struct profile *large = *profile;
		size_t most_stacks = (size_t)(kept * (double)large->samples.count);

		*profile = profile_thinned(large,
					   (struct thinning_options){most_stacks, drops_task_ids,
								     .keeps_times = true});
		if (kept < 1)
			break;
		kept = (double)most_frames / (double)(frame_count(*profile) + 1);
	}
}

struct error *merger_main(char *const arguments[], FILE *out)
{
	uint64_t numbers[NUMBER_COUNT];

	for (size_t i = 0; i < NUMBER_COUNT; i++)
		if (!arguments[i] || !parse_decimal(span_of(arguments[i]), &numbers[i]))
			return error_new(WORKER_MERGES " takes %d numbers", NUMBER_COUNT);
	if (!arguments[NUMBER_COUNT] || numbers[KIND] >= KIND_COUNT)
		return error_new(WORKER_MERGES " takes a kind of profile and a folder");

	struct store_range range = {arguments[NUMBER_COUNT], numbers[FROM], numbers[TO],
				    (enum profile_kind)numbers[KIND], numbers[IS_EXACT]};
	struct store_detail detail = {(enum task_id_need)numbers[TASK_IDS],
				      numbers[MOST_EXACT_BYTES], numbers[MEMORY_BYTES],
				      .is_confined = true, .times = (enum time_need)numbers[TIMES]};
	AUTO(profile_free) struct profile *profile = NULL;
	AUTO(error_free) struct error *err = store_query(&range, detail, &profile);
	SCOPED(buffer_deinit) struct buffer bytes = {0};

	if (err) {
		buffer_printf(&bytes, ERROR_LEAD "%d %s", err->code, err->text);
	} else {
		thin_to_frames(&profile, numbers[MOST_FRAMES], detail.task_ids != TASK_IDS_NEEDED);
		buffer_printf(&bytes, "%" PRIu64 " %" PRIu64 " ", profile->start_ns,
			      profile->duration_ns);
		profile_describe_resolution(profile, ", ", &bytes);
		buffer_add_char(&bytes, '\n');
		pprof_encode_gzipped((const struct profile *[]){profile}, 1, &bytes);
	}
	fwrite(bytes.data, 1, bytes.size, out);
	return NULL;
}

struct error *merger_read_output(struct span output, struct merged_range *ret)
{
	uint64_t code;

	if (span_drop_prefix(&output, SPAN(ERROR_LEAD)) &&
	    parse_decimal(span_cut(&output, ' '), &code)) {
		struct error *err = error_new("%.*s", SPAN_ARG(output));

		err->code = (int)code;
		return err;
	}
	if (!parse_decimal(span_cut(&output, ' '), &ret->start_ns) ||
	    !parse_decimal(span_cut(&output, ' '), &ret->duration_ns))
		return error_new("the worker that merges gave no answer");
	ret->resolution = span_cut(&output, '\n');
	span_drop_prefix(&ret->resolution, SPAN(", "));
	ret->pprof = output;
	return NULL;
}
