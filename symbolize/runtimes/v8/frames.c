#include "symbolize/runtimes/v8/frames.h"

#include "symbolize/jit/jit_name.h"
#include "symbolize/runtimes/v8/code.h"

void v8_namer_init(struct v8_namer *namer, struct v8_heap heap, bool no_inline)
{
	const struct v8_facts *facts = heap.facts;

	*namer = (struct v8_namer){heap, .no_inline = no_inline,
				   .functions = {&namer->heap, &namer->layout}};
	namer->layout = (struct v8_layout){.function_shared = facts->function_shared,
					   .shared_script = facts->shared_script,
					   .shared_length = facts->shared_length,
					   .regexp_data = facts->regexp_data,
					   .regexp_marker = facts->regexp_frame_type << 1};
}

void v8_namer_deinit(struct v8_namer *namer)
{
	vec_deinit(&namer->builtins);
	v8_functions_forget(&namer->functions);
	interner_deinit(&namer->names);
}

/* The payload of the frame's word with that tag, or 0. */
static uint64_t payload_of(const struct runtime_frame *frame, enum v8_tag tag)
{
	for (size_t i = 0; i < frame->count; i++)
		if (WORD_TAG(frame->words[i]) == tag)
			return WORD_PAYLOAD(frame->words[i]);
	return 0;
}

static struct span keep_name(struct v8_namer *namer, struct span name)
{
	return interner_get(&namer->names, interner_add(&namer->names, name));
}

/* Every JavaScript frame is made here, from the places of its function and of what is running. */
static bool add_function(struct v8_namer *namer, struct v8_activation activation, uint64_t identity,
			 enum frame_kind kind, named_frame_vec *ret)
{
	SCOPED(buffer_deinit) struct buffer scratch = {0};
	struct v8_known_function function;

	if (!v8_functions_find(&namer->functions, activation.shared, identity, &function))
		return false;

	const struct v8_script *script = &namer->functions.scripts.items[function.script];
	struct v8_place start = v8_script_place(script, function.start);
	struct v8_place running = v8_script_place(script, activation.position);
	struct named_frame frame =
		jit_name_javascript(function.name, script->url, start.line, start.column, &scratch);

	vec_push(ret, (struct named_frame){.name = keep_name(namer, frame.name),
					   .file = keep_name(namer, frame.file),
					   .line = running.line,
					   .column = running.column,
					   .kind = kind});
	return true;
}

/* `thread` is the upper part of a V8_TAG_IDENTITY. Appends all or nothing. */
static bool add_optimized(struct v8_namer *namer, const struct v8_code *code, uint64_t thread,
			  named_frame_vec *ret)
{
	SCOPED(vec_deinit) v8_activation_vec activations = {0};
	size_t first = ret->count;

	if (!v8_optimized_activations(&namer->heap, code, &activations))
		return false;
	for (size_t i = activations.count; i-- && !(namer->no_inline && ret->count > first);) {
		struct v8_activation activation = activations.items[i];
		uint64_t identity = v8_identity_at(&namer->functions, activation.shared);

		/* One of V8's own functions has no script, and one that is dead is no longer
		 * listed. */
		if (!identity &&
		    v8_has_type(&namer->heap, activation.shared, namer->heap.facts->type.shared))
			continue;
		if (!add_function(namer, activation, thread | identity,
				  ret->count > first ? FRAME_INLINED : FRAME_JIT, ret)) {
			ret->count = first;
			return false;
		}
	}
	return ret->count > first;
}

static bool find_code(const struct v8_namer *namer, const struct runtime_frame *frame,
		      struct v8_code *ret)
{
	*ret = (struct v8_code){0};
	return WORD_TAG(frame->words[frame->count - 1]) == V8_TAG_CODE &&
	       v8_code_find(&namer->heap, frame->address, payload_of(frame, V8_TAG_CODE), ret);
}

static bool name_function(struct v8_namer *namer, const struct runtime_frame *frame,
			  named_frame_vec *ret)
{
	const struct v8_heap *heap = &namer->heap;
	struct v8_activation activation = {payload_of(frame, V8_TAG_FUNCTION), V8_NO_POSITION};
	uint64_t identity = payload_of(frame, V8_TAG_IDENTITY) & V8_IDENTITY_MASK;
	uint64_t thread = payload_of(frame, V8_TAG_IDENTITY) - identity;
	uint64_t offset = payload_of(frame, V8_TAG_BYTECODE);
	uint64_t bytecode = v8_identity_at(&namer->functions, activation.shared) == identity
				    ? v8_bytecode_of(heap, activation.shared)
				    : 0;
	struct v8_code code;

	find_code(namer, frame, &code);

	bool is_own = code.shared && v8_identity_at(&namer->functions, code.shared) == identity;
	if (is_own && add_optimized(namer, &code, thread, ret))
		return true;
	if (bytecode && offset)
		activation.position = v8_bytecode_position(
			heap, bytecode, (int64_t)offset + 1 - heap->facts->bytecode_start);
	else if (bytecode && bytecode == code.bytecode)
		activation.position = v8_baseline_position(heap, &code);
	if (!add_function(namer, activation, thread | identity, FRAME_JIT, ret))
		return false;

	/* Code that had no frame at that moment was taken for its caller's. */
	if (code.shared && !is_own)
		add_optimized(namer, &code, thread, ret);
	return true;
}

bool v8_name_frame(struct v8_namer *namer, const struct runtime_frame *frame, named_frame_vec *ret)
{
	SCOPED(buffer_deinit) struct buffer name = {0};
	uint64_t payload = WORD_PAYLOAD(frame->words[0]);
	enum frame_kind kind = FRAME_JIT;
	struct v8_code code;

	interner_deinit(&namer->names);
	switch (WORD_TAG(frame->words[0])) {
	case V8_TAG_FUNCTION:
		return name_function(namer, frame, ret);
	case V8_TAG_CODE:
		return find_code(namer, frame, &code) && code.shared &&
		       add_optimized(namer, &code, 0, ret);
	case V8_TAG_REGEXP:
		buffer_add(&name, SPAN("RegExp: "));
		if (!find_code(namer, frame, &code) ||
		    !v8_regexp_source(&namer->heap, &code, payload, &name))
			return false;
		break;
	case V8_TAG_BUILTIN:
		kind = FRAME_NATIVE;
		if (!v8_builtins_name(&namer->heap, &namer->builtins, frame->address - payload,
				      &name))
			return false;
		break;
	default:
		return false;
	}
	vec_push(ret, (struct named_frame){keep_name(namer, buffer_span(&name)), .kind = kind});
	return true;
}
