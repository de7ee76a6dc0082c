#include "symbolize/frame_names.h"

#include <stdatomic.h>

#include "base/clock.h"
#include "symbolize/budget.h"

enum { SMALL_SIZE = 256 * 1024, BYTES_PER_STRING = 48 };

/* A collector that was moving the code has finished by then. */
#define RETRY_NS (20 * NS_PER_MS)

static _Atomic size_t shared_size;

bool frame_names_want(const struct frame_names *names, uint64_t key)
{
	if (idmap_find(&names->runs, key))
		return false;

	const uint64_t *retry_ns = idmap_find(&names->failures, key);
	return !retry_ns || *retry_ns <= monotonic_ns();
}

void frame_names_add(struct frame_names *names, uint64_t key, const named_frame_vec *frames)
{
	if (!frames) {
		*idmap_slot(&names->failures, key) = monotonic_ns() + RETRY_NS;
		return;
	}
	*idmap_slot(&names->runs, key) =
		idmap_pair((uint32_t)names->frames.count, (uint32_t)frames->count);
	vec_foreach (frame, frames)
		vec_push(&names->frames,
			 (struct kept_frame){interner_add(&names->strings, frame->name),
					     interner_add(&names->strings, frame->file),
					     frame->line, frame->start_line, frame->kind});
}

bool frame_names_find(const struct frame_names *names, uint64_t key, named_frame_vec *ret)
{
	const uint64_t *run = idmap_find(&names->runs, key);

	ret->count = 0;
	for (uint32_t i = 0; run && i < (uint32_t)*run; i++) {
		const struct kept_frame *frame = &names->frames.items[(*run >> 32) + i];

		vec_push(ret,
			 (struct named_frame){.name = interner_get(&names->strings, frame->name),
					      .file = interner_get(&names->strings, frame->file),
					      .line = frame->line,
					      .start_line = frame->start_line,
					      .kind = frame->kind});
	}
	return run;
}

bool frame_names_make_room(struct frame_names *names, size_t reader_size)
{
	size_t size =
		(names->runs.capacity + names->failures.capacity) * sizeof(struct idmap_entry) +
		names->frames.count * sizeof(struct kept_frame) + names->strings.byte_count +
		names->strings.entries.count * BYTES_PER_STRING + reader_size;

	shared_size += size - names->size;
	names->size = size;
	if (shared_size <= budget_bytes(BUDGET_RUNTIME_NAMES) || size <= SMALL_SIZE)
		return false;
	budget_bind(BUDGET_RUNTIME_NAMES);
	frame_names_deinit(names);
	return true;
}

void frame_names_deinit(struct frame_names *names)
{
	shared_size -= names->size;
	idmap_deinit(&names->runs);
	idmap_deinit(&names->failures);
	vec_deinit(&names->frames);
	interner_deinit(&names->strings);
	*names = (struct frame_names){0};
}
