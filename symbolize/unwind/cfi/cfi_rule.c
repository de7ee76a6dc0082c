/*
 * DWARF expressions are a stack machine, which a BPF program cannot afford to run. Compilers and
 * assembly authors use just a few shapes, and each of those has a kind of rule.
 */
#include "symbolize/unwind/cfi/cfi_rule.h"

#include <dwarf.h>

#include "base/cursor.h"

enum {
	DWARF_REGISTER_IP = 16,
	SIGNAL_SAVED_SP_AT = X86_64_SIGNAL_CONTEXT_AT + offsetof(struct signal_context, x86_64.sp),
	SIGNAL_SAVED_IP_AT = X86_64_SIGNAL_CONTEXT_AT + offsetof(struct signal_context, x86_64.ip),
};

#define FITS(type, value) ((type)(value) == (value))

/* Takes the bytes given off the front of an expression, if it starts with them. */
#define TAKE_OPERATIONS(in, ...)                                                                   \
	take_bytes(in, (const uint8_t[]){__VA_ARGS__}, sizeof((const uint8_t[]){__VA_ARGS__}))

static bool take_bytes(struct cursor *in, const uint8_t *bytes, size_t size)
{
	if (cursor_left(in) < size || memcmp(in->data + in->at, bytes, size) != 0)
		return false;
	cursor_skip(in, size);
	return true;
}

/* DW_OP_bregN OFFSET */
static bool read_register_offset(const struct unwind_arch *arch, struct cursor *in,
				 uint8_t *ret_register, int64_t *ret_offset)
{
	*ret_register = arch->register_of_dwarf((uint8_t)(cursor_u8(in) - DW_OP_breg0));
	*ret_offset = cursor_sleb(in);
	return *ret_register < GENERAL_REGISTER_COUNT && !in->failed;
}

struct cfi_place cfi_place_of_expression(const struct unwind_arch *arch, struct span expression)
{
	struct cursor in = cursor_over(expression);
	uint8_t base;
	int64_t offset;

	if (read_register_offset(arch, &in, &base, &offset) && !cursor_left(&in)) {
		if (base == REGISTER_BP)
			return (struct cfi_place){PLACE_FROM_BP, offset};
		if (base == REGISTER_SP)
			return (struct cfi_place){PLACE_FROM_SP, offset};
	}
	return (struct cfi_place){PLACE_OTHER};
}

/* The rest of rsp + 8 + ((rip & 15) >= THRESHOLD) << 3. */
static bool read_plt_threshold(struct cursor *in, struct unwind_rule *rule)
{
	uint8_t threshold = (uint8_t)(cursor_u8(in) - DW_OP_lit0);

	if (rule->cfa_register != REGISTER_SP || rule->cfa_offset != 8 || threshold > 16)
		return false;
	rule->kind = RULE_PLT;
	rule->operand = threshold;
	return TAKE_OPERATIONS(in, DW_OP_ge, DW_OP_lit3, DW_OP_shl, DW_OP_plus);
}

/* The rest of *(REGISTER + OFFSET [+ INDEX * 8]) [+ ADDEND]. */
static bool read_load(const struct unwind_arch *arch, struct cursor *in, struct unwind_rule *rule)
{
	rule->kind = RULE_CFA_LOADED;
	if (!TAKE_OPERATIONS(in, DW_OP_deref)) {
		int64_t offset;

		rule->flags |= RULE_INDEXED;
		if (!read_register_offset(arch, in, &rule->operand, &offset) || offset ||
		    !TAKE_OPERATIONS(in, DW_OP_lit8, DW_OP_mul, DW_OP_plus, DW_OP_deref))
			return false;
	}

	uint64_t addend = TAKE_OPERATIONS(in, DW_OP_plus_uconst) ? cursor_uleb(in) : 0;
	rule->cfa_addend = (int16_t)addend;
	return addend <= INT16_MAX;
}

static bool translate_cfa(const struct unwind_arch *arch, const struct cfi_state *state,
			  struct unwind_rule *rule)
{
	if (!state->cfa_expression.size) {
		rule->cfa_register = state->cfa_register;
		rule->cfa_offset = (int32_t)state->cfa_offset;
		return state->cfa_register < GENERAL_REGISTER_COUNT &&
		       FITS(int32_t, state->cfa_offset);
	}

	struct cursor in = cursor_over(state->cfa_expression);
	int64_t offset;
	if (!read_register_offset(arch, &in, &rule->cfa_register, &offset) ||
	    !FITS(int32_t, offset))
		return false;
	rule->cfa_offset = (int32_t)offset;
	if (!cursor_left(&in))
		return true;

	bool is_plt =
		TAKE_OPERATIONS(&in, DW_OP_breg0 + DWARF_REGISTER_IP, 0, DW_OP_lit15, DW_OP_and);
	return (is_plt ? read_plt_threshold(&in, rule) : read_load(arch, &in, rule)) &&
	       !cursor_left(&in) && !in.failed;
}

