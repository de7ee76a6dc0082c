#include "render/flame/palette.h"

#include <math.h>

#include "base/hash.h"
#include "profile/code_kind.h"

enum { MODULE_HUES = 14 };

/* A name's colour lies somewhere between the two. */
struct family {
	const char *meaning;
	rgb_color from, to;
};

static const struct family warm_kinds[FRAME_KIND_COUNT] = {
	[FRAME_NATIVE] = {"native", 0xf9a968, 0xfbcb7c},
	[FRAME_KERNEL] = {"kernel", 0xef8a85, 0xf5a9a0},
	[FRAME_JIT] = {"JIT", 0x8acb88, 0xbddf8f},
	[FRAME_INLINED] = {"inlined", 0xf8df9c, 0xf7ecb5},
	[FRAME_INTERPRETED] = {"interpreted", 0x7fc4d6, 0xa5dcd6},
	[FRAME_GC] = {"garbage collection", 0xc6a5ee, 0xc6a5ee},
	[FRAME_TRUNCATED] = {"truncated", 0xa3a9b3, 0xa3a9b3},
	[FRAME_GROUP] = {"", 0xdcd8d0, 0xe6e2da},
	[FRAME_MARK] = {"", 0x7fd6a4, 0x7fd6a4},
};

static const struct family cool_kinds[FRAME_KIND_COUNT] = {
	[FRAME_NATIVE] = {"native", 0x7db8f0, 0xa3d3f5},
	[FRAME_KERNEL] = {"kernel", 0x9c9ff0, 0xb7b6f5},
	[FRAME_JIT] = {"JIT", 0x6fcbb0, 0x9de0c0},
	[FRAME_INLINED] = {"inlined", 0xc3e2f7, 0xd2eef8},
	[FRAME_INTERPRETED] = {"interpreted", 0x67cbdc, 0x9be3e8},
	[FRAME_GC] = {"garbage collection", 0xe3a6e0, 0xe3a6e0},
	[FRAME_TRUNCATED] = {"truncated", 0xa3a9b3, 0xa3a9b3},
	[FRAME_GROUP] = {"", 0xd3dae4, 0xdde3eb},
	[FRAME_MARK] = {"", 0xf7cf6e, 0xf7cf6e},
};

/* The hues that flamegraph.pl's palettes are known by. */
#define RED 0xe65a50, 0xff8c82
#define GREEN 0x50d250, 0x82f082
#define BLUE 0x7878f0, 0xa0a0ff
#define AQUA 0x46b4b4, 0x6edcdc
#define YELLOW 0xc8c83c, 0xe6e650
#define PURPLE 0xc864c8, 0xf58cf5
#define ORANGE 0xdc7814, 0xff9b28
#define BY_NAME "colours vary by name"

typedef struct family family_chooser(const struct call_symbol *symbol);

struct palette {
	family_chooser *choose; /* NULL if all code is of one family */
	struct family only;
};

static bool starts_with_any(struct span name, const char *const *prefixes)
{
	for (; name.size && *prefixes; prefixes++)
		if (name.data[0] == **prefixes && span_starts_with(name, span_of(*prefixes)))
			return true;
	return false;
}

/* A sampled collector is ordinary native code: V8's, CPython's, Julia's, Go's or HotSpot's. */
static bool is_collector(struct span name)
{
	static const char *const of_v8[] = {
		"Heap::CollectGarbage",
		"Heap::PerformGarbageCollection",
		"Heap::Scavenge",
		"Heap::MarkCompact",
		"Scavenge",
		"MarkCompact",
		"ConcurrentMarking",
		"IncrementalMarking",
		"Sweeper",
		NULL,
	};
	static const char *const of_others[] = {
		"gc_collect",
		"_PyGC_Collect",
		"ijl_gc_collect",
		"gc_mark",
		"runtime.gcBgMarkWorker",
		"runtime.gcDrain",
		"runtime.gcAssistAlloc",
		"runtime.scanobject",
		"runtime.bgsweep",
		"G1ParScan",
		"G1Evacuate",
		"G1CMTask",
		"G1YoungCollector",
		"PSScavenge",
		NULL,
	};

	bool is_v8 = span_drop_prefix(&name, SPAN("v8::internal::"));

	return starts_with_any(name, is_v8 ? of_v8 : of_others);
}

