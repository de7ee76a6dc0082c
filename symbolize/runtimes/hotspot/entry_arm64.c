#include "base/cursor.h"
#include "bpf/shared/arm64/instruction.h"
#include "symbolize/runtimes/hotspot/entry.h"

uint16_t hotspot_saved_bcp(unsigned release)
{
	return release == 8 ? 7 * 8 : 9 * 8; /* JDK 9 added the class's mirror, and padding */
}

/* add x29, sp, #N; and soon after that, stp xzr, SENDER, [sp, #N - 16] */
bool hotspot_read_entry(struct span code, struct hotspot_layout *layout, struct hotspot_entry *ret)
{
	int32_t frame_at = 0;

	*ret = (struct hotspot_entry){.end = (uint16_t)code.size};
	for (struct cursor in = cursor_over(code); cursor_left(&in);) {
		struct a64_instruction next;

		a64_decode(cursor_u32(&in), &next);
		if (next.effect == A64_SET_FP && next.operand && !frame_at) {
			frame_at = next.operand;
			ret->opens = (uint16_t)(in.at - A64_SIZE);
		} else if (frame_at && next.effect == A64_STORE && next.at == frame_at - 16) {
			layout->sender_sp = next.second == 13 ? REGISTER_X13 : REGISTER_X19;
			ret->end = (uint16_t)in.at;
			return next.second == 13 || next.second == 19;
		}
	}
	return !frame_at;
}
