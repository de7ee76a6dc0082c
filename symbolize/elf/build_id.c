#include "symbolize/elf/build_id.h"

#include "base/alloc.h"
#include "base/buffer.h"
#include "base/cleanup.h"
#include "base/quantity.h"

struct build_id build_id_of(struct span bytes)
{
	struct build_id id = {0};

	id.size = (uint32_t)(bytes.size < sizeof(id.bytes) ? bytes.size : sizeof(id.bytes));
	if (id.size)
		memcpy(id.bytes, bytes.data, id.size);
	return id;
}

bool build_id_matches(const struct build_id *expected, struct span actual)
{
	return !memcmp(expected->bytes, build_id_of(actual).bytes, sizeof(expected->bytes));
}

char *build_id_text(struct span bytes)
{
	struct buffer text = {0};

	for (size_t i = 0; i < bytes.size; i++)
		buffer_printf(&text, "%02x", (unsigned char)bytes.data[i]);
	return buffer_take_text(&text);
}

char *build_id_name(struct span bytes)
{
	AUTO(free) char *text = build_id_text(bytes);

	return xasprintf(".build-id/%.2s/%s", text, text + 2);
}

char *build_id_path(const char *folder, const struct build_id *id, const char *ending)
{
	AUTO(free) char *name = build_id_name((struct span){id->bytes, id->size});

	return xasprintf("%s/%s%s", folder, name, ending);
}

char *build_id_cache_path(const struct build_id *id, const char *file)
{
	const char *chosen = getenv("PERF_BUILDID_DIR");
	const char *home = getenv("HOME");

	if (!id->size || (!chosen && !home))
		return NULL;

	AUTO(free) char *folder = chosen ? xstrdup(chosen) : xasprintf("%s/.debug", home);
	AUTO(free) char *ending = xasprintf("/%s", file);
	return build_id_path(folder, id, ending);
}

struct build_id build_id_parse(struct span text)
{
	struct build_id id = {0};
	uint64_t byte;

	if (text.size % 2 || text.size > 2 * sizeof(id.bytes))
		return id;
	for (; text.size; text = span_skip(text, 2)) {
		if (!parse_hex(span_slice(text, 0, 2), &byte))
			return (struct build_id){0};
		id.bytes[id.size++] = (char)byte;
	}
	return id;
}
