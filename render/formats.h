/* The table of output formats. */
#pragma once

#include "render/job.h"

enum format_content {
	SHOWS_STACKS,	 /* under the roots that their labels give */
	SHOWS_FUNCTIONS, /* a process is none, unless --group-by asks; self time stays at the leaf
			  */
	KEEPS_LABELS,
};

struct view_format {
	const char *name;   /* folded, svg, pprof, dot, callgraph, top, heatmap, speedscope */
	const char *ending; /* ".folded", ".callgraph.svg" */
	const char *content_type;
	render_writer *write;
	enum format_content content;
	bool shows_diffs;
	bool is_picture;
	struct error *(*check)(void); /* whether this machine has what it needs; may be NULL */
	enum { IGNORES_TIMES, KEEPS_TIMES, SHOWS_TIMES } times;
};

/* NULL if there is none. */
const struct view_format *view_format_named(const char *name);
const struct view_format *view_format_of_path(const char *path);

/* All of them. The last has no name. */
const struct view_format *view_formats(void);

/* Refuses a format that cannot show a diff. */
struct error *view_format_check_diff(const struct view_format *format);
