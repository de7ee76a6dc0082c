#include "symbolize/runtimes/machine_code.h"
#include "symbolize/unwind/x86_64/x86_decode.h"

enum { LARGEST_FRAME = 32 * 1024 };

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
	return (struct reader){function_code(binary, function), function.elf_vaddr};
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

void find_references(struct binary *binary, struct binary_symbol function, u64_vec *targets,
		     u64_vec *data)
{
	for (struct reader in = read_function(binary, function); read_instruction(&in);) {
		enum x86_effect effect = in.instruction.effect;

		if (effect == X86_CALL || effect == X86_JUMP)
			vec_push(targets,
				 in.next_vaddr + (uint64_t)(int64_t)in.instruction.operand);
		if (relative_address(&in))
			vec_push(data, relative_address(&in));
	}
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
