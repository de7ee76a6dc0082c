#include "render/formats.h"

#include "render/callgraph.h"
#include "render/dot.h"
#include "render/flame/svg.h"
#include "render/folded.h"
#include "render/heat/page.h"
#include "render/pprof.h"
#include "render/speedscope.h"
#include "render/top.h"

static struct error *pprof_write(const struct render_job *job, FILE *out)
{
	SCOPED(buffer_deinit) struct buffer bytes = {0};

	pprof_encode_gzipped(&job->profile, 1, &bytes);
	fwrite(bytes.data, 1, bytes.size, out);
	return NULL;
}

static const struct view_format formats[] = {
	{"folded", ".folded", "text/plain; charset=utf-8", folded_write, SHOWS_STACKS, true},
	{"svg", ".svg", "image/svg+xml", flame_write, SHOWS_STACKS, true, true},
	{"pprof", ".pb.gz", "application/octet-stream", pprof_write, KEEPS_LABELS,
	 .times = KEEPS_TIMES},
	{"dot", ".dot", "text/vnd.graphviz; charset=utf-8", dot_write, SHOWS_FUNCTIONS, false,
	 true},
	{"callgraph", ".callgraph.svg", "image/svg+xml", callgraph_write, SHOWS_FUNCTIONS, false,
	 true, callgraph_check},
	{"top", ".top.txt", "text/plain; charset=utf-8", top_write, SHOWS_FUNCTIONS, true},
	{"heatmap", ".heatmap.html", "text/html; charset=utf-8", heat_page_write, SHOWS_STACKS,
	 false, true, .times = SHOWS_TIMES},
	{"speedscope", ".speedscope.json", "application/json", speedscope_write, SHOWS_STACKS,
	 .times = KEEPS_TIMES},
	{0},
};

const struct view_format *view_formats(void)
{
	return formats;
}

const struct view_format *view_format_named(const char *name)
{
	for (const struct view_format *format = formats; format->name; format++)
		if (!strcmp(format->name, name))
			return format;
	return NULL;
}

const struct view_format *view_format_of_path(const char *path)
{
	static const struct {
		const char *ending, *format;
	} other_endings[] = {{".collapsed", "folded"}, {".pprof", "pprof"}};
	const struct view_format *best = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(other_endings); i++)
		if (span_ends_with(span_of(path), span_of(other_endings[i].ending)))
			return view_format_named(other_endings[i].format);
	for (const struct view_format *format = formats; format->name; format++)
		if (span_ends_with(span_of(path), span_of(format->ending)) &&
		    (!best || strlen(format->ending) > strlen(best->ending)))
			best = format;
	return best;
}

struct error *view_format_check_diff(const struct view_format *format)
{
	if (format->shows_diffs)
		return NULL;
	return error_new("a diff cannot be written as %s; use svg, folded or top", format->name);
}
