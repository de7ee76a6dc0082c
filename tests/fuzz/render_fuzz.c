/* Any profile that can be read, in every view. The input's last bytes choose the settings. */
#include "tests/fuzz/fuzz.h"

#include <assert.h>

#include "agent/view/view.h"
#include "base/utf8.h"

static struct view_settings choose_settings(uint16_t choices, const char **pattern)
{
	return (struct view_settings){
		.lines = choices & 1,
		.no_annotate = choices & 2,
		.reverse = choices & 4,
		.fold_recursion = choices & 8,
		.compare.by = (choices >> 4 & 1) | (choices >> 10 & 2),
		.group_by = choices & 32 ? "pid,thread" : NULL,
		.root_at = choices & 64 ? *pattern : NULL,
		.hide = {pattern, !!(choices & 128)},
		.drawing.inverted = choices & 256,
		.drawing.colors = choices & 512 ? "module" : NULL,
		.drawing.width = choices & 1024 ? 100 : 0,
	};
}

static void check_is_plain_text(struct span text)
{
	while (text.size) {
		int32_t c = utf8_next(&text);

		assert(c >= ' ' || c == '\n' || c == '\t');
	}
}

static void check_view(const struct view_settings *settings, const struct view_subject *subject,
		       const char *format)
{
	AUTO(free) char *text = NULL;
	size_t size = 0;
	FILE *out = open_memstream(&text, &size);

	error_free(view_render(settings, subject, view_format_named(format), out));
	fclose(out);

	/* Folded names pass through as they are. */
	if (strcmp(format, "folded") != 0)
		check_is_plain_text((struct span){text, size});
}

static struct profile *read_profile(struct span bytes)
{
	struct import_options options = {.naming.symfs = "/nonexistent", .keeps_times = true};
	AUTO(stream_free) struct stream *in = stream_from_memory(bytes);
	struct profile *profile = NULL;

	error_free(import_stream(in, "input", &options, &profile));
	return profile;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const char *const formats[] = {"folded", "svg",	   "dot",
					      "top",	"heatmap", "speedscope"};
	const char *pattern = "a";
	uint16_t choices;

	if (size < sizeof(choices))
		return 0;
	size -= sizeof(choices);
	memcpy(&choices, data + size, sizeof(choices));

	struct view_settings settings = choose_settings(choices, &pattern);
	AUTO(profile_free) struct profile *after = read_profile(fuzz_span(data, size));
	AUTO(profile_free) struct profile *before = read_profile(fuzz_span(data, size / 2));

	for (size_t i = 0; after && i < ARRAY_SIZE(formats); i++) {
		check_view(&settings, &(struct view_subject){after}, formats[i]);
		if (before)
			check_view(&settings, &(struct view_subject){after, before}, formats[i]);
	}
	return 0;
}
