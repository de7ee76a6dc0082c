/*
 * Watches the processes that host a runtime: asks JVMs for maps, warns of missing flags
 * and removes temporary files. Its calls may wait, and belong to one thread.
 */
#pragma once

#include "agent/jit_maps/jit_maps.h"
#include "agent/jit_maps/launch.h"

enum map_writer {
	WRITER_NODE,
	WRITER_DENO,
	WRITER_JVM,
	WRITER_JULIA,
	WRITER_DOTNET,
	WRITER_ERLANG,
	WRITER_LUAJIT
};

struct monitor;

/* `launch` is how we started the command, or NULL. It must outlive the monitor. */
struct monitor *monitor_new(struct jit_map_settings settings, const struct launch *launch);

/* Removes the temporary files. */
void monitor_free(struct monitor *monitor);

void monitor_add(struct monitor *monitor, pid_t pid, enum map_writer kind, enum map_need need);

/* Does what is due, and returns the monotonic time at which more will be; 0 for never. */
uint64_t monitor_poll(struct monitor *monitor);

/* Gets fresh maps from the JVMs, until the monotonic deadline. */
void monitor_refresh(struct monitor *monitor, uint64_t deadline_ns);
