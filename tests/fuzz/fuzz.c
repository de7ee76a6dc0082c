#include "tests/fuzz/fuzz.h"

#include <assert.h>

/* What views and renderers rely on without checking. */
static void check_profile(const struct profile *profile)
{
	uint64_t total = 0;

	for (stack_id id = 1; id < profile->nodes.count; id++) {
		const struct stack_node *node = &profile->nodes.items[id];

		assert(node->caller < id);
		assert(node->frame < profile_frame_count(profile));
		assert(profile_frame(profile, node->frame)->kind < FRAME_KIND_COUNT);
	}
	vec_foreach (sample, &profile->samples) {
		assert(sample->stack < profile->nodes.count);
		assert(sample->labels < interner_count(&profile->label_sets));
		total += sample->value;
	}
	assert(total && total == profile->total);
}

int fuzz_import(const struct import_format *format, const uint8_t *data, size_t size)
{
	/* Paths in the input then name nothing, so no run depends on this machine's files. */
	struct import_options options = {
		.format = format->name, .naming.symfs = "/nonexistent", .keeps_times = true};
	AUTO(stream_free) struct stream *in = stream_from_memory(fuzz_span(data, size));
	AUTO(profile_free) struct profile *profile = NULL;

	format->detect(fuzz_span(data, size));

	AUTO(error_free) struct error *err = import_stream(in, "input", &options, &profile);
	if (!err)
		check_profile(profile);
	return 0;
}
