/* Tables of small libraries, assembled here, whose label `here` marks the place in question. */
#include <elf.h>

#include "symbolize/unwind/unwinder.h"
#include "symbolize/unwind/x86_64/x86_decode.h"
#include "tests/unit/unit.h"
#include "tests/unit/unwind_support.h"

#define FUNCTION(body) ".cfi_startproc;" body "; .cfi_endproc;"
#define HERE ".globl here; .type here, @function; here:"

static struct buffer assemble(const char *source)
{
	return shell_output("f=$(mktemp) && cc -shared -nostdlib -Wl,-n -x assembler - -o $f &&"
			    "cat $f && rm $f",
			    source);
}

static struct unwind_rule rule_in_image(struct span image, size_t damaged_count)
{
	AUTO(binary_free) struct binary *binary = open_binary_in_memory(image);
	AUTO(unwind_table_free) struct unwind_table *table = unwind_table_build(binary);
	struct binary_symbol here;

	assert_table_is_sound(table);
	assert_int_equal(table->damaged_count, damaged_count);
	assert_true(binary_find_symbol(binary, "here", &here));
	return *unwind_table_lookup(table, here.elf_vaddr);
}

static struct unwind_rule rule_here(const char *source)
{
	SCOPED(buffer_deinit) struct buffer image = assemble(source);

	return rule_in_image(buffer_span(&image), 0);
}

#define assert_cfa(source, base, offset)                                                           \
	do {                                                                                       \
		struct unwind_rule rule_ = rule_here(source);                                      \
		assert_int_equal(rule_.kind, RULE_CFA);                                            \
		assert_int_equal(rule_.cfa_register, base);                                        \
		assert_int_equal(rule_.cfa_offset, offset);                                        \
	} while (0)

/* Where a section lies in the image. */
static struct span section_in(struct span image, const char *name)
{
	AUTO(binary_free) struct binary *binary = open_binary_in_memory(image);
	struct binary_section section;

	assert_true(binary_find_section(binary, name, &section));
	return (struct span){memmem(image.data, image.size, section.bytes.data, section.bytes.size),
			     section.bytes.size};
}

static void remember_state_saves_the_cfa(void **state)
{
	assert_cfa(FUNCTION(".cfi_def_cfa %rbp, 16; .cfi_remember_state; nop;"
			    ".cfi_def_cfa %rsp, 8; nop; .cfi_restore_state;" HERE "nop"),
		   REGISTER_BP, 16);
}

static void large_frames_keep_their_size(void **state)
{
	assert_cfa(FUNCTION("nop; .cfi_def_cfa_offset 0x7ffffff8;" HERE "nop"), REGISTER_SP,
		   0x7ffffff8);
}

static void what_no_rule_can_say_is_unusable(void **state)
{
	const char *directives[] = {
		".cfi_def_cfa_offset 0x100000008", ".cfi_offset %rbp, -40000",
		".cfi_offset %rip, -40000",	   ".cfi_register %rbp, %r9",
		".cfi_register %rsp, %r8",	   ".cfi_def_cfa %xmm0, 8",
		".cfi_escape 0x0f, 1, 0x30",
	};

	for (size_t i = 0; i < ARRAY_SIZE(directives); i++) {
		AUTO(free) char *source = xasprintf(FUNCTION("%s;" HERE "nop"), directives[i]);

		assert_int_equal(rule_here(source).kind, RULE_UNUSABLE);
	}
}

static void a_hole_does_not_borrow_its_neighbours_rule(void **state)
{
	assert_cfa(FUNCTION(".cfi_def_cfa_offset 64; ud2") "push %rbp; mov %rsp, %rbp;" HERE
							   "leave; ret",
		   REGISTER_BP, 16);
}

static void debug_frame_fills_in_for_eh_frame(void **state)
{
	assert_cfa(".cfi_sections .debug_frame;" FUNCTION(".cfi_def_cfa_offset 72;" HERE "ret"),
		   REGISTER_SP, 72);
}

