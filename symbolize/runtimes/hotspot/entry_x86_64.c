#include "symbolize/runtimes/hotspot/entry.h"

/* push %rax; push %rbp; mov %rsp, %rbp */
#define OPENS_FRAME SPAN("\x50\x55\x48\x8b\xec")

/* pop %rax; lea -8(%rsp, %rcx, 8), %r14 */
#define POPS_RETURN_ADDRESS SPAN("\x58\x4c\x8d\x74\xcc\xf8")

static const char *search(struct span code, struct span part)
{
	return memmem(code.data, code.size, part.data, part.size);
}

uint16_t hotspot_saved_bcp(unsigned release)
{
	return release == 8 ? 7 * 8 : 8 * 8; /* JDK 9 added the class's mirror */
}

bool hotspot_read_entry(struct span code, struct hotspot_layout *layout, struct hotspot_entry *ret)
{
	const char *opens = search(code, OPENS_FRAME);
	const char *pops = search(code, POPS_RETURN_ADDRESS);

	*ret = (struct hotspot_entry){0};
	if (!opens)
		return true;
	if (!pops || pops > opens)
		return false;
	*ret = (struct hotspot_entry){(uint16_t)(pops - code.data + 1),
				      (uint16_t)(opens - code.data + 1), (uint16_t)code.size};
	return true;
}
