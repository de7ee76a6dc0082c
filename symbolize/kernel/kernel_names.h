/*
 * Names for the addresses of the kernel that was profiled: the running one, or a recording's. The
 * symbols load when the first address is named, and only if they are that very kernel's.
 */
#pragma once

#include "symbolize/process/tracker.h"

/* perf's name for the kernel's image. */
#define KERNEL_MODULE "[kernel.kallsyms]"

struct kernel_names *kernel_names_new(struct tracker_options options);
void kernel_names_free(struct kernel_names *names);

/* From a recording: the MMAP record of the kernel or of a module, or a KSYMBOL record. */
void kernel_names_apply(struct kernel_names *names, const struct perf_record *record);

void kernel_names_expect_build_id(struct kernel_names *names, struct span build_id);

/* Returns whether it is the running kernel's release. */
bool kernel_names_expect_release(struct kernel_names *names, struct span release);

/* Before a round of naming: loads the symbols or catches up with them. It warns once at most. */
void kernel_names_refresh(struct kernel_names *names);

/* If the address has no name, then neither has the frame, but it may have a module. */
struct named_frame kernel_names_lookup(struct kernel_names *names, uint64_t address);
