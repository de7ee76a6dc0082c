#include "symbolize/kernel/kernel_names.h"

#include <elf.h>
#include <sys/utsname.h>

#include "base/bisect.h"
#include "base/buffer.h"
#include "base/log.h"
#include "symbolize/kernel/kallsyms.h"
#include "symbolize/process/module_file.h"

enum { MAX_RANGES = 65536, MAX_NOTES_SIZE = 64 * 1024 };

/* A module or a BPF program, as the recording tells of it. */
struct range {
	uint64_t start, end;
	uint32_t name;
	bool is_function;
};

struct kernel_names {
	struct tracker_options options;
	struct kallsyms *symbols;
	bool was_loaded, is_running_kernel;

	/* What a recording says of its kernel. */
	struct build_id build_id;
	char *release;
	char *anchor; /* a symbol, such as _text */
	uint64_t anchor_address;
	struct range image;
	VEC(struct range) ranges;
	struct interner range_names;

	uint64_t shift; /* from a recorded address to ours: each boot loads the kernel elsewhere */
};

struct kernel_names *kernel_names_new(struct tracker_options options)
{
	struct kernel_names *names = xcalloc(1, sizeof(*names));

	names->options = options;
	return names;
}

void kernel_names_free(struct kernel_names *names)
{
	if (!names)
		return;
	kallsyms_free(names->symbols);
	free(names->release);
	free(names->anchor);
	vec_deinit(&names->ranges);
	interner_deinit(&names->range_names);
	free(names);
}

static void add_range(struct kernel_names *names, struct range range, struct span name)
{
	if (names->ranges.count == MAX_RANGES)
		return;
	range.name = interner_add(&names->range_names, name);
	vec_push(&names->ranges, range);
}

void kernel_names_apply(struct kernel_names *names, const struct perf_record *record)
{
	if (record->type == PERF_RECORD_KSYMBOL) {
		uint64_t start = record->ksymbol.address;

		if (!record->ksymbol.is_removal)
			add_range(names,
				  (struct range){start, start + record->ksymbol.size,
						 .is_function = true},
				  record->ksymbol.name);
		return;
	}

	const struct perf_mmap *mmap = &record->mmap;
	struct range range = {mmap->start, mmap->start + mmap->size};
	struct span path = mmap->path;
	if (!span_drop_prefix(&path, SPAN(KERNEL_MODULE))) {
		add_range(names, range, path);
	} else if (!names->anchor) {
		names->anchor = xstrdup(path.data);
		names->anchor_address = mmap->file_offset;
		names->image = range;
		if (mmap->build_id.size)
			kernel_names_expect_build_id(names, mmap->build_id);
	}
}

void kernel_names_expect_build_id(struct kernel_names *names, struct span build_id)
{
	names->build_id = build_id_of(build_id);
}

static bool is_running_release(const char *release)
{
	struct utsname system;

	return !uname(&system) && !strcmp(system.release, release);
}

bool kernel_names_expect_release(struct kernel_names *names, struct span release)
{
	free(names->release);
	names->release = xasprintf("%.*s", SPAN_ARG(release));
	return is_running_release(names->release);
}

static struct build_id running_build_id(void)
{
	SCOPED(buffer_deinit) struct buffer notes = {0};

	error_free(buffer_read_file(&notes, "/sys/kernel/notes", MAX_NOTES_SIZE));
	for (struct cursor in = cursor_over(buffer_span(&notes)); cursor_left(&in);) {
		uint32_t name_size = cursor_u32(&in), size = cursor_u32(&in),
			 type = cursor_u32(&in);
		struct span name = cursor_bytes(&in, name_size);

		cursor_skip(&in, -name_size % 4);
		struct span content = cursor_bytes(&in, size);
		cursor_skip(&in, -size % 4);
		if (type == NT_GNU_BUILD_ID && span_equal(name, SPAN(ELF_NOTE_GNU "\0")))
			return build_id_of(content);
	}
	return (struct build_id){0};
}

enum likeness { SAME_KERNEL, OTHER_KERNEL, CANNOT_TELL };

static enum likeness compare_with_running(const struct kernel_names *names)
{
	struct build_id running = running_build_id();

	if (names->build_id.size && running.size)
		return build_id_matches(&names->build_id,
					(struct span){running.bytes, running.size})
			       ? SAME_KERNEL
			       : OTHER_KERNEL;

	/* Many builds share a release. */
	return names->release && !is_running_release(names->release) ? OTHER_KERNEL : CANNOT_TELL;
}

/* False if the recording and the symbols have no anchor in common. */
static bool find_shift(struct kernel_names *names)
{
	uint64_t address;

	if (!names->anchor_address ||
	    !kallsyms_find_symbol(names->symbols, names->anchor, &address))
		return false;
	names->shift = address - names->anchor_address;
	return true;
}

static struct error *load_for_recording(struct kernel_names *names)
{
	AUTO(free) char *cached = build_id_cache_path(&names->build_id, "kallsyms");
	const char *copy = names->options.naming->kallsyms;
	enum likeness likeness = compare_with_running(names);
	struct error *err = NULL;

	if (copy) {
		err = kallsyms_load(copy, &names->symbols);
	} else if (likeness != OTHER_KERNEL) {
		err = kallsyms_load("/proc/kallsyms", &names->symbols);

		/* With no build id, the same load address tells that it is this very boot. */
		if (!err && likeness == CANNOT_TELL && (!find_shift(names) || names->shift))
			kallsyms_free(TAKE(names->symbols));
	}
	if (!copy && !names->symbols && cached)
		error_free(kallsyms_load(cached, &names->symbols));

	if (!names->symbols)
		return err
			       ?: error_new(
					  "the recording was not made under the running kernel; pass "
					  "that machine's /proc/kallsyms with --kallsyms");
	error_free(err);
	find_shift(names);
	return NULL;
}

static int compare_ranges(const void *left, const void *right)
{
	const struct range *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(a->name, b->name);
}

void kernel_names_refresh(struct kernel_names *names)
{
	const char *copy = names->options.naming->kallsyms;

	vec_sort(&names->ranges, compare_ranges);
	if (names->was_loaded) {
		if (names->symbols && names->is_running_kernel)
			kallsyms_refresh(names->symbols);
		return;
	}

	names->was_loaded = true;
	names->is_running_kernel = names->options.live && !copy;
	struct error *err = names->options.live
				    ? kallsyms_load(copy ?: "/proc/kallsyms", &names->symbols)
				    : load_for_recording(names);
	log_warning_for(error_wrap(err, "kernel frames have no names"));
}

static const struct range *range_at(const struct kernel_names *names, uint64_t address)
{
	const struct range *range = vec_floor(&names->ranges, start, address);

	return range && address < range->end ? range : NULL;
}

struct named_frame kernel_names_lookup(struct kernel_names *names, uint64_t address)
{
	const struct range *range = range_at(names, address);
	struct span range_name = range ? interner_get(&names->range_names, range->name) : SPAN("");
	struct named_frame frame;

	if (range && range->is_function)
		return (struct named_frame){range_name, SPAN("[bpf]"), .kind = FRAME_KERNEL};

	/* Only the image moves as one piece from boot to boot. */
	bool is_in_image = !range && names->image.start <= address && address < names->image.end;
	if (names->symbols && (is_in_image || !names->shift) &&
	    kallsyms_name_address(names->symbols, address + names->shift, &frame))
		return frame;
	return (struct named_frame){.module = range_name, .kind = FRAME_KERNEL};
}
