/* Writes the call graph as SVG, laid out by graphviz's `dot`. */
#pragma once

#include "render/job.h"

/* Whether `dot` runs. The error names the package. */
struct error *callgraph_check(void);

render_writer callgraph_write;