static bool translate_return(struct cfi_place place, struct unwind_rule *rule)
{
	if (place.kind == PLACE_FROM_CFA) {
		rule->return_offset = (int16_t)place.offset;
		return FITS(int16_t, place.offset);
	}
	if (place.kind != PLACE_REGISTER || (uint64_t)place.offset >= GENERAL_REGISTER_COUNT ||
	    rule->kind != RULE_CFA)
		return false;
	rule->flags |= RULE_RETURN_IN_REGISTER;
	rule->operand = (uint8_t)place.offset;
	return true;
}

static bool is_in_memory(struct cfi_place place)
{
	return (place.kind == PLACE_FROM_CFA || place.kind == PLACE_FROM_BP) &&
	       FITS(int16_t, place.offset);
}

/* Callers often need bp, so it must be right. They seldom need bx, so it may be lost. */
static bool translate_saved(struct cfi_place bp, struct cfi_place bx, struct unwind_rule *rule)
{
	if (is_in_memory(bp)) {
		rule->flags |= RULE_SAVES_BP;
		rule->bp_offset = (int16_t)bp.offset;
	} else if (bp.kind != PLACE_UNCHANGED && bp.kind != PLACE_UNDEFINED) {
		return false;
	}

	enum cfi_place_kind base = is_in_memory(bp) ? bp.kind : bx.kind;
	if (is_in_memory(bx) && bx.kind == base) {
		rule->flags |= RULE_SAVES_BX;
		rule->bx_offset = (int16_t)bx.offset;
	}
	if (base == PLACE_FROM_BP)
		rule->flags |= RULE_SAVED_FROM_BP;
	return true;
}

/* By what it says, not by the CIE's "S", which trampolines with other layouts have too. */
static bool is_signal_frame(const struct unwind_rule *rule, struct cfi_place return_place)
{
	return rule->kind == RULE_CFA_LOADED && rule->cfa_register == REGISTER_SP &&
	       rule->cfa_offset == SIGNAL_SAVED_SP_AT && return_place.kind == PLACE_FROM_SP &&
	       return_place.offset == SIGNAL_SAVED_IP_AT;
}

/* Where registers are saved beyond a rule's reach from the CFA, counts from the CFA's register. */
static void count_from_base(struct cfi_place places[COLUMN_COUNT], struct unwind_rule *rule)
{
	bool is_far = false;

	for (size_t i = 0; i < COLUMN_COUNT; i++) {
		if (places[i].kind == PLACE_FROM_BP)
			return;
		is_far |= places[i].kind == PLACE_FROM_CFA && !FITS(int16_t, places[i].offset);
	}
	if (!is_far || rule->kind != RULE_CFA)
		return;
	rule->flags |= RULE_SAVED_FROM_BASE;
	for (size_t i = 0; i < COLUMN_COUNT; i++)
		if (places[i].kind == PLACE_FROM_CFA)
			places[i].offset =
				(int64_t)((uint64_t)places[i].offset + (uint64_t)rule->cfa_offset);
}

/*
 * A PLT's header pushes x16 and x30 for the lazy binder. glibc 2.36 says where x30 then is, but
 * leaves those 16 bytes out of the CFA.
 */
static void count_what_plt_pushed(struct cfi_place places[COLUMN_COUNT], struct unwind_rule *rule)
{
	enum { PUSHED = 16 };
	struct cfi_place *link = &places[COLUMN_RETURN];

	if (link->kind == PLACE_FROM_CFA && link->offset == PUSHED - 8 &&
	    places[COLUMN_BP].kind == PLACE_UNCHANGED &&
	    places[COLUMN_BX].kind == PLACE_UNCHANGED && rule->cfa_offset < INT32_MAX - PUSHED) {
		link->offset -= PUSHED;
		rule->cfa_offset += PUSHED;
	}
}

struct unwind_rule cfi_rule_of_state(const struct unwind_arch *arch, const struct cfi_state *state)
{
	struct cfi_place places[COLUMN_COUNT];
	struct unwind_rule rule = {.kind = RULE_CFA};

	memcpy(places, state->places, sizeof(places));
	if (places[COLUMN_RETURN].kind == PLACE_UNCHANGED)
		places[COLUMN_RETURN] = (struct cfi_place){PLACE_REGISTER, state->return_register};
	if (places[COLUMN_RETURN].kind == PLACE_UNDEFINED)
		return rule_of_kind(RULE_OUTERMOST);
	if (!translate_cfa(arch, state, &rule))
		return rule_of_kind(RULE_UNUSABLE);
	if (arch->id == ARCH_ARM64) {
		count_what_plt_pushed(places, &rule);
		count_from_base(places, &rule);
	} else if (is_signal_frame(&rule, places[COLUMN_RETURN])) {
		return rule_of_kind(RULE_SIGNAL);
	}
	if (places[COLUMN_SP].kind != PLACE_UNCHANGED ||
	    !translate_return(places[COLUMN_RETURN], &rule) ||
	    !translate_saved(places[COLUMN_BP], places[COLUMN_BX], &rule))
		return rule_of_kind(RULE_UNUSABLE);
	return rule;
}
