#include <assert.h>

#include "symbolize/source_maps/original.h"
#include "symbolize/source_maps/url.h"
#include "tests/fuzz/fuzz.h"

enum { ROOM = 256 * 1024, MOST_PLACES = 256 };

/* Asks for a function at each place, by the name of the character before it, as if minified. */
static void ask_everywhere(const struct mapped_script *script)
{
	SCOPED(buffer_deinit) struct buffer text = {0};

	for (size_t offset = 2; offset < script->text.bytes.size && offset < MOST_PLACES;
	     offset++) {
		uint64_t position = source_text_position(&script->text, offset);
		size_t name_at = offset - 1 - (script->text.bytes.data[offset - 1] == '=');
		struct script_function function = {
			span_slice(script->text.bytes, name_at, name_at + 1),
			position_line(position) + 1, (uint32_t)position + 1};
		struct original_function original;

		text.size = 0;
		if (original_function_find(script, function, &original, &text) != ORIGINAL_FOUND)
			continue;
		assert(text.size && original.line && original.source < script->map.sources.count);
		source_map_locate(&script->map, original.source, SPAN("/app/a.js.map"), &text);
		original_line_find(script, original.source, function.line, function.column);
	}
}

/* The first line is a script, and the rest is its map unless it has one inline. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(buffer_deinit) struct buffer inline_map = {0};
	struct span json = fuzz_span(data, size);
	struct span url = url_of_source_map(json);
	struct span code = span_cut(&json, '\n');
	struct mapped_script script = {0};

	if (span_drop_prefix(&url, SPAN("data:")) && url_decode_data(url, &inline_map))
		json = buffer_span(&inline_map);

	AUTO(error_free) struct error *err = source_map_parse(&script.map, json, ROOM);
	assert(source_map_cost(&script.map) <= ROOM);
	source_text_init(&script.text, code);
	if (!err)
		ask_everywhere(&script);
	source_text_deinit(&script.text);
	source_map_deinit(&script.map);
	return 0;
}
