/* What a stripped runtime's exported functions give away. */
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

/* Where the binary's GOT has the address of a variable, which a program may have moved; or 0. */
uint64_t find_variable_slot(struct binary *binary, const char *name);

/* Its instructions, up to a bound. */
struct span function_code(struct binary *binary, struct binary_symbol function);

/* The rest is in a file for each architecture. */

/* Appends where a function's direct calls and jumps lead, and the addresses of its variables. */
void find_references(struct binary *binary, struct binary_symbol function, u64_vec *targets,
		     u64_vec *data);

/* The first thread-local variable that a function uses. */
bool find_thread_local(struct binary *binary, struct binary_symbol function,
		       struct thread_local_place *ret);

/* The rule that holds once a function's prologue has run. All zeros if its frame pointer will do.
 */
struct unwind_rule rule_after_prologue(struct binary *binary, struct binary_symbol function);

/* That for the code of Ruby's YJIT. */
extern const struct unwind_rule yjit_rule;
