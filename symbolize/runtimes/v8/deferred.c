#include "symbolize/runtimes/v8/deferred.h"

#include "base/clock.h"
#include "symbolize/runtimes/v8/code.h"

/* A moment is 67 ms. Names are kept by a frame's words, so an answer is reused for no longer. */
enum { MOMENT_SHIFT = 26, OFFSET_BITS = 28, MOMENTS_TRUSTED = 4 };

enum { VECTOR_SHARED = 24 };

#define LOW_BITS ((1ULL << OFFSET_BITS) - 1)

static uint64_t current_moment(void)
{
	return monotonic_ns() >> MOMENT_SHIFT;
}

void v8_hints_deinit(struct v8_hints *hints)
{
	idmap_deinit(&hints->vectors);
	idmap_deinit(&hints->functions);
}

void v8_defer_frame(struct v8_hints *hints, struct v8_slots slots, struct runtime_frame *frame)
{
	uint64_t tag = WORD_TAG(frame->words[0]);
	uint64_t offset = WORD_TAG(frame->words[2]) == V8_TAG_BYTECODE ? frame->words[2] : 0;

	if (!frame->count || tag == V8_TAG_BUILTIN)
		return;
	if (tag == V8_TAG_FUNCTION && v8_is_object(slots.feedback))
		*idmap_slot(&hints->vectors, slots.bytecode ?: frame->address) = slots.feedback;
	if (tag != V8_TAG_REGEXP)
		frame->words[0] =
			TAGGED_WORD(V8_TAG_CLOSURE, tag == V8_TAG_FUNCTION ? slots.closure : 0);
	frame->words[1] = TAGGED_WORD(V8_TAG_ARRAY, slots.bytecode);

	/* Nothing leads to its function, and the search for its code would read megabytes. */
	bool is_hopeless = slots.is_in_builtins && !slots.bytecode;
	uint64_t moment = current_moment() - (is_hopeless ? MOMENTS_TRUSTED + 1 : 0);
	frame->words[2] = TAGGED_WORD(V8_TAG_MOMENT, moment << OFFSET_BITS | (offset & LOW_BITS));
	frame->count = 3;
}

/* The function that has this bytecode, or 0. `key` is the frame's among the hints. */
static uint64_t find_shared(const struct v8_heap *heap, struct v8_hints *hints, uint64_t key,
			    uint64_t closure, uint64_t bytecode)
{
	uint64_t vector = (uintptr_t)idmap_get_pointer(&hints->vectors, key);
	const struct {
		uint64_t object, offset;
	} ways[] = {{closure, heap->facts->function_shared}, {vector, VECTOR_SHARED}};
	uint64_t shared = (uintptr_t)idmap_get_pointer(&hints->functions, bytecode);

	for (size_t i = 0; bytecode; i++) {
		if (v8_has_type(heap, shared, heap->facts->type.shared) &&
		    v8_bytecode_of(heap, shared) == bytecode)
			return *idmap_slot(&hints->functions, bytecode) = shared;
		if (i == ARRAY_SIZE(ways))
			break;
		shared = v8_field(heap, ways[i].object, ways[i].offset);
	}
	return 0;
}

static bool is_trusted(uint64_t moment)
{
	return ((current_moment() - moment) & LOW_BITS) <= MOMENTS_TRUSTED;
}

bool v8_resolve_frame(const struct v8_namer *namer, struct v8_hints *hints,
		      struct runtime_frame *frame)
{
	const struct v8_heap *heap = &namer->heap;
	uint64_t bytecode = WORD_PAYLOAD(frame->words[1]);
	uint64_t moment = frame->words[2] >> OFFSET_BITS;
	uint64_t last = TAGGED_WORD(V8_TAG_BYTECODE, frame->words[2] & LOW_BITS);
	struct v8_code code = {0};

	if (WORD_TAG(frame->words[2]) != V8_TAG_MOMENT)
		return true;
	if (WORD_TAG(frame->words[0]) != V8_TAG_REGEXP && !is_trusted(moment))
		return false;
	if (!bytecode) {
		uint32_t identity = v8_code_identity_at(heap, frame->address);

		if (!v8_code_find(heap, frame->address, identity, &code))
			return false;
		last = TAGGED_WORD(V8_TAG_CODE, identity);
	}
	if (WORD_TAG(frame->words[0]) == V8_TAG_REGEXP) {
		*frame = (struct runtime_frame){frame->address, 2, {frame->words[0], last}};
		return true;
	}

	uint64_t shared =
		code.shared
			?: find_shared(heap, hints, bytecode ?: frame->address,
				       WORD_PAYLOAD(frame->words[0]), bytecode ?: code.bytecode);
	frame->words[0] = TAGGED_WORD(V8_TAG_FUNCTION, shared);
	frame->words[1] = TAGGED_WORD(V8_TAG_IDENTITY, v8_identity_at(&namer->functions, shared));
	frame->words[2] = last;
	return shared && is_trusted(moment);
}
