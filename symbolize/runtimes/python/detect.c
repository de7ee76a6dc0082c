/* Finds CPython in a binary, tells its version, and works out where it keeps things. */
#include "base/cursor.h"
#include "bpf/shared/runtimes/python.h"
#include "symbolize/binary/cold_parts.h"
#include "symbolize/elf/elf_file.h"
#include "symbolize/runtimes/interpreter_walk.h"
#include "symbolize/runtimes/python/python.h"

enum {
	OLDEST_VERSION = 9,
	FIRST_WITH_DEBUG_OFFSETS = 13,
	FREE_THREADED_AT = 16, /* in _Py_DebugOffsets, behind the cookie and the version */
	FIRST_WITH_TAIL_CALLS = 14,
	LARGEST_TAIL_CALLING_LOOP = 8192, /* any other holds all instructions, in 30 KiB or more */
	OFFSET_COUNT = sizeof(struct python_offsets) / sizeof(__u16),
};

/*
 * The fields of struct python_offsets by minor version, from scripts/python-offsets. From 3.13 the
 * interpreter lists its own offsets in _Py_DebugOffsets, and a row says where each stands in that.
 */
static const struct {
	uint16_t type_shared_keys;
	uint16_t row[OFFSET_COUNT];
} offsets[] = {
	[9] = {848, {32, 0, 8, 8, 176, 24, 0, 24, 32, 104, 0, 112, 104, 40, 120, 0, 48, 16, 360}},
	[10] = {856, {32, 0, 8, 8, 176, 24, 0, 24, 32, 96, 0, 112, 104, 40, 120, 0, 48, 16, 352}},
	[11] = {856,
		{40, 0, 16, 8, 152, 56, 8, 48, 32, 56, 68, 128, 112, 72, 136, 184, 48, 16, 72}},
	[12] = {864, {40, 0, 72, 8, 136, 56, 0, 8, 0, 56, 70, 128, 112, 68, 136, 192, 40, 16, 72}},
	[13] = {864,
		{40, 64, 72, 168, 192, 184, 0, 232, 240, 248, 264, 296, 280, 312, 304, 344, 560,
		 352, 256}},
	[14] = {864, {40,  64,	72,  192, 216, 208, 0,	 256, 264, 272, 288,
		      336, 320, 352, 344, 384, 640, 400, 280, 304, 392}},
	[15] = {872, {40,  64,	72,  192, 240, 208, 0,	 320, 328, 336, 352,
		      400, 384, 416, 408, 448, 736, 464, 344, 368, 456}},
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

/* Without the GIL, the bits that say whether a str is interned have a byte to themselves. */
static uint16_t string_state_shift(struct cursor runtime, unsigned version)
{
	cursor_seek(&runtime, FREE_THREADED_AT);
	return version >= 14 && cursor_u64(&runtime) ? 8 : 2;
}

static struct error *detect(struct binary *binary, struct interpreter *ret)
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
	memcpy(row, offsets[version].row, sizeof(row));
	if (version >= FIRST_WITH_DEBUG_OFFSETS) {
		struct error *err = read_debug_offsets(read_at(binary, runtime.elf_vaddr), row);

		if (err)
			return err;
	}

	struct python_layout *layout = (struct python_layout *)ret->layout.fields;
	_Static_assert(sizeof(*layout) <= sizeof(ret->layout.fields), "the layout is too large");

	ret->layout.kind = INTERPRETER_PYTHON;
	ret->layout.version = (__u16)version;
	layout->runtime = runtime.elf_vaddr;
	layout->type_shared_keys = offsets[version].type_shared_keys;
	layout->string_state_shift =
		string_state_shift(read_at(binary, runtime.elf_vaddr), version);
	memcpy(&layout->at, row, sizeof(row));
	snprintf(ret->version, sizeof(ret->version), "Python 3.%u", version);
	find_cold_parts(binary, ret->loop[0], ret->loop + 1, MAX_LOOP_PARTS - 1);

	/* There each instruction is a function, _TAIL_CALL_*, which jumps to the next. */
	ret->loop_calls_only_core =
		version >= FIRST_WITH_TAIL_CALLS && ret->loop[0].size < LARGEST_TAIL_CALLING_LOOP;
	return NULL;
}

const struct interpreter_support python_support = {
	"python", detect, python_start, python_step, python_describe, python_name_frame,
};
