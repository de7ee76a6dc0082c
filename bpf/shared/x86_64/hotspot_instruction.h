/*
 * The length and operands of an x86-64 instruction (Intel SDM volume 2, appendix A). It has no
 * tables, since a runtime's BPF program may have no constants in memory.
 */
#pragma once

#include "bpf/shared/runtimes/hotspot_layout.h"

enum { REX_B = 1, REX_R = 4, REX_W = 8, OPCODE_MAP_SHIFT = 8, LONGEST_INSTRUCTION = 15 };

struct hotspot_instruction {
	__u8 bytes[32 + 8]; /* room for any masked offset */
	__s32 immediate;    /* the last operand, if it has 1 or 4 bytes */
	__u16 opcode;	    /* above its last byte, the map: 0 for those of one byte */
	__u8 length, rex, modrm;
	__u8 has_short_operand;
};

UNWIND_INLINE __u32 little_endian_32(const __u8 *bytes)
{
	return bytes[0] | (__u32)bytes[1] << 8 | (__u32)bytes[2] << 16 | (__u32)bytes[3] << 24;
}

/* Both are relative: `immediate` is the distance from the next instruction. */
UNWIND_INLINE bool instruction_is_branch(const struct hotspot_instruction *in)
{
	return in->opcode >> 4 == 0x7 || in->opcode >> 4 == 0x18;
}

UNWIND_INLINE bool instruction_is_jump(const struct hotspot_instruction *in)
{
	return in->opcode == 0xe9 || in->opcode == 0xeb;
}

/* Sets of opcodes, 64 to a number. */
#define OPCODES(first, last) ((~0ULL >> (63 - ((last) - (first)))) << (first) % 64)
#define OPCODE(only) OPCODES(only, only)

UNWIND_INLINE bool opcode_is_in(__u8 opcode, __u64 from_00, __u64 from_40, __u64 from_80,
				__u64 from_c0)
{
	__u64 set = opcode < 0x80 ? (opcode < 0x40 ? from_00 : from_40)
				  : (opcode < 0xc0 ? from_80 : from_c0);

	return set >> (opcode & 63) & 1;
}

UNWIND_INLINE __u8 instruction_next_byte(struct hotspot_instruction *in)
{
	return in->bytes[in->length++ & 31];
}

UNWIND_INLINE bool instruction_has_modrm(__u16 opcode)
{
	if (opcode >> OPCODE_MAP_SHIFT == 1)
		return !opcode_is_in(
			(__u8)opcode, OPCODES(0x05, 0x0b) | OPCODES(0x30, 0x37), OPCODE(0x77),
			OPCODES(0x80, 0x8f) | OPCODES(0xa0, 0xa2) | OPCODES(0xa8, 0xaa),
			OPCODES(0xc8, 0xcf));
	return opcode >> OPCODE_MAP_SHIFT ||
	       opcode_is_in((__u8)opcode, 0x0f0f0f0f0f0f0f0fULL,
			    OPCODE(0x63) | OPCODE(0x69) | OPCODE(0x6b), OPCODES(0x80, 0x8f),
			    OPCODES(0xc0, 0xc1) | OPCODES(0xc6, 0xc7) | OPCODES(0xd0, 0xd3) |
				    OPCODES(0xd8, 0xdf) | OPCODES(0xf6, 0xf7) |
				    OPCODES(0xfe, 0xff));
}

STEP_FUNCTION hotspot_immediate_size(const struct hotspot_instruction *in)
{
	if (!in)
		return 0;

	__u8 opcode = (__u8)in->opcode;
	int full = in->has_short_operand && !(in->rex & REX_W) ? 2 : 4;
	if (in->opcode >> OPCODE_MAP_SHIFT > 1)
		return in->opcode >> OPCODE_MAP_SHIFT == 3;
	if (in->opcode >> OPCODE_MAP_SHIFT)
		return opcode >> 4 == 8 ? 4
					: opcode_is_in(opcode, 0, OPCODES(0x70, 0x73),
						       OPCODE(0xa4) | OPCODE(0xac) | OPCODE(0xba),
						       OPCODE(0xc2) | OPCODES(0xc4, 0xc6));
	if (opcode >> 1 == 0xf6 >> 1) /* of this group, only `test` has one */
		return in->modrm & 0x30 ? 0 : opcode & 1 ? full : 1;
	if (opcode >> 2 == 0xa0 >> 2 || (opcode >> 3 == 0xb8 >> 3 && in->rex & REX_W))
		return 8;
	if (opcode_is_in(opcode, 0x2020202020202020ULL, OPCODES(0x68, 0x69),
			 OPCODE(0x81) | OPCODE(0xa9) | OPCODES(0xb8, 0xbf),
			 OPCODE(0xc7) | OPCODES(0xe8, 0xe9)))
		return full;
	return opcode_is_in(
		opcode, 0x1010101010101010ULL, OPCODES(0x6a, 0x6b) | OPCODES(0x70, 0x7f),
		OPCODE(0x80) | OPCODE(0x83) | OPCODE(0xa8) | OPCODES(0xb0, 0xb7),
		OPCODES(0xc0, 0xc1) | OPCODE(0xc6) | OPCODES(0xe0, 0xe3) | OPCODE(0xeb));
}

