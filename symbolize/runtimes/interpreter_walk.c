#include "symbolize/runtimes/interpreter_walk.h"

struct interpreter_walk *interpreter_walk_new(const struct interpreter_layout *layout,
					      struct target_memory *memory, uint32_t pid)
{
	struct interpreter_walk *walk = xcalloc(1, sizeof(*walk));

	walk->layout = *layout;
	walk->memory = memory;
	walk->pid = pid;
	return walk;
}

static const struct interpreted_code *describe(struct interpreter_walk *walk, uint32_t tid)
{
	begin_code(walk, tid);
	interpreter_support_of(walk->layout.kind)->describe(walk);
	return &walk->code;
}

void interpreter_walk_thread(struct interpreter_walk *walk, uint32_t max_depth, code_taker *take,
			     void *context, u64_vec *words)
{
	const struct interpreter_support *support = interpreter_support_of(walk->layout.kind);
	SCOPED(idmap_deinit) struct idmap described = {0};
	int step = STEP_AGAIN;

	begin_interpreter_walk(walk);
	for (size_t i = 0; i < MOST_START_CALLS && step == STEP_AGAIN; i++)
		step = support->start(walk);
	if (step != STEP_FRAME)
		return;

	for (uint32_t i = 0, depth = 0; i < MOST_INTERPRETER_STEPS(max_depth); i++) {
		step = support->step(walk);
		if (step == STEP_AGAIN)
			continue;
		if (step != STEP_FRAME || depth++ == max_depth)
			break;
		if (walk->code_hash && !(*idmap_slot(&described, walk->code_hash))++)
			take(context, describe(walk, 0));
		vec_push(words, current_frame_word(walk));
	}
	if (step != STEP_END)
		vec_push(words, FRAME_WORD_CUT);
	else if (turn_to_thread_name(walk))
		take(context, describe(walk, walk->tid));
}

const struct interpreted_code *interpreter_walk_reread(struct interpreter_walk *walk,
						       const struct interpreted_code *code)
{
	memcpy(walk->objects, code->objects, sizeof(walk->objects));
	describe(walk, code->tid);
	walk->code.id = code->id;
	return &walk->code;
}