static enum frame_kind apparent_kind(const struct call_symbol *symbol)
{
	struct span name = symbol->name;

	if ((symbol->kind == FRAME_NATIVE || symbol->kind == FRAME_INLINED) && is_collector(name))
		return FRAME_GC;
	if (symbol->kind == FRAME_NATIVE && !symbol->module.size && name_is_of_script(name))
		return FRAME_INTERPRETED;
	return symbol->kind;
}

static struct family by_warm_kind(const struct call_symbol *symbol)
{
	return warm_kinds[apparent_kind(symbol)];
}

static struct family by_cool_kind(const struct call_symbol *symbol)
{
	return cool_kinds[apparent_kind(symbol)];
}

/* A pastel of the hue, which is in turns. */
static rgb_color pastel(double hue)
{
	rgb_color color = 0;

	for (int channel = 0; channel < 3; channel++)
		color = color << 8 |
			(rgb_color)lround(192 + 56 * cos(2 * M_PI * (hue - channel / 3.0)));
	return color;
}

/* In turns. The modules of nearly every graph keep clear of each other, and of all the rest. */
static double module_hue(struct span module)
{
	if (span_starts_with(module, SPAN("[kernel")) || span_starts_with(module, SPAN("vmlinux")))
		return 0;
	if (span_starts_with(module, SPAN("libc.so")) || span_starts_with(module, SPAN("libc-")))
		return 0.09;
	if (span_starts_with(module, SPAN("libstdc++")))
		return 0.18;
	return 0.28 + 0.56 * (double)(hash_bytes_stable(module) % MODULE_HUES) / MODULE_HUES;
}

static bool is_managed(const struct call_symbol *symbol)
{
	return symbol->kind == FRAME_JIT || symbol->kind == FRAME_INTERPRETED;
}

static struct family by_module(const struct call_symbol *symbol)
{
	struct span path = symbol->file.size && (is_managed(symbol) || !symbol->module.size)
				   ? symbol->file
				   : symbol->module;
	struct span module = span_basename(path);

	if (!module.size && symbol->kind == FRAME_KERNEL)
		module = SPAN("[kernel]");
	if (!module.size)
		return (struct family){"no module", 0xc9ced6, 0xdadee4};

	rgb_color color = pastel(module_hue(module));
	return (struct family){module.data, color, color_mix(color, 0xffffff, 0.22)};
}

/* `language` names the code that is green. */
static struct family by_runtime(const struct call_symbol *symbol, const char *language,
				bool is_green)
{
	if (symbol->kind == FRAME_KERNEL)
		return (struct family){"kernel", ORANGE};
	if (symbol->kind == FRAME_INLINED)
		return (struct family){"inlined", AQUA};
	if (is_green)
		return (struct family){language, GREEN};
	if (span_contains(symbol->name, SPAN("::")))
		return (struct family){"C++", YELLOW};
	return (struct family){"system", RED};
}

static struct family by_java(const struct call_symbol *symbol)
{
	return by_runtime(symbol, "Java",
			  is_managed(symbol) || span_contains(symbol->name, SPAN("/")));
}

static struct family by_js(const struct call_symbol *symbol)
{
	return by_runtime(symbol, "JavaScript",
			  symbol->kind == FRAME_JIT || span_contains(symbol->name, SPAN(".js")));
}

static struct family by_perl(const struct call_symbol *symbol)
{
	return by_runtime(symbol, "Perl",
			  span_contains(symbol->name, SPAN("Perl")) ||
				  span_contains(symbol->name, SPAN(".pl")));
}

