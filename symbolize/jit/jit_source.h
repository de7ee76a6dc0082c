/*
 * The way to one address space's names for its generated code. It holds on to the process's root
 * and mounts, so the names can be read after the process, and even its container, is gone.
 */
#pragma once

#include <sys/types.h>

#include "symbolize/naming.h"

struct jit_source;

/* For a running process, which `tid` belongs to. Safe from any thread. */
struct jit_source *jit_source_of_live(pid_t pid, pid_t tid, const struct naming_options *options);

struct jit_source *jit_source_of_recorded(pid_t pid, const struct naming_options *options);

/* Both accept NULL, and are safe from any thread. */
struct jit_source *jit_source_hold(struct jit_source *source);
void jit_source_release(struct jit_source *source);

/* Live: the program began at this monotonic time, so a map last written before is another's. */
void jit_source_set_start(struct jit_source *source, uint64_t start_ns);

/* Code that was generated before a fork has its names in the parent's files. */
void jit_source_set_parent(struct jit_source *source, struct jit_source *parent);

void jit_source_add_dump(struct jit_source *source, const char *path);

/* The program has exited or called exec, so whatever its files gain from now on is another's. */
void jit_source_end(struct jit_source *source);

/* Live, gets hold of the files for frames that will be named later. */
void jit_source_expect_naming(struct jit_source *source);

/* Catches up with the files. */
void jit_source_refresh(struct jit_source *source);

bool jit_source_name_address(struct jit_source *source, uint64_t address, struct named_frame *ret);
