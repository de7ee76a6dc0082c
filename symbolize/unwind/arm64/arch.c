#include "symbolize/unwind/arch.h"

#include "base/cursor.h"
#include "bpf/shared/arm64/instruction.h"
#include "symbolize/unwind/arm64/bare_code.h"

#define PLACE_OF_NUMBER(number, place)                                                             \
	case number:                                                                               \
		return place;

static uint8_t register_of_dwarf(uint64_t number)
{
	switch (number) {
		ARM64_REGISTERS(PLACE_OF_NUMBER)
	default:
		return GENERAL_REGISTER_COUNT;
	}
}

static size_t find_stack_switch(struct span code)
{
	enum { LARGE_FRAME_REGISTER = 20 }; /* a prologue works out the new sp there */

	for (struct cursor in = cursor_over(code); cursor_left(&in);) {
		uint32_t word = cursor_u32(&in);
		struct a64_instruction instruction;

		a64_decode(word, &instruction);
		if (instruction.effect == A64_SET_SP && a64_is_add(word) &&
		    a64_base(word) != LARGE_FRAME_REGISTER)
			return in.at;
	}
	return code.size;
}

/* x30 is at the frame's bottom, and the caller's x29 just below that. */
static struct unwind_rule rule_of_go_frame(int32_t size, bool has_saved_bp)
{
	if (!size)
		return arm64_leaf_rule(0);
	return (struct unwind_rule){
		.cfa_offset = size,
		.bp_offset = has_saved_bp ? -8 : 0,
		.kind = RULE_CFA,
		.flags = RULE_SAVED_FROM_BASE | (has_saved_bp ? RULE_SAVES_BP : 0),
		.cfa_register = REGISTER_SP,
	};
}

const struct unwind_arch arm64_arch = {
	ARCH_ARM64,	   register_of_dwarf, arm64_describe_bare_code,
	find_stack_switch, rule_of_go_frame,  A64_SIZE,
};
