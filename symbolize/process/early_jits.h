/*
 * The JIT sources that the draining thread opens as soon as a process generates code, kept until
 * the recording thread gets that far. By then the process may be gone. Either thread may call.
 */
#pragma once

#include "symbolize/jit/jit_source.h"
#include "symbolize/process/perf_record.h"
#include "symbolize/process/space.h"

struct early_jits;

struct early_jits *early_jits_new(void);
void early_jits_free(struct early_jits *jits);

/* For the record's process, unless it has one. */
void early_jits_open(struct early_jits *jits, const struct perf_record *record,
		     const struct naming_options *naming);

/* The record starts its pid afresh, so the next early_jits_open() replaces the source. */
void early_jits_outdate(struct early_jits *jits, const struct perf_record *record);

/* A new reference to what was opened for that space by then, or NULL. */
struct jit_source *early_jits_find(struct early_jits *jits, const struct space *space,
				   uint64_t time_ns);

/* Lets go of those that were opened by then. */
void early_jits_forget(struct early_jits *jits, uint64_t time_ns);
