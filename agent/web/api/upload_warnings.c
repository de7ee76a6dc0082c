#include "agent/web/api/upload_warnings.h"

#define CONVERT_FIRST                                                                              \
	"run 'flameagent convert FILE -o FILE.pb.gz' where it was recorded, and upload that"

/* A line that has `words` has them and all after them replaced. With no `ending`, it is dropped. */
static const struct {
	const char *words, *ending;
} rewordings[] = {
	{"kernel frames have no names",
	 "Kernel frames have no names. For those, " CONVERT_FIRST "."},
	{": no names from ", ": native frames have no names. For those, " CONVERT_FIRST "."},
	{"no names from "},
	{" could not be read for names"},
	{"; -e NAME chooses", "; for another, upload it to /api/profiles?event=NAME"},
	{"; --root-at REGEX", "; the filter 'Start at function' merges them from the middle out"},
	{" `--event before`", " For the first, upload it to /api/profiles?event=before"},
};

void upload_warnings_add(struct span line, struct buffer *out)
{
	if (out->size)
		buffer_add_char(out, '\n');
	buffer_add(out, line);
}

static void reword(struct span line, struct buffer *out)
{
	for (size_t i = 0; i < ARRAY_SIZE(rewordings); i++) {
		const char *words = rewordings[i].words;
		const char *found = memmem(line.data, line.size, words, strlen(words));

		if (!found)
			continue;
		if (rewordings[i].ending) {
			upload_warnings_add(span_slice(line, 0, (size_t)(found - line.data)), out);
			buffer_add(out, span_of(rewordings[i].ending));
		}
		return;
	}
	upload_warnings_add(line, out);
}

void upload_warnings_reword(struct span parser_warnings, struct buffer *out)
{
	while (parser_warnings.size)
		reword(span_cut(&parser_warnings, '\n'), out);
}

void upload_warnings_add_unread(struct span modules, struct buffer *out)
{
	if (!modules.size)
		return;
	upload_warnings_add(
		SPAN("When this was uploaded, the server had no file of the same build for "), out);
	buffer_printf(
		out,
		"%.*s. Install the program or its debug package there, and reload; or " CONVERT_FIRST
		".",
		SPAN_ARG(modules));
}

void upload_warnings_add_unidentified(struct span modules, struct buffer *out)
{
	if (!modules.size)
		return;
	upload_warnings_add(SPAN("No build id was recorded for "), out);
	buffer_printf(
		out,
		"%.*s, so the server cannot tell which files ran. For their names, " CONVERT_FIRST
		".",
		SPAN_ARG(modules));
}
