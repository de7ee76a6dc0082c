#include "symbolize/unwind/arch.h"

#include <sys/param.h>

#include "symbolize/unwind/x86_64/bare_code.h"
#include "symbolize/unwind/x86_64/frame_shape.h"
#include "symbolize/unwind/x86_64/x86_decode.h"

static uint8_t register_of_dwarf(uint64_t number)
{
	return (uint8_t)MIN(number, GENERAL_REGISTER_COUNT);
}

static size_t find_stack_switch(struct span code)
{
	size_t at = 0;

	while (at < code.size) {
		struct x86_instruction instruction = x86_decode(span_skip(code, at));

		at += instruction.size;
		if (instruction.effect == X86_SET_SP)
			break;
	}
	return at;
}

/* The caller's rbp is at the frame's top. */
static struct unwind_rule rule_of_go_frame(int32_t size, bool has_saved_bp)
{
	struct unwind_rule rule = rule_of_depth(size);

	if (has_saved_bp) {
		rule.flags = RULE_SAVES_BP;
		rule.bp_offset = -16;
	}
	return rule;
}

const struct unwind_arch x86_64_arch = {
	ARCH_X86_64, register_of_dwarf, bare_code_describe, find_stack_switch, rule_of_go_frame, 1,
};
