/* Files built into the binary. The Makefile rebuilds an object when a file that it embeds changes.
 */
#pragma once

#include "base/span.h"

/* Defines `static struct span name(void)`, the bytes of `path`, given from the project's root. */
#define EMBED(name, path)                                                                          \
	__asm__(".pushsection .rodata\n"                                                           \
		"embedded_" #name ":\n"                                                            \
		".incbin \"" path "\"\n"                                                           \
		"embedded_" #name "_end:\n"                                                        \
		".byte 0\n"                                                                        \
		".popsection\n");                                                                  \
	static struct span name(void)                                                              \
	{                                                                                          \
		extern const char embedded_##name[] __attribute__((visibility("hidden")));         \
		extern const char embedded_##name##_end[] __attribute__((visibility("hidden")));   \
		return (struct span){embedded_##name,                                              \
				     (size_t)(embedded_##name##_end - embedded_##name)};           \
	}
