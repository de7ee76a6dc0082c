/* Intel's Software Developer's Manual, volume 2: chapter 2 for the format, appendix A for maps. */
#include "symbolize/unwind/x86_64/x86_decode.h"

#include "base/cursor.h"
#include "bpf/shared/arch.h"

/*
 * What follows each opcode, 16 to a line:
 *   .  nothing      b  8-bit immediate       w  16-bit            e  16-bit and 8-bit
 *   d  32-bit       z  32-bit or 16-bit      v  as z, or 64-bit   o  an address
 *   m  ModRM        B  ModRM, then as b      Z  ModRM, then as z  t  ModRM; TEST has an immediate
 *   p  a prefix     r  REX                   s  an escape         x  invalid
 */
static const char one_byte_shapes[] = "mmmmbzxxmmmmbzxs"
				      "mmmmbzxxmmmmbzxx"
				      "mmmmbzpxmmmmbzpx"
				      "mmmmbzpxmmmmbzpx"
				      "rrrrrrrrrrrrrrrr"
				      "................"
				      "xxsmppppzZbB...."
				      "bbbbbbbbbbbbbbbb"
				      "BZxBmmmmmmmmmmmm"
				      "..........x....."
				      "oooo....bz......"
				      "bbbbbbbbvvvvvvvv"
				      "BBw.ssBZe.w..bx."
				      "mmmmxxx.mmmmmmmm"
				      "bbbbbbbbddxb...."
				      "p.pp..tt......mm";

static const char two_byte_shapes[] = "mmmmx.....x.xm.B"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmxxxxmmmmmmmm"
				      "......x.sxsxxxxx"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmm"
				      "BBBBmmm.mmmmmmmm"
				      "dddddddddddddddd"
				      "mmmmmmmmmmmmmmmm"
				      "...mBmmm...mBmmm"
				      "mmmmmmmmmmBmmmmm"
				      "mmBmBBBm........"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmm"
				      "mmmmmmmmmmmmmmmm";

enum { MAX_INSTRUCTION_SIZE = 15 };
enum { REX_B = 1, REX_X = 2, REX_R = 4, REX_W = 8 };
enum { MAP_ONE_BYTE, MAP_0F, MAP_0F38, MAP_0F3A };
enum { MOD_REGISTER = 3, RM_HAS_SIB = 4, RM_NO_BASE = 5, NO_INDEX = 4 };

/* Instructions number the registers in another order than DWARF does. */
enum { ENCODED_BX = 3, ENCODED_SP = 4, ENCODED_BP = 5 };

struct fields {
	uint8_t rex, map, opcode;
	bool is_vector, has_short_operand, has_short_address, is_rip_relative;
	int reg;  /* ModRM's register, or its three more bits of opcode */
	int rm;	  /* the other operand if it is a register, else -1 */
	int base; /* the other operand's base if it is memory with no index, else -1 */
	int32_t displacement, immediate;
};

/* After VEX's or EVEX's first byte. */
static char read_vector_opcode(struct cursor *in, struct fields *fields)
{
	uint8_t first = cursor_u8(in);

	fields->is_vector = true;
	fields->map = fields->opcode == 0xc5 ? MAP_0F : first & 7;
	cursor_skip(in, fields->opcode == 0xc5 ? 0 : fields->opcode == 0xc4 ? 1 : 2);
	fields->opcode = cursor_u8(in);
	if (fields->map == MAP_0F && fields->opcode == 0x77) /* vzeroupper */
		return '.';
	if (fields->map == MAP_0F && two_byte_shapes[fields->opcode] == 'B')
		return 'B';
	return fields->map == MAP_0F3A ? 'B' : 'm';
}

/* Reads the prefixes and the opcode, and returns its shape. */
static char read_opcode(struct cursor *in, struct fields *fields)
{
	char shape;

	for (;;) {
		fields->opcode = cursor_u8(in);
		shape = one_byte_shapes[fields->opcode];
		if (shape != 'p' && shape != 'r')
			break;
		fields->rex = shape == 'r' ? fields->opcode : 0;
		fields->has_short_operand |= fields->opcode == 0x66;
		fields->has_short_address |= fields->opcode == 0x67;
	}
	if (shape != 's')
		return shape;
	if (fields->opcode != 0x0f)
		return read_vector_opcode(in, fields);

	fields->map = MAP_0F;
	fields->opcode = cursor_u8(in);
	if (two_byte_shapes[fields->opcode] != 's')
		return two_byte_shapes[fields->opcode];
	fields->map = fields->opcode == 0x38 ? MAP_0F38 : MAP_0F3A;
	fields->opcode = cursor_u8(in);
	return fields->map == MAP_0F38 ? 'm' : 'B';
}

