#include "symbolize/binary/binary.h"

#include <sys/mman.h>

#include "tests/fuzz/fuzz.h"

/* ELF, symbols, PLT and DWARF. It starts from tests/data/names, whose code lies low. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	static const struct naming_options options;
	AUTO(close) int empty_root = memfd_create("not a folder", 0);
	struct binary_source source = {memfd_create("binary", 0), "binary", empty_root};
	AUTO(binary_free) struct binary *binary = NULL;
	SCOPED(vec_deinit) named_frame_vec frames = {0};

	if (write(source.fd, data, size) < 0)
		abort();
	error_free(binary_open(source, &options, &binary));
	for (uint64_t elf_vaddr = 0x200; binary && elf_vaddr < 0x600; elf_vaddr += 13) {
		binary_name_address(binary, elf_vaddr, &frames);
		vec_foreach (frame, &frames) {
			if (!frame->name.size)
				abort();
		}
	}
	return 0;
}
