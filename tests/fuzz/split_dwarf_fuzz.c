#include <fcntl.h>

#include "symbolize/binary/binary.h"
#include "tests/fuzz/fuzz.h"

/* The input is a binary and also its own .dwo file or package, as tests/data/names/split-* are. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct naming_options options;
	AUTO(free) char *path = xasprintf("%s/binary.dwp", fuzz_folder());
	AUTO(close) int root_fd = open(fuzz_folder(), O_PATH);
	AUTO(binary_free) struct binary *binary = NULL;
	SCOPED(vec_deinit) named_frame_vec frames = {0};

	fuzz_write(path, fuzz_span(data, size));
	error_free(binary_open((struct binary_source){open(path, O_RDONLY), "/binary", root_fd},
			       &options, &binary));
	for (uint64_t elf_vaddr = 0x200; binary && elf_vaddr < 0x600; elf_vaddr += 29) {
		binary_name_address(binary, elf_vaddr, &frames);
		if (elf_vaddr % 8 == 0)
			binary_release_pages(binary);
	}
	return 0;
}
