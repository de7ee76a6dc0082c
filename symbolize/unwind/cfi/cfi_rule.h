/*
 * What call frame instructions say at one address, and its translation into a rule. A walk follows
 * only rsp, rbp, rbx and the return address, so the other registers are not kept.
 */
#pragma once

#include "base/span.h"
#include "bpf/shared/unwind_rule.h"

#include <stdint.h>

/* Where the caller's value of a register is. */
enum cfi_place_kind {
	PLACE_UNCHANGED,
	PLACE_UNDEFINED,
	PLACE_FROM_CFA, /* in memory, at CFA + offset */
	PLACE_FROM_BP,	/* in memory, at rbp + offset */
	PLACE_FROM_SP,	/* in memory, at rsp + offset */
	PLACE_REGISTER, /* in the register whose number is `offset` */
	PLACE_OTHER,
};

struct cfi_place {
	enum cfi_place_kind kind;
	int64_t offset;
};

enum cfi_column { COLUMN_BX, COLUMN_BP, COLUMN_SP, COLUMN_RETURN, COLUMN_COUNT };

struct cfi_state {
	uint64_t cfa_register;
	int64_t cfa_offset;
	struct span cfa_expression; /* when not empty, it replaces those two */
	struct cfi_place places[COLUMN_COUNT];
};

/* For DW_CFA_expression. */
struct cfi_place cfi_place_of_expression(struct span expression);

/* RULE_UNUSABLE when no rule can say it. */
struct unwind_rule cfi_rule_of_state(const struct cfi_state *state);
