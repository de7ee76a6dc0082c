#include "agent/push/base64.h"

void base64_add(struct buffer *out, struct span bytes)
{
	static const char digits[] =
		"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";

	for (size_t at = 0; at < bytes.size; at += 3) {
		size_t left = bytes.size - at;
		uint32_t group = 0;

		for (size_t i = 0; i < 3; i++)
			group = group << 8 | (i < left ? (unsigned char)bytes.data[at + i] : 0U);

		char text[] = "====";
		for (size_t i = 0; i < 4 && i <= left; i++)
			text[i] = digits[group >> (18 - 6 * i) & 0x3f];
		buffer_add(out, (struct span){text, 4});
	}
}