static void eh_frame_is_found_without_section_headers(void **state)
{
	SCOPED(buffer_deinit)
	struct buffer image = assemble(FUNCTION(".cfi_def_cfa_offset 72;" HERE "ret"));
	AUTO(binary_free) struct binary *whole = open_binary_in_memory(buffer_span(&image));
	Elf64_Ehdr *header = (Elf64_Ehdr *)image.data;
	struct binary_symbol here;

	assert_true(binary_find_symbol(whole, "here", &here));
	header->e_shoff = header->e_shnum = header->e_shstrndx = 0;

	AUTO(binary_free) struct binary *bare = open_binary_in_memory(buffer_span(&image));
	AUTO(unwind_table_free) struct unwind_table *table = unwind_table_build(bare);
	assert_int_equal(unwind_table_lookup(table, here.elf_vaddr)->cfa_offset, 72);
}

static void damaged_instructions_cost_their_function_alone(void **state)
{
	SCOPED(buffer_deinit)
	struct buffer damaged =
		assemble(FUNCTION(HERE "nop; .cfi_escape 0x0b; ret") FUNCTION("ret"));
	SCOPED(buffer_deinit)
	struct buffer neighbour =
		assemble(FUNCTION("nop; .cfi_escape 0x0b; ret") FUNCTION(HERE "ret"));

	assert_int_equal(rule_in_image(buffer_span(&damaged), 1).kind, RULE_UNUSABLE);
	assert_int_equal(rule_in_image(buffer_span(&neighbour), 1).kind, RULE_CFA);
}

static void code_of_lost_entries_is_unusable(void **state)
{
	SCOPED(buffer_deinit) struct buffer image = assemble(FUNCTION(HERE "ret"));
	struct span eh_frame = section_in(buffer_span(&image), ".eh_frame");

	memset((char *)eh_frame.data, 0x7f, 4);
	assert_int_equal(rule_in_image(buffer_span(&image), 1).kind, RULE_UNUSABLE);
}

static void code_without_cfi_is_read(void **state)
{
	assert_cfa("push %rbx; sub $32, %rsp;" HERE "add $32, %rsp; pop %rbx; ret", REGISTER_SP,
		   48);
	assert_cfa("push %rbp; push %rbx; mov %rsp, %rbp; and $-64, %rsp;" HERE
		   "mov %rbp, %rsp; pop %rbx; pop %rbp; ret",
		   REGISTER_BP, 24);
	assert_cfa("jz 1f; push %rbx; pop %rbx; ret; 1:" HERE "ret", REGISTER_SP, 8);
	assert_cfa("push %rbp; mov %rsp, %rbp; and $-64, %rsp;" HERE "leave; ret", REGISTER_BP, 16);
}

static void registers_that_are_stored_rather_than_pushed_are_restored(void **state)
{
	struct unwind_rule rule = rule_here("sub $40, %rsp; mov %rbx, 32(%rsp); mov %rbp, 24(%rsp);"
					    "mov %rbp, (%rsp);" HERE "add $40, %rsp; ret");

	assert_int_equal(rule.bx_offset, -16);
	assert_int_equal(rule.bp_offset, -24);
}

static void a_frame_holds_in_a_function_that_cannot_be_read(void **state)
{
	/* As V8's builtins leave, which drop their caller's arguments. */
	assert_cfa("push %rbp; mov %rsp, %rbp; jz 1f; leave; pop %rcx; mov %r15, %rsp; push %rcx;"
		   "ret; 1: nop;" HERE "call *%rax; ud2",
		   REGISTER_BP, 16);
}

static void arguments_pushed_for_a_tail_call_are_not_the_callees_frame(void **state)
{
	assert_cfa("push %rax; jmp 1f; 1: push %rbp; mov %rsp, %rbp;" HERE "ud2", REGISTER_BP, 16);
}

static void a_call_that_never_returns_ends_its_function(void **state)
{
	assert_cfa("push %rax; call *%rdi; push %rbx; call *%rsi;" HERE "pop %rbx; ret",
		   REGISTER_SP, 16);
}

static void switch_cases_have_their_functions_frame(void **state)
{
	assert_cfa("sub $24, %rsp; jmp *%rax;" HERE "add $24, %rsp; ret", REGISTER_SP, 32);
	assert_cfa("sub $24, %rsp; jmp *%rax;" HERE "ret", REGISTER_SP, 8);
	assert_cfa("sub $24, %rsp; jmp *%rax; push %rbx; jmp *%rax;" HERE "pop %rbx; ret",
		   REGISTER_SP, 16);
	assert_cfa("push %rbx; jmp *%rax; push %rbp; mov %rsp, %rbp;" HERE "ud2", REGISTER_BP, 16);
}

