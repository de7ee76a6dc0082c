#include "symbolize/runtimes/v8/v8.h"

#include <stdio.h>

#include "bpf/shared/runtimes/v8.h"
#include "symbolize/runtimes/v8/deferred.h"

/* V8 notes where its builtins are within milliseconds of its start. */
enum { MOST_ATTACH_TRIES = 1000 };

struct reader {
	struct v8_namer namer;
	struct v8_state state;
	struct v8_hints hints;
};

static bool is_likely_file(struct span name)
{
	return span_starts_with(name, SPAN("libnode.so")) || span_equal(name, SPAN("node")) ||
	       span_equal(name, SPAN("nodejs")) || span_equal(name, SPAN("bun"));
}

static struct error *detect(struct binary *binary, struct buffer *ret_facts)
{
	struct v8_facts facts;
	struct error *err = v8_facts_read(binary, &facts);

	if (!err && facts.major)
		buffer_add(ret_facts, SPAN_OF_OBJECT(facts));
	return err;
}

static void reader_free(void *pointer)
{
	struct reader *reader = pointer;

	v8_namer_deinit(&reader->namer);
	v8_hints_deinit(&reader->hints);
	free(reader);
}

static struct error *attach(const struct runtime_site *site, struct runtime_description *ret,
			    void **ret_reader)
{
	const struct v8_facts *facts = site->facts;
	struct reader *reader = xcalloc(1, sizeof(*reader));
	struct v8_namer *namer = &reader->namer;
	const struct v8_layout *layout = &namer->layout;

	v8_namer_init(namer, (struct v8_heap){facts, site->memory}, site->naming->no_inline);
	if (!v8_builtins_find(&namer->heap, site->load_bias, &namer->layout, &namer->builtins)) {
		reader_free(reader);

		/* The layout is ours, and unused until this works. */
		return ++ret->layout.fields[0] < MOST_ATTACH_TRIES
			       ? NULL
			       : v8_refusal(facts, error_new("its builtins were not found"));
	}
	memcpy(ret->layout.fields, layout, sizeof(*layout));
	snprintf(ret->version, sizeof(ret->version), "V8 %u.%u", facts->major, facts->minor);
	ret->ranges[0] =
		(struct runtime_range){layout->builtins, layout->builtins + layout->builtins_size};
	ret->owns_generated_code = true;
	*ret_reader = reader;
	return NULL;
}

static enum walk_end step(void *pointer, const struct runtime_layout *layout,
			  struct unwind_registers *registers, struct unwind_memory *memory,
			  struct runtime_frame *ret)
{
	struct reader *reader = pointer;
	struct v8_state *state = &reader->state;
	uint64_t feedback =
		v8_read_slot(registers, memory, reader->namer.heap.facts->frame_feedback);

	state->defers_reading = true;
	state->bytecode = 0;

	enum walk_end end = v8_step(layout, state, registers, memory, ret);
	v8_defer_frame(&reader->hints,
		       (struct v8_slots){state->function.closure, state->bytecode, feedback,
					 state->builtins != 0},
		       ret);
	return end;
}

static bool name(void *pointer, const struct runtime_frame *frame, named_frame_vec *ret)
{
	struct reader *reader = pointer;
	struct runtime_frame resolved = *frame;

	return v8_resolve_frame(&reader->namer, &reader->hints, &resolved) &&
	       v8_name_frame(&reader->namer, &resolved, ret);
}

static size_t cache_size(const void *pointer)
{
	const struct reader *reader = pointer;

	return v8_functions_size(&reader->namer.functions) +
	       (reader->hints.vectors.capacity + reader->hints.functions.capacity) *
		       sizeof(struct idmap_entry);
}

static void forget(void *pointer)
{
	struct reader *reader = pointer;

	v8_functions_forget(&reader->namer.functions);
	v8_hints_deinit(&reader->hints);
}

const struct runtime_support v8_support = {
	.is_likely_file = is_likely_file,
	.detect = detect,
	.attach = attach,
	.step = step,
	.name = name,
	.cache_size = cache_size,
	.forget = forget,
	.free = reader_free,
};
