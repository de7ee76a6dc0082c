/*
 * Our tables beside libdw's reading of the same binaries. At each of libdw's rows, both take one
 * step from the same made-up registers and memory, and must arrive at the same caller.
 */
#include <dwarf.h>
#include <elfutils/libdw.h>
#include <inttypes.h>

#include "bpf/shared/unwind_step.h"
#include "symbolize/unwind/x86_64/bare_code.h"
#include "symbolize/unwind/x86_64/x86_decode.h"
#include "tests/unit/unit.h"
#include "tests/unit/unwind_support.h"

enum { DWARF_REGISTER_IP = 16 };

/* Every address holds a word of its own, which passes for a user address. */
static uint64_t word_at(uint64_t address)
{
	return random_next(&address) >> 20;
}

UNWIND_INLINE bool unwind_read_word(struct unwind_memory *memory, __u64 address, __u64 *ret)
{
	*ret = word_at(address);
	return true;
}

UNWIND_INLINE const struct signal_context *unwind_read_context(struct unwind_memory *memory,
							       __u64 address)
{
	static struct signal_context context;
	uint64_t words[sizeof(context) / 8];

	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		words[i] = word_at(address + 8 * i);
	return memcpy(&context, words, sizeof(context));
}

UNWIND_INLINE bool unwind_read_bytes(struct unwind_memory *memory, __u64 address, __u32 size,
				     void *ret)
{
	memset(ret, 0, size);
	return false;
}

static struct unwind_registers registers_at(uint64_t pc)
{
	struct unwind_registers registers = {.pc = pc, .exact = 1};

	for (size_t i = 0; i < GENERAL_REGISTER_COUNT; i++)
		registers.general[i] = word_at(i);
	return registers;
}

static uint64_t register_value(const struct unwind_registers *registers, uint64_t number)
{
	return number == DWARF_REGISTER_IP ? registers->pc : registers->general[number % 16];
}

static uint64_t apply(uint8_t operation, uint64_t a, uint64_t b)
{
	switch (operation) {
	case DW_OP_plus:
		return a + b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_and:
		return a & b;
	case DW_OP_shl:
		return a << b;
	default:
		assert_int_equal(operation, DW_OP_ge);
		return a >= b;
	}
}

static uint64_t evaluate(const Dwarf_Op *ops, size_t count,
			 const struct unwind_registers *registers, uint64_t cfa)
{
	uint64_t stack[16] = {0}, *top = stack;

	for (const Dwarf_Op *op = ops; op < ops + count; op++) {
		if (op->atom == DW_OP_call_frame_cfa) {
			*++top = cfa;
		} else if (op->atom >= DW_OP_lit0 && op->atom <= DW_OP_lit31) {
			*++top = op->atom - DW_OP_lit0;
		} else if (op->atom >= DW_OP_breg0 && op->atom <= DW_OP_breg31) {
			*++top = register_value(registers, op->atom - DW_OP_breg0) + op->number;
		} else if (op->atom == DW_OP_bregx) {
			*++top = register_value(registers, op->number) + op->number2;
		} else if (op->atom == DW_OP_plus_uconst) {
			*top += op->number;
		} else if (op->atom == DW_OP_deref) {
			*top = word_at(*top);
		} else if (op->atom != DW_OP_stack_value) {
			top--;
			*top = apply(op->atom, top[0], top[1]);
		}
	}
	return *top;
}

/* False if the caller's register is undefined, which is also libdw's default for rbx. */
static bool caller_register(Dwarf_Frame *frame, int number,
			    const struct unwind_registers *registers, uint64_t cfa, uint64_t *ret)
{
	Dwarf_Op room[3], *ops;
	size_t count;

	assert_int_equal(dwarf_frame_register(frame, number, room, &ops, &count), 0);
	*ret = register_value(registers, (uint64_t)number);
	if (!count)
		return !ops;
	if (ops[0].atom == DW_OP_regx)
		*ret = register_value(registers, ops[0].number);
	else if (ops[count - 1].atom == DW_OP_stack_value)
		*ret = evaluate(ops, count, registers, cfa);
	else
		*ret = word_at(evaluate(ops, count, registers, cfa));
	return true;
}

static void compare_step(Dwarf_Frame *frame, const struct unwind_rule *rule, uint64_t pc)
{
	const struct unwind_registers before = registers_at(pc);
	struct unwind_registers ours = before;
	enum walk_end end = unwind_step(&ours, rule, NULL);
	Dwarf_Op *ops;
	size_t count;
	uint64_t value;

	assert_int_equal(dwarf_frame_cfa(frame, &ops, &count), 0);

	uint64_t cfa = evaluate(ops, count, &before, 0);
	if (!caller_register(frame, DWARF_REGISTER_IP, &before, cfa, &value)) {
		assert_int_equal(end, WALK_COMPLETE);
		return;
	}
	if (ours.pc != value || end != WALK_GOING)
		fail_msg("at %#" PRIx64 ": another return address than libdw's", pc);

	const int followed[] = {REGISTER_SP, REGISTER_BP, REGISTER_BX};
	for (size_t i = 0; i < ARRAY_SIZE(followed); i++) {
		caller_register(frame, followed[i], &before, cfa, &value);

		/* OpenSSL parks rbx in r8 in places, where no rule can fetch it from. */
		if (followed[i] == REGISTER_BX && value == before.general[REGISTER_R8])
			continue;
		if (ours.general[followed[i]] != value)
			fail_msg("at %#" PRIx64 ": register %d differs", pc, followed[i]);
	}
}

