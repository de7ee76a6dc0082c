/*
 * Rules for Go functions. Frame pointers alone would skip the caller of every function that has no
 * frame, or none yet. Go's own table of frame sizes, pcsp, is exact and survives stripping.
 */
#pragma once

#include "symbolize/unwind/code_layout.h"
#include "symbolize/unwind/row_writer.h"

/* `pcsp` starts with the function's table. If that is damaged, the rule is RULE_UNUSABLE. */
bool go_code_describe(const struct code_range *code, struct span name, struct span pcsp,
		      struct row_writer *writer);
