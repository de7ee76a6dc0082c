/* The names, source files and lines of Java methods, read once and kept. */
#pragma once

#include "symbolize/runtimes/hotspot/jvm.h"

struct method_record {
	uint32_t name, file, line_table; /* in `strings` */
};

/* All zeros is an empty one. */
struct methods {
	struct interner identities; /* an address and a fingerprint; they number `records` */
	VEC(struct method_record) records;
	struct interner strings;
};

/* False if no Method is at that address now. */
bool method_fingerprint(const struct jvm *jvm, uint64_t address, uint32_t *ret);

/*
 * The frame of the Method that has, or had when it was first asked for, that address and
 * fingerprint. Its kind is left to the caller, and its spans last as long as `methods`.
 */
bool methods_name(struct methods *methods, const struct jvm *jvm, bool raw_names, uint64_t address,
		  uint32_t fingerprint, uint32_t bci, struct named_frame *ret);

/* The line of a bytecode index by a method's compressed table, or 0. */
uint32_t method_line(const struct jvm *jvm, struct span table, uint32_t bci);

size_t methods_size(const struct methods *methods);
void methods_deinit(struct methods *methods);