static void code_that_loses_its_stack_pointer_is_unusable(void **state)
{
	assert_int_equal(rule_here("mov %rdi, %rsp;" HERE "ret").kind, RULE_UNUSABLE);
	assert_int_equal(rule_here("push %rax;" HERE "ret").kind, RULE_UNUSABLE);
}

static void instruction_sizes_equal_objdumps(void **state)
{
	SCOPED(buffer_deinit)
	struct buffer listing = shell_output(
		"objdump -d -j .text --insn-width=16 $(cc -print-file-name=libc.so.6) |"
		"awk -F '\t' 'NF == 3 && $2 !~ /^9b ../ && !seen[$2]++ { print $2 }'",
		"");
	size_t count = 0;

	for (struct span rest = buffer_span(&listing); rest.size; count++) {
		struct span line = span_trim(span_cut(&rest, '\n'));
		size_t size = (line.size + 1) / 3;
		char code[32] = {0};

		for (size_t i = 0; i < size; i++)
			code[i] = (char)strtol(line.data + 3 * i, NULL, 16);
		if (x86_decode((struct span){code, sizeof(code)}).size != size)
			fail_msg("%.*s", SPAN_ARG(line));
	}
	assert_true(count > 50000);
}

static void any_damage_gives_a_sound_table(void **state)
{
	SCOPED(buffer_deinit) struct buffer original = shell_output("cat /usr/bin/true", "");
	const struct span parts[] = {section_in(buffer_span(&original), ".eh_frame"),
				     span_slice(buffer_span(&original), 0, 1024),
				     span_skip(buffer_span(&original), original.size - 2048)};
	size_t damaged_count = 0;
	uint64_t seed = 1;

	for (size_t round = 0; round < 1500; round++) {
		AUTO(free) char *image = xmemdup(original.data, original.size);
		struct span part = parts[round % ARRAY_SIZE(parts)];

		for (size_t i = random_below(&seed, 8) + 1; i > 0; i--)
			image[part.data - original.data + (long)random_below(&seed, part.size)] =
				(char)random_next(&seed);

		AUTO(binary_free)
		struct binary *binary = open_binary_in_memory((struct span){image, original.size});
		if (!binary)
			continue;

		AUTO(unwind_table_free) struct unwind_table *table = unwind_table_build(binary);
		assert_table_is_sound(table);
		damaged_count += table->damaged_count > 0;
	}
	assert_true(damaged_count > 100);
}

static void damage_to_gos_table_gives_a_sound_table(void **state)
{
	SCOPED(buffer_deinit)
	struct buffer image = shell_output("cat $(go env GOTOOLDIR)/buildid", "");
	struct span table_bytes = section_in(buffer_span(&image), ".gopclntab");
	size_t damaged_count = 0;
	uint64_t seed = 1;

	for (size_t round = 0; round < 20; round++) {
		for (size_t i = 0; i < 2000; i++)
			((char *)table_bytes
				 .data)[100 + random_below(&seed, table_bytes.size - 100)] =
				(char)random_next(&seed);

		AUTO(binary_free)
		struct binary *binary = open_binary_in_memory(buffer_span(&image));
		AUTO(unwind_table_free) struct unwind_table *table = unwind_table_build(binary);
		assert_table_is_sound(table);
		damaged_count += table->damaged_count;
	}
	assert_true(damaged_count > 0);
}

/* Returns how many rows the parts have. */
static size_t compare_parts_with_whole(struct binary *binary, bool must_agree)
{
	AUTO(unwind_table_free) struct unwind_table *whole = unwind_table_build(binary);
	uint64_t end = whole->base_vaddr + vec_last(&whole->rows).start;
	size_t row_count = 0;

	for (uint64_t at = whole->base_vaddr; at <= end;
	     at += TABLE_PART_SIZE - at % TABLE_PART_SIZE) {
		AUTO(unwind_table_free)
		struct unwind_table *part = unwind_table_build_part(binary, at);

		assert_true(part->rows.count && !part->rows.items[0].start &&
			    vec_last(&part->rows).start < TABLE_PART_SIZE);
		row_count += part->rows.count;
		for (size_t i = 0; must_agree && i < part->rows.count; i++) {
			const struct unwind_row *row = &part->rows.items[i];
			uint64_t last =
				i + 1 < part->rows.count ? row[1].start - 1 : TABLE_PART_SIZE - 1;

			assert_memory_equal(
				&part->rules.items[row->rule],
				unwind_table_lookup(whole, part->base_vaddr + row->start),
				sizeof(struct unwind_rule));
			assert_memory_equal(&part->rules.items[row->rule],
					    unwind_table_lookup(whole, part->base_vaddr + last),
					    sizeof(struct unwind_rule));
		}
	}
	assert_true(!must_agree || row_count >= whole->rows.count);
	return row_count;
}

