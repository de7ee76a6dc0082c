#include "symbolize/runtimes/v8/functions.h"

#include "base/hash.h"
#include "symbolize/runtimes/v8/strings.h"

enum {
	SCRIPT_NAME = 16,
	SCRIPT_LINE_OFFSET = 24,
	SCRIPT_COLUMN_OFFSET = 32,
	DEBUG_INFO_SCRIPT = 24,
	INTERPRETER_DATA_BYTECODE = 8,
	SHARED_NUMBER_AFTER_LENGTH = 12,
	SCOPE_LOCAL_COUNT = 24,
	SCOPE_START = 32, /* where it comes before the locals */
	SCOPE_FIXED_WORDS = 3,
	SCOPE_MOST_LISTED_NAMES = 74, /* more are in one hash table */
};

/* All that the heap says of a function, but for its script's lines. */
struct reading {
	struct buffer name, url;
	uint64_t source;
	int32_t start;
	struct {
		int32_t script_id, line_offset, column_offset;
		uint32_t source_length;
	} numbers;
};

static void reading_deinit(struct reading *reading)
{
	buffer_deinit(&reading->name);
	buffer_deinit(&reading->url);
}

uint64_t v8_identity_at(const struct v8_functions *functions, uint64_t shared)
{
	const struct v8_heap *heap = functions->heap;
	struct unwind_memory memory = {.live = heap->memory};
	struct v8_function function = {.shared = shared};

	if (v8_has_type(heap, shared, heap->facts->type.shared))
		v8_function_identity(functions->layout, &memory, &function);
	return function.identity;
}

/* Fills an empty `out`, if the field is a string. Undefined and 0 stand for none. */
static bool read_first_name(const struct v8_heap *heap, uint64_t field, struct buffer *out)
{
	if (out->size || !v8_is_object(field))
		return true;
	return v8_is_string(heap, field) ? v8_string_append(heap, field, out)
					 : v8_type(heap, field) != V8_NO_TYPE;
}

/*
 * After its locals, a function's ScopeInfo has its name, a number, and the name that was inferred
 * for it. Its position follows those, or in later versions precedes the locals.
 */
static bool read_scope(const struct v8_heap *heap, uint64_t scope, struct reading *ret)
{
	uint64_t locals = (uint32_t)v8_integer_field(heap, scope, SCOPE_LOCAL_COUNT);
	uint64_t name_at = 8 * (1 + heap->facts->scope_locals_index + locals +
				(locals <= SCOPE_MOST_LISTED_NAMES ? locals : 1));
	uint64_t inferred = v8_field(heap, scope, name_at + 16);
	uint64_t start_at = heap->facts->scope_locals_index > SCOPE_FIXED_WORDS
				    ? SCOPE_START
				    : name_at + (v8_is_object(inferred) ? 24 : 16);

	ret->start = v8_integer_field(heap, scope, start_at);
	return read_first_name(heap, v8_field(heap, scope, name_at), &ret->name) &&
	       read_first_name(heap, inferred, &ret->name);
}

static bool read_script(const struct v8_heap *heap, uint64_t script, struct reading *ret)
{
	if (v8_has_type(heap, script, heap->facts->type.debug_info))
		script = v8_field(heap, script, DEBUG_INFO_SCRIPT);
	ret->source = v8_field(heap, script, V8_SCRIPT_SOURCE);
	ret->numbers.source_length = v8_string_length(heap, ret->source);
	ret->numbers.script_id = v8_integer_field(heap, script, V8_SCRIPT_ID);
	ret->numbers.line_offset = v8_integer_field(heap, script, SCRIPT_LINE_OFFSET);
	ret->numbers.column_offset = v8_integer_field(heap, script, SCRIPT_COLUMN_OFFSET);
	return v8_has_type(heap, script, heap->facts->type.script) &&
	       v8_type(heap, ret->source) != V8_NO_TYPE &&
	       read_first_name(heap, v8_field(heap, script, SCRIPT_NAME), &ret->url) &&
	       read_first_name(heap, v8_field(heap, script, heap->facts->script_source_url),
			       &ret->url);
}

static bool read_function(const struct v8_functions *functions, uint64_t shared, uint64_t identity,
			  struct reading *ret)
{
	const struct v8_heap *heap = functions->heap;
	const struct v8_facts *facts = heap->facts;
	uint64_t scope = v8_field(heap, shared, facts->shared_scope_info);
	bool is_top_level = !(uint32_t)v8_field(heap, shared,
						facts->shared_length + SHARED_NUMBER_AFTER_LENGTH);

	return identity && v8_identity_at(functions, shared) == identity &&
	       v8_has_type(heap, scope, facts->type.scope_info) &&
	       (is_top_level || read_scope(heap, scope, ret)) &&
	       read_script(heap, v8_field(heap, shared, facts->shared_script), ret);
}

static bool readings_agree(const struct reading *a, const struct reading *b)
{
	return span_equal(buffer_span(&a->name), buffer_span(&b->name)) &&
	       span_equal(buffer_span(&a->url), buffer_span(&b->url)) && a->source == b->source &&
	       a->start == b->start && !memcmp(&a->numbers, &b->numbers, sizeof(a->numbers));
}

