#include <sys/param.h>

#include "base/bisect.h"
#include "base/cursor.h"
#include "symbolize/binary/function_index.h"
#include "symbolize/elf/symtab.h"
#include "symbolize/runtimes/machine_code.h"
#include "symbolize/unwind/x86_64/x86_decode.h"

enum { LARGEST_FUNCTION = 16 * 1024, LARGEST_FRAME = 32 * 1024 };

/* As instructions number them. */
enum { ENCODED_BX = 3, ENCODED_BP = 5 };

/* Its entry pushes r13, r12 and rbx, and from there on it only jumps. A stub pushes six more. */
const struct unwind_rule yjit_rule = {.cfa_offset = 32,
				      .return_offset = -8,
				      .bx_offset = -32,
				      .operand = 6,
				      .kind = RULE_CFA,
				      .flags = RULE_SAVES_BX,
				      .cfa_register = REGISTER_SP};

struct reader {
	struct span rest;
	uint64_t next_vaddr;

	/* The instruction last read. */
	struct x86_instruction instruction;
	struct span bytes;
};

static struct reader read_function(struct binary *binary, struct binary_symbol function)
{
	const struct elf_file *file = binary_file(binary);

	return (struct reader){elf_file_read(file, elf_file_bytes_at(file, function.elf_vaddr), 0,
					     MIN(function.size, LARGEST_FUNCTION)),
			       function.elf_vaddr};
}

static bool read_instruction(struct reader *in)
{
	in->instruction = x86_decode(in->rest);
	if (in->instruction.effect == X86_INVALID)
		return false;
	in->bytes = span_slice(in->rest, 0, in->instruction.size);
	in->rest = span_skip(in->rest, in->bytes.size);
	in->next_vaddr += in->bytes.size;
	return true;
}

static int32_t last_four_bytes(const struct reader *in)
{
	int32_t value = 0;

	if (in->bytes.size > sizeof(value))
		memcpy(&value, in->bytes.data + in->bytes.size - sizeof(value), sizeof(value));
	return value;
}

/* The address in an instruction that ends in disp32(%rip); else 0. */
static uint64_t relative_address(const struct reader *in)
{
	if (in->instruction.effect != X86_OTHER || in->bytes.size < 6 ||
	    (in->bytes.data[in->bytes.size - 5] & 0xc7) != 5)
		return 0;
	if ((in->bytes.data[in->bytes.size - 6] & 0xc7) == 4 &&
	    in->bytes.data[in->bytes.size - 5] == 0x25)
		return 0; /* the same bits end an absolute one, as in %fs:0x28 */
	return in->next_vaddr + (uint64_t)(int64_t)last_four_bytes(in);
}

/* Of no size unless a function starts there. */
static struct binary_symbol function_at(const struct function_index *index, uint64_t elf_vaddr)
{
	int64_t start = (int64_t)(elf_vaddr - index->elf_vaddr);
	size_t after = UPPER_BOUND(index->entries, index->count, start, start);

	if (!after || after == index->count || index->entries[after - 1].start != start)
		return (struct binary_symbol){0};
	return (struct binary_symbol){elf_vaddr, (uint64_t)(index->entries[after].start - start)};
}

void code_references_add(struct code_references *references, struct binary *binary,
			 struct binary_symbol function)
{
	SCOPED(function_index_deinit) struct function_index index;

	function_index_init(&index, binary);
	for (struct reader in = read_function(binary, function); read_instruction(&in);) {
		enum x86_effect effect = in.instruction.effect;
		struct binary_symbol callee = {0};

		if (effect == X86_CALL || effect == X86_JUMP)
			callee = function_at(
				&index, in.next_vaddr + (uint64_t)(int64_t)in.instruction.operand);
		if (callee.size)
			vec_push(&references->callees, callee);
		if (relative_address(&in))
			vec_push(&references->data, relative_address(&in));
	}
}

void code_references_deinit(struct code_references *references)
{
	vec_deinit(&references->callees);
	vec_deinit(&references->data);
}

bool find_thread_local(struct binary *binary, struct binary_symbol function,
		       struct thread_local_place *ret)
{
	static const struct span load_thread_pointer = {"\x64\x48\x8b\x04\x25\0\0\0", 9};
	struct span before = {0};

	for (struct reader in = read_function(binary, function); read_instruction(&in);
	     before = in.bytes) {
		int32_t slots = (int32_t)relative_address(&in);
		int32_t offset = last_four_bytes(&in);

		/* The linker turns the first form into one of the last three in a program. */
		if (span_starts_with(in.bytes, SPAN("\x66\x48\x8d\x3d")))
			*ret = (struct thread_local_place){TLS_GENERAL_DYNAMIC, slots};
		else if (slots && span_starts_with(in.rest, SPAN("\xff\x10")))
			*ret = (struct thread_local_place){TLS_DESCRIPTOR, slots};
		else if (offset < 0 &&
			 (in.bytes.data[0] == 0x64 || span_equal(before, load_thread_pointer) ||
			  (in.bytes.data[1] == '\xc7' && in.bytes.size == 7)))
			*ret = (struct thread_local_place){TLS_LOCAL_EXEC, offset};
		else
			continue;
		return true;
	}
	return false;
}

uint64_t find_variable_slot(struct binary *binary, const char *name)
{
	const struct elf_file *file = binary_file(binary);
	const struct elf_section *section = elf_file_section(file, ".rela.dyn");
	const struct elf_section *symbols = section ? elf_file_linked_section(file, section) : NULL;

	if (!symbols)
		return 0;
	for (struct cursor in = cursor_over(section->bytes); cursor_left(&in);) {
		uint64_t slot = cursor_u64(&in);
		uint64_t info = cursor_u64(&in);

		cursor_skip(&in, sizeof(Elf64_Sxword));
		if (ELF64_R_TYPE(info) == R_X86_64_GLOB_DAT &&
		    span_equal(symtab_name_of_entry(file, symbols, ELF64_R_SYM(info)),
			       span_of(name)))
			return slot;
	}
	return 0;
}

struct unwind_rule rule_after_prologue(struct binary *binary, struct binary_symbol function)
{
	struct unwind_rule rule = {.cfa_offset = 8,
				   .return_offset = -8,
				   .kind = RULE_CFA,
				   .cfa_register = REGISTER_SP};

	for (struct reader in = read_function(binary, function); read_instruction(&in) &&
								 in.instruction.effect < X86_CALL &&
								 rule.cfa_offset < LARGEST_FRAME;) {
		int32_t operand = in.instruction.operand;

		if (in.instruction.effect == X86_ADD_SP && operand < 0 && operand > -LARGEST_FRAME)
			rule.cfa_offset -= operand;
		if (in.instruction.effect != X86_PUSH)
			continue;
		rule.cfa_offset += 8;
		if (operand == ENCODED_BP) {
			rule.flags |= RULE_SAVES_BP;
			rule.bp_offset = (int16_t)-rule.cfa_offset;
		} else if (operand == ENCODED_BX) {
			rule.flags |= RULE_SAVES_BX;
			rule.bx_offset = (int16_t)-rule.cfa_offset;
		}
	}
	return rule;
}
