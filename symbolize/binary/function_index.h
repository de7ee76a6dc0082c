/* Where a binary's functions start, by its call frame information, which stripping keeps. */
#pragma once

#include "symbolize/binary/binary.h"

struct __attribute__((packed)) function_entry {
	int32_t start, fde; /* from the index's address */
};

struct function_index {
	const struct elf_file *file;
	uint64_t elf_vaddr;
	const struct function_entry *entries; /* in order of start */
	size_t count;
	VEC(struct function_entry) found; /* holds them if there is no .eh_frame_hdr */
};

/* False if it has no .eh_frame_hdr of the usual kind. There is nothing to free. */
bool function_index_of_linker(struct function_index *index, const struct elf_file *file);

void function_index_init(struct function_index *index, struct binary *binary);
void function_index_deinit(struct function_index *index);

/* 0 if no function holds the address. */
uint64_t function_index_find(const struct function_index *index, uint64_t elf_vaddr);