static int extend(const struct fields *fields, int low_bits, int rex_bit)
{
	return (low_bits & 7) | (fields->rex & rex_bit ? 8 : 0);
}

static int32_t read_signed_byte(struct cursor *in)
{
	return (cursor_u8(in) ^ 0x80) - 0x80;
}

static void read_modrm(struct cursor *in, struct fields *fields)
{
	uint8_t modrm = cursor_u8(in);
	int mod = modrm >> 6, base = modrm & 7;
	bool has_index = false;

	fields->reg = extend(fields, modrm >> 3, REX_R);
	if (mod == MOD_REGISTER) {
		fields->rm = extend(fields, base, REX_B);
		return;
	}
	fields->is_rip_relative = !mod && base == RM_NO_BASE;
	if (base == RM_HAS_SIB) {
		uint8_t sib = cursor_u8(in);

		base = sib & 7;
		has_index = extend(fields, sib >> 3, REX_X) != NO_INDEX;
	}

	bool has_base = mod || base != RM_NO_BASE;
	if (mod == 1)
		fields->displacement = read_signed_byte(in);
	else if (mod == 2 || !has_base)
		fields->displacement = (int32_t)cursor_u32(in);
	if (has_base && !has_index)
		fields->base = extend(fields, base, REX_B);
}

static void read_operands(struct cursor *in, char shape, struct fields *fields)
{
	if (shape == 'm' || shape == 'B' || shape == 'Z' || shape == 't')
		read_modrm(in, fields);
	if (shape == 't' && (fields->reg & 7) < 2)
		shape = fields->opcode & 1 ? 'z' : 'b';
	if (shape == 'v' && !(fields->rex & REX_W))
		shape = 'z';

	bool is_short = fields->has_short_operand && !(fields->rex & REX_W);
	switch (shape) {
	case 'b':
	case 'B':
		fields->immediate = read_signed_byte(in);
		break;
	case 'z':
	case 'Z':
		fields->immediate = is_short ? cursor_u16(in) : (int32_t)cursor_u32(in);
		break;
	case 'd':
		fields->immediate = (int32_t)cursor_u32(in);
		break;
	case 'w':
		cursor_skip(in, 2);
		break;
	case 'e':
		cursor_skip(in, 3);
		break;
	case 'o':
		cursor_skip(in, fields->has_short_address ? 4 : 8);
		break;
	case 'v':
		cursor_skip(in, 8);
		break;
	case 'x':
		cursor_fail(in);
		break;
	default:
		break;
	}
}

static struct x86_instruction effect(enum x86_effect kind, int32_t operand)
{
	return (struct x86_instruction){.effect = kind, .operand = operand};
}

static struct x86_instruction sets_sp_if(bool condition)
{
	return effect(condition ? X86_SET_SP : X86_OTHER, 0);
}

static struct x86_instruction push_or_pop(enum x86_effect kind, int encoded)
{
	if (encoded == ENCODED_BX)
		return effect(kind, REGISTER_BX);
	if (encoded == ENCODED_BP)
		return effect(kind, REGISTER_BP);
	return effect(kind == X86_POP && encoded == ENCODED_SP ? X86_SET_SP : kind,
		      X86_NO_REGISTER);
}

static struct x86_instruction move(int to, int from)
{
	if (to == ENCODED_BP && from == ENCODED_SP)
		return effect(X86_BP_FROM_SP, 0);
	if (to == ENCODED_SP && from == ENCODED_BP)
		return effect(X86_SP_FROM_BP, 0);
	return sets_sp_if(to == ENCODED_SP);
}

static struct x86_instruction store_on_stack(const struct fields *fields)
{
	if (!(fields->rex & REX_W) || (fields->reg != ENCODED_BP && fields->reg != ENCODED_BX))
		return effect(X86_OTHER, 0);
	return effect(fields->reg == ENCODED_BP ? X86_STORE_BP : X86_STORE_BX,
		      fields->displacement);
}

static struct x86_instruction load_address(const struct fields *fields)
{
	if (fields->reg == ENCODED_SP && fields->base == ENCODED_SP)
		return effect(X86_ADD_SP, fields->displacement);
	if (fields->reg == ENCODED_SP && fields->base == ENCODED_BP)
		return effect(X86_SP_FROM_BP, fields->displacement);
	return sets_sp_if(fields->reg == ENCODED_SP);
}

static struct x86_instruction arithmetic_with_immediate(const struct fields *fields)
{
	enum { ADD = 0, SUB = 5, CMP = 7 };
	int operation = fields->reg & 7;

