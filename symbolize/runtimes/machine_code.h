/* What a stripped runtime's exported functions give away. Each architecture has a file for it. */
#pragma once

#include "bpf/shared/thread_local.h"
#include "symbolize/runtimes/interpreter_walk.h"

/* All zeros is an empty one. */
struct code_references {
	VEC(struct binary_symbol) callees; /* by direct calls and tail calls, in order */
	u64_vec data;			   /* addresses of variables, likewise */
};

/* Adds what a function refers to. */
void code_references_add(struct code_references *references, struct binary *binary,
			 struct binary_symbol function);
void code_references_deinit(struct code_references *references);

/* The first thread-local variable that a function uses. */
bool find_thread_local(struct binary *binary, struct binary_symbol function,
		       struct thread_local_place *ret);

/* Where the binary's GOT has the address of a variable, which a program may have moved; or 0. */
uint64_t find_variable_slot(struct binary *binary, const char *name);

/* The rule that holds once a function's prologue has run. */
struct unwind_rule rule_after_prologue(struct binary *binary, struct binary_symbol function);

/* That for the code of Ruby's YJIT. */
extern const struct unwind_rule yjit_rule;
