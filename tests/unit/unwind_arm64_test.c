/* The reading of arm64's instructions beside the call frame information of the same code. */
#include "bpf/shared/arm64/instruction.h"
#include "symbolize/unwind/arch.h"
#include "tests/unit/unit.h"
#include "tests/unit/unwind_support.h"

/* From sp or x29, whichever the rule goes by. INT64_MIN for one that is still in its register. */
static int64_t return_place(const struct unwind_rule *rule)
{
	if (rule->flags & RULE_RETURN_IN_REGISTER)
		return INT64_MIN;
	return rule->return_offset + (rule->flags & RULE_SAVED_FROM_BASE ? 0 : rule->cfa_offset);
}

static bool is_same_frame(const struct unwind_rule *truth, const struct unwind_rule *read)
{
	/* x29 points at its own saved value, and the return address follows that. */
	if (read->cfa_register != truth->cfa_register)
		return read->cfa_register == REGISTER_BP && return_place(read) == 8 &&
		       truth->return_offset == truth->bp_offset + 8;
	return read->cfa_offset == truth->cfa_offset && return_place(read) == return_place(truth);
}

static void reading_instructions_agrees_with_cfi(void **state)
{
	AUTO(binary_free)
	struct binary *binary =
		open_binary_found_by("aarch64-linux-gnu-gcc -print-file-name=libc.so.6");
	if (!binary)
		skip_because("needs gcc-aarch64-linux-gnu");

	AUTO(unwind_table_free) struct unwind_table *truths = unwind_table_build(binary);
	AUTO(unwind_table_free) struct unwind_table *readings = xcalloc(1, sizeof(*readings));
	size_t right = 0, declined = 0, wrong = 0;
	struct binary_section text;
	struct row_writer writer;

	assert_table_is_sound(truths);
	assert_int_equal(truths->damaged_count, 0);
	assert_true(binary_find_section(binary, ".text", &text));
	row_writer_init(&writer, readings);
	arm64_arch.describe_bare_code(&(struct machine_code){text.elf_vaddr, text.bytes}, 0,
				      &writer);
	row_writer_deinit(&writer);
	assert_table_is_sound(readings);

	for (size_t at = 0; at < text.bytes.size; at += A64_SIZE) {
		const struct unwind_rule *truth = unwind_table_lookup(truths, text.elf_vaddr + at);
		const struct unwind_rule *read = unwind_table_lookup(readings, text.elf_vaddr + at);
		uint32_t word;

		memcpy(&word, text.bytes.data + at, sizeof(word));
		if (truth->kind != RULE_CFA || word == A64_NOP)
			continue;
		if (read->kind == RULE_UNUSABLE)
			declined++;
		else if (read->kind == RULE_CFA && is_same_frame(truth, read))
			right++;
		else
			wrong++;
	}
	print_message("# %zu instructions right, %zu declined, %zu wrong\n", right, declined,
		      wrong);
	assert_true(right > 100000);
	assert_true(wrong < right / 50);
	assert_true(declined < right / 10);
}

static void random_instructions_give_a_sound_table(void **state)
{
	/* Prologues, epilogues, calls and branches, whose operands are then varied. */
	static const uint32_t kinds[] = {0xa9bf7bfd, 0x910003fd, 0xa8c17bfd, 0xd65f03c0,
					 0x94000000, 0x14000000, 0x54000000, 0xd10003ff,
					 0x910003ff, 0xd61f0000};
	uint64_t seed = 1;
	uint32_t code[256];

	for (int round = 0; round < 500; round++) {
		AUTO(unwind_table_free) struct unwind_table *table = xcalloc(1, sizeof(*table));
		struct row_writer writer;

		for (size_t i = 0; i < ARRAY_SIZE(code); i++) {
			uint64_t random = random_next(&seed);

			code[i] = kinds[random % ARRAY_SIZE(kinds)] ^
				  (random >> 8 & 1
					   ? (uint32_t)(random >> 16 & 63) << (random >> 32) % 20
					   : 0);
		}
		row_writer_init(&writer, table);
		arm64_arch.describe_bare_code(&(struct machine_code){4096, SPAN_OF_OBJECT(code)},
					      4096, &writer);
		row_writer_deinit(&writer);
		assert_table_is_sound(table);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(reading_instructions_agrees_with_cfi),
		cmocka_unit_test(random_instructions_give_a_sound_table),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
