#include "render/callgraph.h"

#include <errno.h>

#include "base/clock.h"
#include "base/subprocess.h"
#include "render/dot.h"

/* The time that dot takes grows steeply, and no one reads a larger graph. */
static const struct dot_limits layout_limits = {.functions = 200, .calls = 500};

enum { LAYOUT_SECONDS = 60 };

/* A wide graph opens with its middle in view. The browser's zoom still enlarges it. */
#define FITTING_STYLE "<style>svg:root { max-width: max(100vw, 2200px); height: auto; }</style>\n"

/* dot knows no themes, so its light colours are swapped by value. */
#define DARK_STYLE                                                                                 \
	"<style>@media (prefers-color-scheme: dark) {\n"                                           \
	"svg:root { background: " DARK_BACKGROUND "; }\n"                                          \
	".graph > [fill='" LIGHT_BACKGROUND "'] { fill: " DARK_BACKGROUND "; }\n"                  \
	".graph [fill='" LIGHT_STRONG "'] { fill: " DARK_STRONG "; }\n"                            \
	".graph [fill='" LIGHT_MUTED "'] { fill: " DARK_MUTED "; }\n"                              \
	"}</style>\n"

static struct error *run_dot(const char *option, struct span input, struct subprocess_output *ret)
{
	struct subprocess_options options = {
		.argv = (const char *const[]){"dot", option, NULL},
		.dies_with_us = true,
	};

	struct error *err = subprocess_run(&options, input, LAYOUT_SECONDS * NS_PER_SECOND, ret);
	if (err && err->code == ENOENT) {
		error_free(err);
		return error_new("drawing a call graph needs 'dot'; install the package graphviz, "
				 "or write a .dot file");
	}
	if (err && err->code == ETIMEDOUT)
		return error_advise(err, "raise --node-drop or --edge-drop");
	if (err || !ret->status)
		return err;

	struct span complaints = buffer_span(&ret->err);
	struct span first = span_cut(&complaints, '\n');
	return error_new("graphviz's dot exited with status %d: %.*s", ret->status,
			 SPAN_ARG(first));
}

struct error *callgraph_check(void)
{
	SCOPED(subprocess_output_deinit) struct subprocess_output output = {0};

	return run_dot("-V", SPAN(""), &output);
}

struct error *callgraph_write(const struct render_job *job, FILE *out)
{
	SCOPED(buffer_deinit) struct buffer source = {0};
	SCOPED(subprocess_output_deinit) struct subprocess_output output = {0};

	dot_add(&source, job, layout_limits);

	struct error *err = run_dot("-Tsvg", buffer_span(&source), &output);
	if (err)
		return err;

	struct span picture = span_trim(buffer_span(&output.out));
	if (!span_drop_suffix(&picture, SPAN("</svg>")))
		return error_new("graphviz's dot wrote no SVG");
	fwrite(picture.data, 1, picture.size, out);
	if (job->drawing.theme == THEME_AUTO)
		fputs(DARK_STYLE, out);
	if (job->drawing.theme == THEME_DARK)
		fputs("<style>svg:root { background: " DARK_BACKGROUND "; }</style>\n", out);
	fputs(FITTING_STYLE "</svg>\n", out);
	return NULL;
}