static struct family by_chain(const struct call_symbol *symbol)
{
	if (span_ends_with(symbol->name, SPAN("_[w]")))
		return (struct family){"waker", AQUA};
	return (struct family){"off CPU", BLUE};
}

#define PALETTES(X)                                                                                \
	X("kind", by_warm_kind)                                                                    \
	X("cool", by_cool_kind)                                                                    \
	X("state", by_warm_kind)                                                                   \
	X("module", by_module)                                                                     \
	X("hot", NULL, {BY_NAME, 0xee5a28, 0xf5d732})                                              \
	X("mem", NULL, {BY_NAME, 0x14d23c, 0x14e6c8})                                              \
	X("io", NULL, {BY_NAME, 0x7882dc, 0xa0aaf5})                                               \
	X("wakeup", NULL, {BY_NAME, AQUA})                                                         \
	X("chain", by_chain)                                                                       \
	X("java", by_java)                                                                         \
	X("js", by_js)                                                                             \
	X("perl", by_perl)                                                                         \
	X("red", NULL, {BY_NAME, RED})                                                             \
	X("green", NULL, {BY_NAME, GREEN})                                                         \
	X("blue", NULL, {BY_NAME, BLUE})                                                           \
	X("aqua", NULL, {BY_NAME, AQUA})                                                           \
	X("yellow", NULL, {BY_NAME, YELLOW})                                                       \
	X("purple", NULL, {BY_NAME, PURPLE})                                                       \
	X("orange", NULL, {BY_NAME, ORANGE})
#define PALETTE_NAME(name, ...) name,
#define PALETTE_ENTRY(name, ...) {__VA_ARGS__},

static const char *const names[] = {PALETTES(PALETTE_NAME) NULL};
static const struct palette palettes[] = {PALETTES(PALETTE_ENTRY)};

const char *const *palette_names(void)
{
	return names;
}

const struct palette *palette_named(const char *name)
{
	size_t index = ARRAY_SIZE(palettes) - 1;

	while (index && strcmp(names[index], name) != 0)
		index--;
	return &palettes[index];
}

unsigned palette_shade(struct span name)
{
	return (unsigned)(hash_bytes_stable(name) % SHADES);
}

static struct paint paint_shade(struct family family, unsigned shade)
{
	return (struct paint){color_mix(family.from, family.to, (double)shade / (SHADES - 1)),
			      span_of(family.meaning), color_mix(family.from, family.to, 0.4)};
}

struct paint palette_paint_state(enum box_state state, unsigned shade)
{
	static const struct family families[BOX_STATE_COUNT] = {
		[BOX_RUNNING] = {"running", 0xf9a968, 0xfbcb7c},
		[BOX_BLOCKED] = {"blocked", 0x7db8f0, 0xa3d3f5},
		[BOX_RUNNABLE] = {"runnable", 0xf07a82, 0xf59aa0},
		[BOX_WAKER] = {"waker", 0x8acb88, 0xbddf8f},
	};

	return paint_shade(families[state], shade);
}

struct paint palette_paint(const struct palette *palette, const struct call_symbol *symbol)
{
	enum frame_kind kind = symbol->kind;
	bool stands_apart = kind == FRAME_GC || kind == FRAME_TRUNCATED || kind == FRAME_GROUP ||
			    kind == FRAME_MARK;
	struct family family = palette->only;

	if (span_equal(symbol->name, SPAN("(idle)")))
		family = (struct family){"idle", 0xe4e7ec, 0xe4e7ec};
	else if (stands_apart && palette->choose != by_cool_kind)
		family = warm_kinds[kind];
	else if (palette->choose)
		family = palette->choose(symbol);
	return paint_shade(family, palette_shade(symbol->name));
}

rgb_color palette_diff_color(int shade, bool negate)
{
	return color_mix(0xffffff, (shade > 0) != negate ? 0xf2554d : 0x4a8cf0,
			 (double)abs(shade) / DIFF_SHADES);
}
