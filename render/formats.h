/* The table of output formats. */
#pragma once

#include "render/job.h"

/* What a format makes of the labels that group its stacks. */
enum format_roots {
	ROOTS_AS_FRAMES,
	ROOTS_IF_ASKED, /* it lists functions, and a process is none */
	ROOTS_AS_LABELS,
};

struct view_format {
	const char *name;   /* folded, svg, pprof, dot, callgraph, top */
	const char *ending; /* ".folded", ".callgraph.svg" */
	const char *content_type;
	render_writer *write;
	enum format_roots roots;
	bool shows_diffs;
	struct error *(*check)(void); /* whether this machine has what it needs; may be NULL */
};

/* NULL if there is none. */
const struct view_format *view_format_named(const char *name);
const struct view_format *view_format_of_path(const char *path);

/* All of them. The last has no name. */
const struct view_format *view_formats(void);

/* Refuses a format that cannot show a diff. */
struct error *view_format_check_diff(const struct view_format *format);