	if (fields->rm == ENCODED_SP && operation == ADD)
		return effect(X86_ADD_SP, fields->immediate);
	if (fields->rm == ENCODED_SP && operation == SUB && fields->immediate != INT32_MIN)
		return effect(X86_ADD_SP, -fields->immediate);
	return sets_sp_if(fields->rm == ENCODED_SP && operation != CMP);
}

static struct x86_instruction indirect(const struct fields *fields)
{
	enum { CALL = 2, JUMP = 4, PUSH = 6, UNDEFINED = 7 };

	switch (fields->reg & 7) {
	case CALL:
		return effect(X86_INDIRECT_CALL, 0);
	case JUMP:
		return effect(fields->is_rip_relative ? X86_SLOT_JUMP : X86_INDIRECT_JUMP, 0);
	case PUSH:
		return push_or_pop(X86_PUSH, fields->rm);
	case UNDEFINED:
		return effect(X86_INVALID, 0);
	default:
		return effect(X86_OTHER, 0);
	}
}

static struct x86_instruction one_byte_effect(const struct fields *fields)
{
	switch (fields->opcode) {
	case 0x01: /* add, and, sub */
	case 0x21:
	case 0x29:
		return sets_sp_if(fields->rm == ENCODED_SP);
	case 0x03:
	case 0x23:
	case 0x2b:
		return sets_sp_if(fields->reg == ENCODED_SP);
	case 0x31: /* xor */
		return effect(fields->reg == ENCODED_BP && fields->rm == ENCODED_BP ? X86_CLEAR_BP
										    : X86_OTHER,
			      0);
	case 0x50 ... 0x57:
		return push_or_pop(X86_PUSH, extend(fields, fields->opcode, REX_B));
	case 0x58 ... 0x5f:
		return push_or_pop(X86_POP, extend(fields, fields->opcode, REX_B));
	case 0x68:
	case 0x6a:
	case 0x9c:
		return effect(X86_PUSH, X86_NO_REGISTER);
	case 0x8f:
	case 0x9d:
		return effect(X86_POP, X86_NO_REGISTER);
	case 0x70 ... 0x7f:
	case 0xe0 ... 0xe3:
		return effect(X86_BRANCH, fields->immediate);
	case 0x81:
	case 0x83:
		return arithmetic_with_immediate(fields);
	case 0x87: /* xchg */
		return sets_sp_if(fields->reg == ENCODED_SP || fields->rm == ENCODED_SP);
	case 0x94:
		return sets_sp_if(!(fields->rex & REX_B));
	case 0x89:
		return fields->base == ENCODED_SP ? store_on_stack(fields)
						  : move(fields->rm, fields->reg);
	case 0x8b:
		return move(fields->reg, fields->rm);
	case 0x8d:
		return load_address(fields);
	case 0x90:
		return effect(fields->rex & REX_B ? X86_OTHER : X86_PADDING, 0);
	case 0xc2:
	case 0xc3:
		return effect(X86_RETURN, 0);
	case 0xc8: /* enter */
		return effect(X86_SET_SP, 0);
	case 0xc9:
		return effect(X86_LEAVE, 0);
	case 0xcc: /* int3, hlt */
	case 0xf4:
		return effect(X86_TRAP, 0);
	case 0xe8:
		return effect(X86_CALL, fields->immediate);
	case 0xe9:
	case 0xeb:
		return effect(X86_JUMP, fields->immediate);
	case 0xff:
		return indirect(fields);
	default:
		return effect(X86_OTHER, 0);
	}
}

static struct x86_instruction two_byte_effect(const struct fields *fields)
{
	switch (fields->opcode) {
	case 0x0b: /* ud2, ud1 */
	case 0xb9:
		return effect(X86_TRAP, 0);
	case 0x1f:
		return effect(X86_PADDING, 0);
	case 0x80 ... 0x8f:
		return effect(X86_BRANCH, fields->immediate);
	default:
		return effect(X86_OTHER, 0);
	}
}

struct x86_instruction x86_decode(struct span code)
{
	struct cursor in = cursor_over(code);
	struct fields fields = {.reg = -1, .rm = -1, .base = -1};
	struct x86_instruction instruction = {X86_OTHER};

	if (in.size > MAX_INSTRUCTION_SIZE)
		in.size = MAX_INSTRUCTION_SIZE;
	read_operands(&in, read_opcode(&in, &fields), &fields);
	if (in.failed)
		return (struct x86_instruction){X86_INVALID, 1};
	if (!fields.is_vector && fields.map == MAP_ONE_BYTE)
		instruction = one_byte_effect(&fields);
	else if (!fields.is_vector && fields.map == MAP_0F)
		instruction = two_byte_effect(&fields);
	instruction.size = (uint8_t)in.at;
	return instruction;
}
