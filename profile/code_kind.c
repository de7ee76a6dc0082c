#include "profile/code_kind.h"

#include "profile/reshape.h"

enum { EVERY_KIND = (1U << CODE_KIND_COUNT) - 1 };

const char *const code_kind_names[] = {"native", "kernel", "managed", NULL};

bool name_is_of_script(struct span name)
{
	static const char *const marks[] = {".py:",  ".py)",  "(<frozen ", ".rb:", ".rb)", ".php:",
					    ".php)", ".lua:", ".pl:",	   ".pl)", ".pm:", ".pm)"};

	if (!span_contains(name, SPAN(" ")))
		return false;
	for (size_t i = 0; i < ARRAY_SIZE(marks); i++)
		if (span_contains(name, span_of(marks[i])))
			return true;
	return false;
}

/* None for an inlined one, which is of its callers' kinds. */
static uint8_t own_kinds(const struct profile *profile, const struct frame *frame)
{
	switch (frame->kind) {
	case FRAME_INLINED:
		return 0;
	case FRAME_GROUP:
	case FRAME_TRUNCATED:
	case FRAME_MARK:
		return EVERY_KIND;
	case FRAME_KERNEL:
		return 1U << CODE_KERNEL;
	case FRAME_JIT:
	case FRAME_INTERPRETED:
		return 1U << CODE_MANAGED;
	default:
		if (!frame->module && name_is_of_script(profile_string(profile, frame->name)))
			return 1U << CODE_MANAGED;
		return 1U << CODE_NATIVE;
	}
}

struct profile *profile_with_only(const struct profile *profile, unsigned kinds)
{
	uint32_t count = profile_frame_count(profile);
	AUTO(free) uint8_t *of_frame = xcalloc(count, sizeof(*of_frame));
	AUTO(free) bool *is_dropped = xcalloc(count, sizeof(*is_dropped));
	const struct stack_node *nodes = profile->nodes.items;

	for (frame_id id = 0; id < count; id++)
		of_frame[id] = own_kinds(profile, profile_frame(profile, id));

	/* A caller's node comes before its callees'. */
	for (stack_id stack = EMPTY_STACK + 1; stack < profile->nodes.count; stack++) {
		stack_id caller = nodes[stack].caller;

		if (profile_frame(profile, nodes[stack].frame)->kind == FRAME_INLINED)
			of_frame[nodes[stack].frame] |=
				caller == EMPTY_STACK ? EVERY_KIND : of_frame[nodes[caller].frame];
	}
	for (frame_id id = 0; id < count; id++)
		is_dropped[id] = !(of_frame[id] & kinds);
	return profile_without_frames(profile, is_dropped);
}

bool profile_has_code(const struct profile *profile, unsigned kinds)
{
	for (frame_id id = 0; id < profile_frame_count(profile); id++) {
		uint8_t own = own_kinds(profile, profile_frame(profile, id));

		if (own != EVERY_KIND && (own & kinds))
			return true;
	}
	return false;
}
