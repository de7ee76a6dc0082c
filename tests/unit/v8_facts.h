/* A V8 to read in tests: the facts of node 24, for a heap that is an image in our own memory. */
#pragma once

#include "symbolize/runtimes/v8/facts.h"

enum { TEST_HEAP = 0x100000 };

static const struct v8_facts test_facts = {
	.type = {.shared = 130,
		 .script = 131,
		 .scope_info = 132,
		 .debug_info = 133,
		 .bytecode = 134,
		 .interpreter_data = 135,
		 .code = 136,
		 .instruction_stream = 137,
		 .byte_array = 138,
		 .fixed_array = 139},
	.function_shared = 32,
	.shared_scope_info = 24,
	.shared_script = 40,
	.shared_length = 48,
	.scope_locals_index = 5,
	.script_source_url = 112,
	.bytecode_start = 64,
	.bytecode_positions = 24,
	.code_header_size = 32,
	.code_data = 8,
	.code_positions = 16,
	.code_wrapper = 24,
	.regexp_source = 16,
	.deopt_literals = 3,
	.deopt_shared = 7,
	.deopt_inlinings = 8,
	.bytecode_sizes = {{1, 1, 1, 1, 1, 2, 3, 4},
			   {1, 1, 1, 1, 1, 3, 5, 7},
			   {1, 1, 1, 1, 1, 5, 9, 13}},
};
