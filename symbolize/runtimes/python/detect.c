/* Finds CPython in a binary, tells its version, and works out where it keeps things. */
#include "base/cursor.h"
#include "symbolize/binary/cold_parts.h"
#include "symbolize/elf/elf_file.h"
#include "symbolize/runtimes/python/python.h"

#define KEEPS_NATIVE "only its native frames are shown"

enum {
	OLDEST_VERSION = 9,
	FIRST_WITH_DEBUG_OFFSETS = 13,
	FREE_THREADED_AT = 16, /* in _Py_DebugOffsets, behind the cookie and the version */
	OFFSET_COUNT = sizeof(struct python_offsets) / sizeof(__u16),
};

/*
 * The fields of struct python_offsets by minor version, from scripts/python-offsets. From 3.13 the
 * interpreter lists its own offsets in _Py_DebugOffsets, and a row says where each stands in that.
 */
static const uint16_t offsets[][OFFSET_COUNT] = {
	[9] = {32, 0, 8, 8, 176, 24, 0, 24, 32, 104, 0, 112, 104, 40, 120, 0, 48},
	[10] = {32, 0, 8, 8, 176, 24, 0, 24, 32, 96, 0, 112, 104, 40, 120, 0, 48},
	[11] = {40, 0, 16, 8, 152, 56, 8, 48, 32, 56, 68, 128, 112, 72, 136, 184, 48},
	[12] = {40, 0, 72, 8, 136, 56, 0, 8, 0, 56, 70, 128, 112, 68, 136, 192, 40},
	[13] = {40, 64, 72, 168, 192, 184, 0, 232, 240, 248, 264, 296, 280, 312, 304, 344, 560},
	[14] = {40, 64, 72, 192, 216, 208, 0, 256, 264, 272, 288, 336, 320, 352, 344, 384, 640},
};

static bool has_symbol(struct binary *binary, const char *name)
{
	struct binary_symbol symbol;

	return binary_find_symbol(binary, name, &symbol);
}

static struct cursor read_at(struct binary *binary, uint64_t elf_vaddr)
{
	return cursor_over(elf_file_bytes_at(binary_file(binary), elf_vaddr));
}

/* The minor version, or 0 for one before 3.9. Only 3.11 and later state it. */
static unsigned find_version(struct binary *binary)
{
	struct binary_symbol stated;

	if (binary_find_symbol(binary, "Py_Version", &stated)) {
		struct cursor in = read_at(binary, stated.elf_vaddr);
		uint32_t version = cursor_u32(&in);

		return version >> 24 == 3 ? version >> 16 & 0xff : 0;
	}
	if (has_symbol(binary, "Py_NewRef"))
		return 10;
	return has_symbol(binary, "PyFrame_GetCode") ? 9 : 0;
}

static struct error *read_debug_offsets(struct cursor runtime, uint16_t row[OFFSET_COUNT])
{
	bool is_sound = span_equal(cursor_bytes(&runtime, 8), SPAN("xdebugpy"));

	cursor_seek(&runtime, FREE_THREADED_AT);
	if (is_sound && cursor_u64(&runtime))
		return error_new("free-threaded Python is not supported; " KEEPS_NATIVE);
	for (size_t i = 0; i < OFFSET_COUNT; i++) {
		if (!row[i])
			continue;
		cursor_seek(&runtime, row[i]);

		uint64_t offset = cursor_u64(&runtime);
		is_sound &= offset <= UINT16_MAX;
		row[i] = (uint16_t)offset;
	}
	if (!is_sound || runtime.failed)
		return error_new("this Python's _Py_DebugOffsets are unknown to us; " KEEPS_NATIVE);
	return NULL;
}

struct error *python_detect(struct binary *binary, struct interpreter *ret)
{
	struct binary_symbol runtime;

	/* Every version has this one, so for other binaries a single scan is all. */
	if (!has_symbol(binary, "PyEval_EvalFrameEx"))
		return NULL;

	unsigned version = find_version(binary);
	if (version < OLDEST_VERSION || version >= ARRAY_SIZE(offsets))
		return error_new("this Python is not one of 3.%d to 3.%zu; " KEEPS_NATIVE,
				 OLDEST_VERSION, ARRAY_SIZE(offsets) - 1);
	if (has_symbol(binary, "PyModule_Create2TraceRefs") ||
	    !binary_find_symbol(binary, "_PyRuntime", &runtime) ||
	    !binary_find_symbol(binary, "_PyEval_EvalFrameDefault", &ret->loop[0]))
		return error_new("this build of Python 3.%u is unknown to us; " KEEPS_NATIVE,
				 version);

	uint16_t row[OFFSET_COUNT];
	memcpy(row, offsets[version], sizeof(row));
	if (version >= FIRST_WITH_DEBUG_OFFSETS) {
		struct error *err = read_debug_offsets(read_at(binary, runtime.elf_vaddr), row);

		if (err)
			return err;
	}

	ret->layout =
		(struct interpreter_layout){runtime.elf_vaddr, INTERPRETER_PYTHON, (__u16)version};
	memcpy(&ret->layout.python, row, sizeof(row));
	find_cold_parts(binary, ret->loop[0], ret->loop + 1, MAX_LOOP_PARTS - 1);
	return NULL;
}
