/* A running HotSpot JVM: its flags, and its attach protocol. */
#pragma once

#include "agent/jit_maps/process.h"

struct jvm_flags {
	bool keeps_frame_pointers;
	bool writes_map_at_exit;
	bool refuses_attach;
};

/* Whether it is far enough into its start for the calls below. */
bool jvm_has_started(const struct runtime_process *jvm);

struct jvm_flags jvm_read_flags(const struct runtime_process *jvm);

/*
 * Has it write /tmp/perf-PID.map, as `jcmd PID Compiler.perfmap` does. If it does not answer by
 * the monotonic deadline, the error's code is ETIMEDOUT.
 */
struct error *jvm_write_map(const struct runtime_process *jvm, uint64_t deadline_ns);