static struct span keep_string(struct v8_functions *functions, const struct buffer *text)
{
	return interner_get(&functions->strings,
			    interner_add(&functions->strings, buffer_span(text)));
}

/* Ids start afresh in each worker, so the key has more. */
static uint64_t script_key(const struct reading *reading)
{
	return hash_bytes(SPAN_OF_OBJECT(reading->numbers)) ^
	       hash_u64(hash_bytes(buffer_span(&reading->url)));
}

/* It is read twice, since the collector may have moved any part of it during one reading. */
static bool learn_function(struct v8_functions *functions, uint64_t shared, uint64_t identity)
{
	SCOPED(reading_deinit) struct reading reading = {0};
	SCOPED(reading_deinit) struct reading again = {0};
	SCOPED(vec_deinit) u32_vec line_starts = {0};

	if (!read_function(functions, shared, identity, &reading))
		return false;

	uint64_t key = script_key(&reading);
	bool is_new = !idmap_find(&functions->script_indexes, key);
	bool has_lines = is_new && reading.url.size &&
			 v8_string_find_lines(functions->heap, reading.source, &line_starts);

	target_memory_forget(functions->heap->memory);
	if (!read_function(functions, shared, identity, &again) ||
	    !readings_agree(&reading, &again))
		return false;
	if (is_new) {
		*idmap_slot(&functions->script_indexes, key) = functions->scripts.count;
		functions->line_count += line_starts.capacity;
		vec_push(&functions->scripts,
			 (struct v8_script){keep_string(functions, &reading.url),
					    reading.numbers.line_offset,
					    reading.numbers.column_offset,
					    reading.numbers.source_length, has_lines, line_starts});
		line_starts = (u32_vec){0};
	}
	vec_push(&functions->functions,
		 (struct v8_known_function){keep_string(functions, &reading.name),
					    (uint32_t)*idmap_find(&functions->script_indexes, key),
					    reading.start});
	return true;
}

bool v8_functions_find(struct v8_functions *functions, uint64_t shared, uint64_t identity,
		       struct v8_known_function *ret)
{
	struct idmap *indexes = &functions->function_indexes;
	uint64_t key = hash_u64(hash_u64(shared) ^ identity);

	if (!idmap_find(indexes, key) &&
	    learn_function(functions, shared, identity & V8_IDENTITY_MASK)) {
		*idmap_slot(indexes, key) = functions->functions.count - 1;
		if (identity > V8_IDENTITY_MASK)
			*idmap_slot(indexes, identity) = functions->functions.count - 1;
	}

	/* One that has moved on since is known if its thread ran it before. */
	const uint64_t *index = idmap_find(indexes, key) ?: idmap_find(indexes, identity);
	if (index)
		*ret = functions->functions.items[*index];
	return index;
}

struct v8_place v8_script_place(const struct v8_script *script, int32_t position)
{
	const uint32_t *starts = script->line_starts.items;
	size_t low = 0, high = script->line_starts.count;

	if (!script->has_lines || position < 0 || (uint32_t)position > script->length)
		return (struct v8_place){0};
	while (low < high) {
		size_t middle = low + (high - low) / 2;

		if (starts[middle] <= (uint32_t)position)
			low = middle + 1;
		else
			high = middle;
	}

	int64_t line = (int64_t)low + 1 + script->line_offset;
	int64_t column = (int64_t)position + 1 +
			 (low ? -(int64_t)starts[low - 1] : (int64_t)script->column_offset);
	return (struct v8_place){line > 0 ? (uint32_t)line : 0, column > 0 ? (uint32_t)column : 0};
}

uint64_t v8_bytecode_in(const struct v8_heap *heap, uint64_t data)
{
	if (v8_has_type(heap, data, heap->facts->type.code))
		data = v8_field(heap, data, heap->facts->code_data);
	if (v8_has_type(heap, data, heap->facts->type.interpreter_data))
		data = v8_field(heap, data, INTERPRETER_DATA_BYTECODE);
	return v8_has_type(heap, data, heap->facts->type.bytecode) ? data : 0;
}

size_t v8_functions_size(const struct v8_functions *functions)
{
	return functions->strings.byte_count + functions->line_count * sizeof(uint32_t) +
	       functions->scripts.capacity * sizeof(struct v8_script) +
	       functions->functions.capacity * sizeof(struct v8_known_function) +
	       (functions->script_indexes.capacity + functions->function_indexes.capacity) *
		       sizeof(struct idmap_entry);
}

void v8_functions_forget(struct v8_functions *functions)
{
	vec_foreach (script, &functions->scripts)
		vec_deinit(&script->line_starts);
	interner_deinit(&functions->strings);
	vec_deinit(&functions->scripts);
	vec_deinit(&functions->functions);
	idmap_deinit(&functions->script_indexes);
	idmap_deinit(&functions->function_indexes);
	*functions = (struct v8_functions){functions->heap, functions->layout};
}
