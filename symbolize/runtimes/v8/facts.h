/* What a binary tells of its V8: where objects keep their fields, and where its tables are. */
#pragma once

#include "symbolize/binary/binary.h"

enum { V8_BYTECODE_SCALES = 3, V8_OPCODES = 256 };

struct v8_facts {
	uint32_t major, minor;

	/* Instance types. One that a version lacks is 0, which is a string's. */
	struct {
		uint32_t shared, script, scope_info, debug_info;
		uint32_t bytecode, interpreter_data, code, instruction_stream;
		uint32_t byte_array, trusted_byte_array;
		uint32_t fixed_array, trusted_fixed_array, protected_fixed_array;
	} type;

	/* Offsets in objects. */
	uint32_t function_shared;
	uint32_t shared_scope_info, shared_script, shared_length;
	uint32_t scope_locals_index; /* in words after the map */
	uint32_t script_source_url;
	uint32_t bytecode_start, bytecode_positions;
	uint32_t code_header_size; /* of the object that holds the instructions */
	uint32_t code_data, code_positions, code_wrapper;
	uint32_t regexp_data, regexp_source;

	/* Indexes in optimized code's deoptimization data. */
	uint32_t deopt_literals, deopt_shared, deopt_inlinings;

	uint32_t frame_feedback; /* bytes below rbp */
	uint32_t regexp_frame_type;
	bool positions_have_flags;

	/* By the scale of the operands and the opcode. Zeros if the table was not found. */
	uint8_t bytecode_sizes[V8_BYTECODE_SCALES][V8_OPCODES];

	/* ELF addresses. */
	uint64_t builtin_names;
	uint64_t image_start, bss_start, bss_end;
};

/* Leaves ret->major 0 if the binary holds no V8. An error says why it cannot be read. */
struct error *v8_facts_read(struct binary *binary, struct v8_facts *ret);

/* Makes `cause` the warning for a V8 that cannot be read. NULL stays NULL. */
struct error *v8_refusal(const struct v8_facts *facts, struct error *cause);
