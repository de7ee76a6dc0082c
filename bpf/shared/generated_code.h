/*
 * The rule for generated code that no runtime of ours explains. It is taken to keep a frame
 * pointer, unless its instructions prove otherwise. Only a live process's can be read, so each
 * architecture has its own:
 *
 *   void generated_code_rule(const struct interpreter_layout *layout, // or NULL
 *                            const struct unwind_registers *registers,
 *                            struct unwind_memory *memory, struct unwind_rule *ret);
 */
#pragma once

#include "bpf/shared/arch.h"

#if NATIVE_ARM64
#include "bpf/shared/arm64/generated_code.h"
#define SETS_FRAME_POINTER A64_MOVE_SP_TO_FP
#else
#include "bpf/shared/x86_64/generated_code.h"
#define SETS_FRAME_POINTER X86_OPEN_FRAME
#endif
