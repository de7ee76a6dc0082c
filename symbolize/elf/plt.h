/* Which function a PLT stub jumps to. No symbol covers these stubs. */
#pragma once

#include "symbolize/elf/elf_file.h"

struct plt_target {
	struct span name;	 /* empty for an indirect function of the same file, */
	uint64_t resolver_vaddr; /* which has the name of this address */
};

bool plt_find_target(const struct elf_file *file, uint64_t elf_vaddr, struct plt_target *ret);
