/* Writes folded stacks: "root;...;leaf COUNT", or "... BEFORE AFTER" for a diff. */
#pragma once

#include "render/job.h"

render_writer folded_write;

/*
 * Whether its stacks alone, without roots, lines or counts, take more than `max_bytes`. Finding out
 * takes a small part of the time and memory that writing them would.
 */
bool folded_surely_exceeds(const struct profile *profile, uint64_t max_bytes);
