#include "symbolize/runtimes/v8/code.h"

#include "base/cursor.h"
#include "symbolize/runtimes/v8/functions.h"
#include "symbolize/runtimes/v8/strings.h"

enum {
	CODE_ALIGNMENT = 32,
	LARGEST_CODE = 4 * 1024 * 1024,
	LARGEST_BYTECODE = 4 * 1024 * 1024,
	STREAM_CODE = 8,
	WRAPPER_SHARED = 8,
	WEAK_BIT = 2,
	INLINING_SIZE =
		16, /* the call's position, and the index of the function among the literals */
	DEEPEST_INLINING = 256,
	REGEXP_DATA_WORDS = 8, /* its code for each width of character is among these */
};

/* The object that holds instructions starts just before them, so the nearest one is theirs. */
static bool find_object(const struct v8_heap *heap, uint64_t address, struct v8_code *ret)
{
	const struct v8_facts *facts = heap->facts;

	for (ret->offset = address % CODE_ALIGNMENT; ret->offset < LARGEST_CODE;
	     ret->offset += CODE_ALIGNMENT) {
		uint64_t holder = address - ret->offset - facts->code_header_size + 1;
		uint64_t map;

		if (!target_memory_read(heap->memory, holder - 1, sizeof(map), &map))
			return false;
		if (!v8_is_object(map) || map >= USER_ADDRESS_END ||
		    v8_type(heap, holder) != (facts->type.instruction_stream ?: facts->type.code))
			continue;
		ret->object = facts->type.instruction_stream ? v8_field(heap, holder, STREAM_CODE)
							     : holder;
		return v8_has_type(heap, ret->object, facts->type.code);
	}
	return false;
}

static uint64_t unwrap_shared(const struct v8_heap *heap, uint64_t object)
{
	object &= ~(uint64_t)WEAK_BIT;
	return v8_has_type(heap, object, heap->facts->type.shared)
		       ? object
		       : v8_field(heap, object, WRAPPER_SHARED);
}

uint32_t v8_code_identity_at(const struct v8_heap *heap, uint64_t address)
{
	struct unwind_memory memory = {.live = heap->memory};
	__u64 block[V8_BLOCK_WORDS];

	return v8_code_identity(&memory, address, block);
}

bool v8_code_find(const struct v8_heap *heap, uint64_t address, uint64_t identity,
		  struct v8_code *ret)
{
	const struct v8_facts *facts = heap->facts;

	*ret = (struct v8_code){0};
	if (v8_code_identity_at(heap, address) != identity || !find_object(heap, address, ret))
		return false;

	uint64_t data = v8_field(heap, ret->object, facts->code_data);
	if (v8_has_type(heap, data, facts->type.fixed_array) ||
	    v8_has_type(heap, data, facts->type.trusted_fixed_array) ||
	    v8_has_type(heap, data, facts->type.protected_fixed_array)) {
		ret->deopt = data;
		ret->shared = unwrap_shared(heap, v8_array_item(heap, data, facts->deopt_shared));
	} else {
		ret->bytecode = v8_bytecode_in(heap, data);
	}
	return true;
}

static struct v8_position position_in(const struct v8_heap *heap, uint64_t table, int64_t offset)
{
	SCOPED(buffer_deinit) struct buffer bytes = {0};

	v8_read_byte_array(heap, table, &bytes);
	return v8_position_at(heap->facts, buffer_span(&bytes), offset);
}

int32_t v8_bytecode_position(const struct v8_heap *heap, uint64_t bytecode, int64_t offset)
{
	if (offset >= v8_integer_field(heap, bytecode, V8_ARRAY_LENGTH))
		return V8_NO_POSITION;
	return position_in(heap, v8_field(heap, bytecode, heap->facts->bytecode_positions), offset)
		.offset;
}

int32_t v8_baseline_position(const struct v8_heap *heap, const struct v8_code *code)
{
	const struct v8_facts *facts = heap->facts;
	uint32_t length = (uint32_t)v8_integer_field(heap, code->bytecode, V8_ARRAY_LENGTH);
	SCOPED(buffer_deinit) struct buffer table = {0};
	SCOPED(buffer_deinit) struct buffer bytecode = {0};
	int64_t offset;

	if (length > LARGEST_BYTECODE ||
	    !v8_read_byte_array(heap, v8_field(heap, code->object, facts->code_positions),
				&table) ||
	    !target_memory_append(heap->memory, code->bytecode - 1 + facts->bytecode_start, length,
				  &bytecode) ||
	    !v8_baseline_bytecode_at(facts, buffer_span(&table), buffer_span(&bytecode),
				     code->offset, &offset))
		return V8_NO_POSITION;
	return v8_bytecode_position(heap, code->bytecode, offset);
}

/* The calls into the deoptimizer come last and have no positions. A frame may return to one. */
static bool is_deopt_exit(const struct v8_heap *heap, const struct v8_code *code)
{
	int32_t first_exit =
		(int32_t)(v8_array_item(heap, code->deopt, heap->facts->deopt_inlinings + 1) >> 32);

	return first_exit > 0 && code->offset >= (uint64_t)first_exit;
}

bool v8_optimized_activations(const struct v8_heap *heap, const struct v8_code *code,
			      v8_activation_vec *ret)
{
	const struct v8_facts *facts = heap->facts;
	uint64_t literals = v8_array_item(heap, code->deopt, facts->deopt_literals);
	SCOPED(buffer_deinit) struct buffer inlinings = {0};
	struct v8_position position = V8_UNKNOWN_POSITION;

	if (!is_deopt_exit(heap, code))
		position = position_in(heap, v8_field(heap, code->object, facts->code_positions),
				       (int64_t)code->offset);
	if (position.inlining != V8_NOT_INLINED)
		v8_read_byte_array(heap, v8_array_item(heap, code->deopt, facts->deopt_inlinings),
				   &inlinings);
	for (size_t depth = 0; position.inlining != V8_NOT_INLINED; depth++) {
		struct cursor in = cursor_over(buffer_span(&inlinings));

		cursor_seek(&in, (uint64_t)position.inlining * INLINING_SIZE);

		struct v8_position call = v8_position_unpack(cursor_u64(&in));
		uint32_t literal = cursor_u32(&in);
		if (in.failed || depth == DEEPEST_INLINING)
			return false;

		/* A function that is inlined into itself is not among the literals. */
		vec_push(ret, (struct v8_activation){
				      literal == UINT32_MAX
					      ? code->shared
					      : unwrap_shared(heap, v8_array_item(heap, literals,
										  literal)),
				      position.offset});
		position = call;
	}
	vec_push(ret, (struct v8_activation){code->shared, position.offset});
	return true;
}

bool v8_regexp_source(const struct v8_heap *heap, const struct v8_code *code, uint64_t data,
		      struct buffer *out)
{
	const struct v8_facts *facts = heap->facts;
	uint64_t wrapper =
		facts->code_wrapper ? v8_field(heap, code->object, facts->code_wrapper) : 0;

	for (uint64_t i = 1; i <= REGEXP_DATA_WORDS; i++) {
		uint64_t field = v8_field(heap, data, 8 * i);

		if (field && (field == code->object || field == wrapper))
			return v8_string_append(heap, v8_field(heap, data, facts->regexp_source),
						out);
	}
	return false;
}
