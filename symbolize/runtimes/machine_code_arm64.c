/* An address takes two instructions here, so what each register was last given is followed. */
#include "base/cursor.h"
#include "bpf/shared/arm64/instruction.h"
#include "symbolize/runtimes/machine_code.h"

const struct unwind_rule yjit_rule = {.kind = RULE_FRAME_POINTER};

struct reader {
	struct cursor in;
	uint64_t elf_vaddr;
	uint64_t addresses[A64_NO_REGISTER]; /* or 0 */

	/* The instruction last read, and the address that it computes or uses, or 0. */
	uint32_t word;
	uint64_t address;
};

static struct reader read_function(struct binary *binary, struct binary_symbol function)
{
	return (struct reader){cursor_over(function_code(binary, function)),
			       function.elf_vaddr - A64_SIZE};
}

static bool read_instruction(struct reader *in)
{
	uint32_t word = in->word = cursor_u32(&in->in);
	uint64_t base = in->addresses[a64_base(word)];
	uint64_t *target = &in->addresses[a64_target(word)];

	in->elf_vaddr += A64_SIZE;
	in->address = 0;
	if (a64_is_adrp(word)) {
		*target = a64_page(word, in->elf_vaddr);
	} else if (a64_is_add(word)) {
		*target = in->address = base ? base + (uint64_t)a64_addend(word) : 0;
	} else if (a64_is_plain_access(word)) {
		in->address = base ? base + a64_plain_offset(word) : 0;
		if (a64_bits(word, 22, 2))
			*target = 0;
	} else if (!a64_is_transfer(word)) {
		*target = 0;
	}
	return !in->in.failed;
}

void find_references(struct binary *binary, struct binary_symbol function, u64_vec *targets,
		     u64_vec *data)
{
	for (struct reader in = read_function(binary, function); read_instruction(&in);) {
		struct a64_instruction instruction;

		a64_decode(in.word, &instruction);
		if (instruction.effect == A64_CALL || instruction.effect == A64_JUMP)
			vec_push(targets, in.elf_vaddr + (uint64_t)instruction.operand);
		if (in.address && a64_is_plain_access(in.word))
			vec_push(data, in.address);
	}
}

bool find_thread_local(struct binary *binary, struct binary_symbol function,
		       struct thread_local_place *ret)
{
	enum { CALL_MASK = 0xfffffc1f, CALL = 0xd63f0000, MOVE_MASK = 0xffe0001f };
	enum { MOVE_HIGH_TO_X0 = 0xd2a00000, MOVE_LOW_TO_X0 = 0xf2800000 };
	uint32_t before = 0;
	uint64_t last_load = 0;

	for (struct reader in = read_function(binary, function); read_instruction(&in);
	     before = in.word) {
		/* A library calls the first word of a descriptor, with that in x0. */
		if ((in.word & CALL_MASK) == CALL && last_load && last_load == in.addresses[0]) {
			*ret = (struct thread_local_place){TLS_DESCRIPTOR, (int32_t)last_load};
			return true;
		}
		if (in.address && a64_is_plain_access(in.word))
			last_load = in.address;

		/* The linker turns that into movz and movk in a program, where a compiler adds
		 * twice. */
		if ((before & MOVE_MASK) == MOVE_HIGH_TO_X0 &&
		    (in.word & MOVE_MASK) == MOVE_LOW_TO_X0) {
			*ret = (struct thread_local_place){TLS_LOCAL_EXEC,
							   (int32_t)(a64_bits(before, 5, 15) << 16 |
								     a64_bits(in.word, 5, 16))};
			return true;
		}
		if (before >> 22 == 0x245 && in.word >> 22 == 0x244 && a64_base(before) < A64_FP &&
		    a64_base(in.word) == a64_target(before)) {
			*ret = (struct thread_local_place){
				TLS_LOCAL_EXEC, a64_addend(before) + a64_addend(in.word)};
			return true;
		}
	}
	return false;
}

struct unwind_rule rule_after_prologue(struct binary *binary, struct binary_symbol function)
{
	return (struct unwind_rule){.kind = RULE_FRAME_POINTER};
}
