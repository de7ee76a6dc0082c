/* Finds the functions in a range of machine code, and the frame's shape at each instruction. */
#pragma once

#include "base/cleanup.h"
#include "symbolize/unwind/x86_64/frame_shape.h"

/* Each byte of code takes two of memory while it is read. */
enum { MAX_FLOW_SIZE = 4 << 20 };

struct code_flow;

/* `code` must outlive the flow. A process starts at offset `entry_at`, if that lies within it. */
struct code_flow *code_flow_read(struct span code, uint64_t entry_at);

void code_flow_free(struct code_flow *flow);
DEFINE_AUTO(struct code_flow, code_flow_free)

/* Moves `*at` on to an instruction, unless it is at one, and gives its shape. False at the end. */
bool code_flow_next(const struct code_flow *flow, size_t *at, struct frame_shape *ret);

/* Whether most of its calls are made from a frame with a frame pointer. */
bool code_flow_keeps_frames(const struct code_flow *flow);