static void table_equals_libdw(void **state)
{
	AUTO(binary_free) struct binary *binary = open_binary_found_by(*state);
	if (!binary)
		skip_because("needs the program that it reads");

	AUTO(unwind_table_free) struct unwind_table *table = unwind_table_build(binary);
	Dwarf_CFI *cfi = dwarf_getcfi_elf(binary_elf(binary));
	uint64_t code_end = table->base_vaddr + vec_last(&table->rows).start;
	size_t compared = 0, unusable = 0;

	assert_table_is_sound(table);
	assert_int_equal(table->damaged_count, 0);
	for (uint64_t pc = table->base_vaddr, end; pc < code_end; pc = end) {
		AUTO(free) Dwarf_Frame *frame = NULL;

		end = pc + 1;
		if (dwarf_cfi_addrframe(cfi, pc, &frame))
			continue;
		dwarf_frame_info(frame, NULL, &end, NULL);

		const struct unwind_rule *rule = unwind_table_lookup(table, pc);
		if (rule->kind == RULE_UNUSABLE) {
			unusable++;
			continue;
		}
		compare_step(frame, rule, pc);
		compare_step(frame, unwind_table_lookup(table, end - 1), end - 1);
		for (uint64_t at = pc; rule->kind == RULE_PLT && at < end; at++)
			compare_step(frame, unwind_table_lookup(table, at), at);
		compared++;
	}
	dwarf_cfi_end(cfi);

	/* longjmp, setcontext and their like, which are leaving their frame. */
	print_message("# %zu rows compared, %zu unusable\n", compared, unusable);
	assert_in_range(unusable, 0, 20);
	assert_true(compared > 10000);
}

struct tally {
	size_t right, declined, wrong;
};

static void judge(const struct unwind_rule *truth, const struct unwind_rule *read,
		  struct tally *tally)
{
	/* Two rules through different registers may both be right. */
	if (truth->kind != RULE_CFA ||
	    (read->kind == RULE_CFA && read->cfa_register != truth->cfa_register))
		return;
	if (read->kind == RULE_UNUSABLE)
		tally->declined++;
	else if (read->kind == RULE_CFA && read->cfa_offset == truth->cfa_offset &&
		 (!(read->flags & truth->flags & RULE_SAVES_BP) ||
		  read->bp_offset == truth->bp_offset))
		tally->right++;
	else
		tally->wrong++;
}

/* Compiled code is harder to read than what really lacks CFI: it has cold parts and landing pads.
 */
static void reading_instructions_agrees_with_cfi(void **state)
{
	AUTO(binary_free) struct binary *binary = open_binary_found_by(*state);
	if (!binary)
		skip_because("needs the program that it reads");

	AUTO(unwind_table_free) struct unwind_table *truth = unwind_table_build(binary);
	AUTO(unwind_table_free) struct unwind_table *read = xcalloc(1, sizeof(*read));
	struct binary_section text;
	struct row_writer writer;
	struct tally tally = {0};

	assert_true(binary_find_section(binary, ".text", &text));
	row_writer_init(&writer, read);
	bare_code_describe(&(struct machine_code){text.elf_vaddr, text.bytes}, 0, &writer);
	row_writer_deinit(&writer);
	assert_table_is_sound(read);

	for (size_t at = 0; at < text.bytes.size;) {
		struct x86_instruction instruction = x86_decode(span_skip(text.bytes, at));

		if (instruction.effect != X86_PADDING && instruction.effect != X86_TRAP) {
			judge(unwind_table_lookup(truth, text.elf_vaddr + at),
			      unwind_table_lookup(read, text.elf_vaddr + at), &tally);
		}
		at += instruction.size;
	}
	print_message("# %zu instructions right, %zu declined, %zu wrong\n", tally.right,
		      tally.declined, tally.wrong);
	assert_true(tally.wrong < tally.right / 50);
	assert_true(tally.declined < tally.right / 10);
}

/* Debian's node is a stub before libnode. */
#define FIND_NODE_CODE                                                                             \
	"node=$(node -p process.execPath) && { ldd \"$node\" | grep -o '/[^ ]*libnode[^ ]*' || echo \"$node\"; }"

#define ON(test, name, command)                                                                    \
	{                                                                                          \
#test " on " name, test, NULL, NULL, (void *)(command)                             \
	}

int main(void)
{
	const struct CMUnitTest tests[] = {
		ON(table_equals_libdw, "libc", "cc -print-file-name=libc.so.6"),
		ON(table_equals_libdw, "libstdc++", "cc -print-file-name=libstdc++.so.6"),
		ON(table_equals_libdw, "libcrypto", "cc -print-file-name=libcrypto.so.3"),
		ON(table_equals_libdw, "python3", "echo /usr/bin/python3"),
		ON(table_equals_libdw, "node", FIND_NODE_CODE),
		ON(table_equals_libdw, "cc1plus", "g++ -print-prog-name=cc1plus"),
		ON(reading_instructions_agrees_with_cfi, "libc", "cc -print-file-name=libc.so.6"),
		ON(reading_instructions_agrees_with_cfi, "libcrypto",
		   "cc -print-file-name=libcrypto.so.3"),
		ON(reading_instructions_agrees_with_cfi, "bash", "command -v bash"),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
