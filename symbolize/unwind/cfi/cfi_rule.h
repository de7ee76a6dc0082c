/*
 * What call frame instructions say at one address, and its translation into a rule. A walk follows
 * only sp, bp, bx and the return address, so the other registers are not kept. Registers are an
 * enum unwind_register here.
 */
#pragma once

#include "base/span.h"
#include "symbolize/unwind/arch.h"

#include <stdint.h>

/* Where the caller's value of a register is. */
enum cfi_place_kind {
	PLACE_UNCHANGED,
	PLACE_UNDEFINED,
	PLACE_FROM_CFA, /* in memory, at CFA + offset */
	PLACE_FROM_BP,	/* in memory, at bp + offset */
	PLACE_FROM_SP,	/* in memory, at sp + offset */
	PLACE_REGISTER, /* in the register whose number is `offset` */
	PLACE_OTHER,
};

struct cfi_place {
	enum cfi_place_kind kind;
	int64_t offset;
};

enum cfi_column { COLUMN_BX, COLUMN_BP, COLUMN_SP, COLUMN_RETURN, COLUMN_COUNT };

struct cfi_state {
	uint8_t cfa_register;
	uint8_t return_register; /* that holds the return address until it is saved, if any does */
	int64_t cfa_offset;
	struct span cfa_expression; /* when not empty, it replaces those two */
	struct cfi_place places[COLUMN_COUNT];
};

/* For DW_CFA_expression. */
struct cfi_place cfi_place_of_expression(const struct unwind_arch *arch, struct span expression);

/* RULE_UNUSABLE when no rule can say it. */
struct unwind_rule cfi_rule_of_state(const struct unwind_arch *arch, const struct cfi_state *state);
