#include "symbolize/elf/gopclntab.h"

#include "tests/fuzz/fuzz.h"

/* The input is all of a file that consists of the table, behind a header that is half given. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	enum { TEXT_VADDR = 0x1000, HEADER_SIZE = 72 };
	SCOPED(buffer_deinit) struct buffer bytes = {0};
	SCOPED(vec_deinit) named_frame_vec frames = {0};
	uint64_t header[9] = {0x08010000fffffff0 + (size & 1), 4, 0, TEXT_VADDR};
	struct gopclntab table;
	uint64_t found[2];

	for (size_t i = 4; i < ARRAY_SIZE(header); i++)
		header[i] = HEADER_SIZE + (i < size ? data[size - i] : 0);
	buffer_add(&bytes, SPAN_OF_OBJECT(header));
	buffer_add(&bytes, fuzz_span(data, size));

	AUTO(free) char *exact = xmemdup(bytes.data, bytes.size);
	struct elf_section section = {.name = ".gopclntab", .bytes = {exact, bytes.size}};
	struct elf_file file = {.sections = {&section, 1}};

	if (!gopclntab_init(&table, &file))
		return 0;
	table.function_data = section.bytes;
	for (uint64_t offset = 0; offset < 64; offset += 7)
		gopclntab_lookup(&table, TEXT_VADDR + offset, &frames);
	gopclntab_find(&table, "a", &found[0], &found[1]);
	return 0;
}
