/* Finds the files that hold a binary's symbols and DWARF, by the conventions that gdb follows. */
#pragma once

#include "symbolize/dwarf/split.h"
#include "symbolize/naming.h"

struct debug_search {
	const struct naming_options *options;
	int root_fd; /* the target's, searched before ours; or -1 */
};

/* All zeros when there is none. */
struct debug_file {
	struct elf_file *elf;
	char *path;
};

void debug_file_deinit(struct debug_file *file);

/* By build id, then by .gnu_debuglink. A file of another build earns a warning. */
struct debug_file debug_file_find(struct debug_search search, const struct elf_file *binary,
				  const char *binary_path);

/* The file that dwz split off from `dwarf`, which was found at `dwarf_path`. */
struct debug_file debug_file_find_shared(struct debug_search search, const struct elf_file *dwarf,
					 const char *dwarf_path);

/* The build id of that file; empty if `dwarf` needs none. */
struct span debug_file_shared_id(const struct elf_file *dwarf);

/* The .dwp package or .dwo file that has a split unit of the binary. See split_finder. */
struct elf_file *debug_file_find_split(struct debug_search search, const char *binary_path,
				       struct dwo_link link, char **ret_refused);

/* From a descriptor, which may be -1 and is borrowed, if the file has this build id. */
struct debug_file debug_file_adopt(int fd, const char *origin, struct span build_id);

/* The symbols that MiniDebugInfo keeps compressed in .gnu_debugdata, or NULL. */
struct elf_file *debug_file_unpack_mini(const struct elf_file *binary);