static void the_parts_of_a_table_equal_the_whole(void **state)
{
	const char *const commands[] = {"echo /usr/bin/true",
					"cc -print-file-name=libc.so.6",
					"cc -print-file-name=libgmp.so.10",
					"g++ -print-prog-name=cc1plus",
					"node -p process.execPath",
					"echo $(go env GOTOOLDIR)/buildid"};

	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		AUTO(binary_free) struct binary *binary = open_binary_found_by(commands[i]);

		assert_true(compare_parts_with_whole(binary, true) > 10);
	}
}

static void damage_to_the_index_or_its_entries_gives_sound_parts(void **state)
{
	SCOPED(buffer_deinit)
	struct buffer image = shell_output("cat $(cc -print-file-name=libc.so.6)", "");
	const struct span parts[] = {
		section_in(buffer_span(&image), ".eh_frame"),
		span_skip(section_in(buffer_span(&image), ".eh_frame_hdr"), 12)};
	uint64_t seed = 1;

	for (size_t round = 0; round < 30; round++) {
		struct span part = parts[round % ARRAY_SIZE(parts)];

		for (size_t i = 0; i < 50; i++)
			((char *)part.data)[random_below(&seed, part.size)] =
				(char)random_next(&seed);

		AUTO(binary_free)
		struct binary *binary = open_binary_in_memory(buffer_span(&image));
		assert_true(compare_parts_with_whole(binary, false));
	}
}

static void parts_are_evicted_past_the_budget_and_still_serve(void **state)
{
	enum { BUDGET = 2 << 20, FIRST = 0x800000, COUNT = 200 };
	AUTO(binary_free)
	struct binary *binary = open_binary_found_by("g++ -print-prog-name=cc1plus");
	AUTO(unwinder_free) struct unwinder *unwinder = unwinder_new(BUDGET);
	const struct unwind_table *hot = unwinder_part(unwinder, binary, FIRST);
	size_t built = 0;

	for (uint64_t at = FIRST; at < FIRST + COUNT * TABLE_PART_SIZE; at += TABLE_PART_SIZE) {
		const struct unwind_table *part = unwinder_part(unwinder, binary, at);

		assert_int_equal(part->base_vaddr, at);
		built += unwind_table_size(part);
		assert_true(unwinder_size(unwinder) <= BUDGET);
		assert_ptr_equal(unwinder_part(unwinder, binary, FIRST + 1), hot);
	}
	assert_true(built > BUDGET);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(remember_state_saves_the_cfa),
		cmocka_unit_test(large_frames_keep_their_size),
		cmocka_unit_test(what_no_rule_can_say_is_unusable),
		cmocka_unit_test(a_hole_does_not_borrow_its_neighbours_rule),
		cmocka_unit_test(debug_frame_fills_in_for_eh_frame),
		cmocka_unit_test(eh_frame_is_found_without_section_headers),
		cmocka_unit_test(damaged_instructions_cost_their_function_alone),
		cmocka_unit_test(code_of_lost_entries_is_unusable),
		cmocka_unit_test(code_without_cfi_is_read),
		cmocka_unit_test(registers_that_are_stored_rather_than_pushed_are_restored),
		cmocka_unit_test(a_frame_holds_in_a_function_that_cannot_be_read),
		cmocka_unit_test(arguments_pushed_for_a_tail_call_are_not_the_callees_frame),
		cmocka_unit_test(a_call_that_never_returns_ends_its_function),
		cmocka_unit_test(switch_cases_have_their_functions_frame),
		cmocka_unit_test(code_that_loses_its_stack_pointer_is_unusable),
		cmocka_unit_test(instruction_sizes_equal_objdumps),
		cmocka_unit_test(any_damage_gives_a_sound_table),
		cmocka_unit_test(damage_to_gos_table_gives_a_sound_table),
		cmocka_unit_test(the_parts_of_a_table_equal_the_whole),
		cmocka_unit_test(damage_to_the_index_or_its_entries_gives_sound_parts),
		cmocka_unit_test(parts_are_evicted_past_the_budget_and_still_serve),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