/* False for traps, and for what a compiler does not emit. */
STEP_FUNCTION hotspot_decode_opcode(struct hotspot_instruction *in)
{
	if (!in)
		return false;

	__u8 byte = instruction_next_byte(in);
	for (int i = 0;
	     i < 4 && opcode_is_in(byte, OPCODE(0x2e) | OPCODE(0x3e), OPCODES(0x64, 0x67), 0,
				   OPCODE(0xf0) | OPCODES(0xf2, 0xf3));
	     i++) {
		in->has_short_operand |= byte == 0x66;
		byte = instruction_next_byte(in);
	}
	if (byte >> 4 == 4) {
		in->rex = byte;
		byte = instruction_next_byte(in);
	}

	int map = 0;
	if (byte == 0xc5 || byte == 0xc4 || byte == 0x62) { /* VEX and EVEX */
		map = instruction_next_byte(in) & 7;
		in->length = (__u8)(in->length + (byte == 0xc5 ? 0 : byte == 0xc4 ? 1 : 2));
		map = byte == 0xc5 ? 1 : map;
		if (!map || map == 4) /* APX, which can push and pop */
			return false;
		byte = instruction_next_byte(in);
	} else if (byte == 0x0f) {
		byte = instruction_next_byte(in);
		map = byte == 0x38 ? 2 : byte == 0x3a ? 3 : 1;
		if (map > 1)
			byte = instruction_next_byte(in);
	}
	in->opcode = (__u16)(map << OPCODE_MAP_SHIFT | byte);
	if (map)
		return in->opcode != 0x10b && in->opcode != 0x1ff; /* ud2 and ud0 */
	return !opcode_is_in(byte, 0xc0c0c0c0c0c0c0c0ULL,
			     OPCODES(0x40, 0x4f) | OPCODES(0x60, 0x61) | OPCODES(0x64, 0x67),
			     OPCODE(0x82) | OPCODE(0x9a),
			     OPCODE(0xc2) | OPCODE(0xc8) | OPCODES(0xca, 0xcf) |
				     OPCODES(0xd4, 0xd6) | OPCODES(0xe4, 0xe7) | OPCODE(0xea) |
				     OPCODES(0xec, 0xf4));
}

/* Decodes `in->bytes`. */
STEP_FUNCTION hotspot_decode(struct hotspot_instruction *in)
{
	if (!in)
		return false;
	in->length = in->rex = in->modrm = in->has_short_operand = 0;
	if (!hotspot_decode_opcode(in))
		return false;
	if (instruction_has_modrm(in->opcode)) {
		in->modrm = instruction_next_byte(in);

		int mode = in->modrm >> 6, base = in->modrm & 7;
		if (mode != 3 && base == 4)
			base = instruction_next_byte(in) & 7;
		if (mode == 1)
			in->length++;
		else if (mode == 2 || (!mode && base == 5))
			in->length = (__u8)(in->length + 4);
	}

	int size = hotspot_immediate_size(in);
	const __u8 *last = &in->bytes[in->length & 31];
	in->immediate = size == 1 ? (__s8)last[0] : (__s32)little_endian_32(last);
	in->length = (__u8)(in->length + size);
	return in->length <= LONGEST_INSTRUCTION;
}

/* False if the bytes make no sense. */
UNWIND_INLINE bool hotspot_read_flow(struct unwind_memory *memory, __u64 pc,
				     struct hotspot_flow *ret)
{
	struct hotspot_instruction in = {0};

	if (!unwind_read_bytes(memory, pc, LONGEST_INSTRUCTION + 1, in.bytes) ||
	    !hotspot_decode(&in))
		return false;
	*ret = (struct hotspot_flow){.next = pc + in.length};
	if (instruction_is_branch(&in) || instruction_is_jump(&in))
		ret->target = ret->next + (__u64)(__s64)in.immediate;
	if (instruction_is_jump(&in) || in.opcode == 0xc3)
		ret->next = 0;
	return true;
}
