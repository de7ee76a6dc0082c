/* Takes a frame's label apart, into what lasts from version to version and where it stands now. */
#pragma once

#include "base/buffer.h"

struct place {
	struct span stem;      /* the label less its place, and less what a compiler numbered */
	struct span path;      /* empty if it names no file */
	uint32_t line, column; /* 0 if unknown. The number of a Java lambda counts as its line */
	bool is_anonymous;     /* the stem says nothing of which function it is */
};

/*
 * Knows "name path:line:column", "name path:line", "name (path)", "name (path:line)" and
 * "py::name:path". The result borrows from `label` and from `scratch`.
 */
struct place place_of_label(struct span label, struct buffer *scratch);
