/*
 * Looks after the runtime processes that we have met: asks JVMs for maps, warns of missing flags
 * and collects litter. Its calls may wait, and belong to one thread.
 */
#pragma once

#include "agent/jit_maps/jit_maps.h"
#include "agent/jit_maps/launch.h"

enum runtime_kind { RUNTIME_NODE, RUNTIME_JVM, RUNTIME_JULIA };

struct keeper;

/* `launch` is how we started the command, or NULL. It must outlive the keeper. */
struct keeper *keeper_new(struct runtime_settings settings, const struct launch *launch);

/* Removes the litter. */
void keeper_free(struct keeper *keeper);

void keeper_meet(struct keeper *keeper, pid_t pid, enum runtime_kind kind);

/* Does what is due, and returns the monotonic time at which more will be; 0 for never. */
uint64_t keeper_tend(struct keeper *keeper);

/* Gets fresh maps from the JVMs, until the monotonic deadline. */
void keeper_refresh(struct keeper *keeper, uint64_t deadline_ns);
