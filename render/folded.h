/* Writes folded stacks: "root;...;leaf COUNT", or "... BEFORE AFTER" for a diff. */
#pragma once

#include "render/job.h"

render_writer folded_write;
