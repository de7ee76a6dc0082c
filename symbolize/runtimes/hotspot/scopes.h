/* Which methods, inlined into one another, an address in a compiled method belongs to. */
#pragma once

#include "symbolize/runtimes/hotspot/jvm.h"

struct scope {
	uint64_t method;
	uint32_t bci;
};

typedef VEC(struct scope) scope_vec;

/* A compiled method. Its address alone may since have gone to another. */
struct nmethod {
	uint64_t address;
	uint32_t compile_id;
};

/* Its Method, or 0 if it is no longer there. */
uint64_t nmethod_root(const struct jvm *jvm, struct nmethod nmethod);

/*
 * The pc whose scopes fit the instruction at `address` best, if only calls and polls have records.
 * That is the next record's, except at the end of a loop: the one that runs next is the loop's.
 */
uint64_t nmethod_next_recorded_pc(const struct jvm *jvm, struct nmethod nmethod, uint64_t address);

/*
 * Appends the scopes of the first record at or after `pc`, innermost first; none if there is no
 * such record. False if they cannot be read.
 */
bool nmethod_scopes(const struct jvm *jvm, struct nmethod nmethod, uint64_t pc, scope_vec *ret);
