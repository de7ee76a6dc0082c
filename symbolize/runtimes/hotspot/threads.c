#include "symbolize/runtimes/hotspot/threads.h"

#include <sys/param.h>

#include "base/cleanup.h"
#include "base/utf16.h"
#include "base/utf8.h"

enum { MOST_THREADS = 1 << 16, LONGEST_NAME = 256, LARGEST_FIELD_TABLE = 64 * 1024 };

/* How to widen a compressed pointer. */
struct compression {
	bool is_on;
	uint64_t base, shift;
};

struct jvm_threads {
	/* Before JDK 17 the tables give a linked list, and then an array. */
	uint64_t first, next;
	uint64_t list, list_length, list_items;

	uint16_t os_thread, thread_id, object;
	bool object_is_handle;

	struct compression oops, classes;
	bool has_compact_headers, uses_zgc, has_shifted_colors;

	uint64_t thread_class_at, string_class_at;
	uint16_t class_constants, class_fields;
	bool fields_are_stream;

	/* Offsets in Java objects. They are 0 until the two classes are loaded. */
	uint32_t name, native_thread, value, coder;
};

static struct compression read_compression(struct vm_tables *tables, const struct jvm *jvm,
					   const char *flag, const char *base, const char *shift)
{
	return (struct compression){vm_flag_is_set(tables, jvm->memory, flag),
				    jvm_pointer(jvm, vm_tables_need(tables, base)),
				    jvm_number(jvm, vm_tables_need(tables, shift), 1) & 63};
}

#define KNOWN_CLASS(name)                                                                          \
	"vmClasses::_klasses[static_cast<int>(vmClassID::" name "_klass_knum)]|"                   \
	"SystemDictionary::_well_known_klasses[SystemDictionary::" name "_klass_knum]"

struct jvm_threads *jvm_threads_new(struct vm_tables *tables, const struct jvm *jvm)
{
	bool uses_zgc = vm_flag_is_set(tables, jvm->memory, "UseZGC");
	struct jvm_threads threads = {
		.os_thread =
			vm_tables_need_offset(tables, "JavaThread::_osthread|Thread::_osthread"),
		.thread_id = vm_tables_need_offset(tables, "OSThread::_thread_id"),
		.object = vm_tables_need_offset(tables, "JavaThread::_threadObj"),
		.object_is_handle = jvm->release >= 16,
		.oops = read_compression(
			tables, jvm, "UseCompressedOops",
			"CompressedOops::_base|CompressedOops::_narrow_oop._base|"
			"Universe::_narrow_oop._base",
			"CompressedOops::_shift|CompressedOops::_narrow_oop._shift|"
			"Universe::_narrow_oop._shift"),
		.classes = read_compression(
			tables, jvm, "UseCompressedClassPointers",
			"CompressedKlassPointers::_base|CompressedKlassPointers::_narrow_klass._base|"
			"Universe::_narrow_klass._base",
			"CompressedKlassPointers::_shift|CompressedKlassPointers::_narrow_klass._shift|"
			"Universe::_narrow_klass._shift"),
		.has_compact_headers =
			vm_flag_is_set(tables, jvm->memory, "UseCompactObjectHeaders"),
		.uses_zgc = uses_zgc,
		.has_shifted_colors =
			uses_zgc && (jvm->release >= 24 ||
				     vm_flag_is_set(tables, jvm->memory, "ZGenerational")),
		.thread_class_at = vm_tables_need(tables, KNOWN_CLASS("Thread")),
		.string_class_at = vm_tables_need(tables, KNOWN_CLASS("String")),
		.class_constants = vm_tables_need_offset(tables, "InstanceKlass::_constants"),
		.class_fields = vm_tables_need_offset(
			tables, "InstanceKlass::_fieldinfo_stream|InstanceKlass::_fields"),
		.fields_are_stream = vm_tables_has(tables, "InstanceKlass::_fieldinfo_stream"),
	};

	if (vm_tables_has(tables, "Threads::_thread_list")) {
		threads.first = vm_tables_need(tables, "Threads::_thread_list");
		threads.next = vm_tables_need(tables, "JavaThread::_next");
	} else {
		threads.list = vm_tables_need(tables, "ThreadsSMRSupport::_java_thread_list");
		threads.list_length = vm_tables_need(tables, "ThreadsList::_length");
		threads.list_items = vm_tables_need(tables, "ThreadsList::_threads");
	}
	return tables->missing ? NULL : xmemdup(&threads, sizeof(threads));
}

struct field {
	uint32_t name_index, offset;
	bool is_injected; /* by the VM, and then its name is not in the pool */
};

/* fieldInfo.hpp has both forms: six shorts for each field, and from JDK 21 on a stream. */
static struct field next_field(const struct jvm_threads *threads, const struct jvm *jvm,
			       struct cursor *in)
{
	enum { INTERNAL = 0x400, TAG_BITS = 2 };
	enum { INITIALIZED = 1 << 0, INJECTED = 1 << 1, GENERIC = 1 << 2, CONTENDED = 1 << 4 };
	struct field field;

	if (!threads->fields_are_stream) {
		field.is_injected = cursor_u16(in) & INTERNAL;
		field.name_index = cursor_u16(in);
		cursor_skip(in, 4); /* signature and initial value */
		field.offset = cursor_u32(in) >> TAG_BITS;
		return field;
	}
	field.name_index = jvm_unsigned5(jvm, in);
	jvm_unsigned5(jvm, in); /* signature */
	field.offset = jvm_unsigned5(jvm, in);
	jvm_unsigned5(jvm, in); /* access */

	uint32_t flags = jvm_unsigned5(jvm, in);
	for (int i = __builtin_popcount(flags & (INITIALIZED | GENERIC | CONTENDED)); i; i--)
		jvm_unsigned5(jvm, in);
	field.is_injected = flags & INJECTED;
	return field;
}

/* The offset of a field in the instances of a class, or 0. */
static uint32_t find_field(const struct jvm_threads *threads, const struct jvm *jvm, uint64_t class,
			   struct span name)
{
	SCOPED(buffer_deinit) struct buffer table = {0};
	SCOPED(buffer_deinit) struct buffer found = {0};
	uint64_t pool = jvm_pointer(jvm, class + threads->class_constants);
	uint64_t array = jvm_pointer(jvm, class + threads->class_fields);
	uint64_t size = jvm_number(jvm, array, 4) * (threads->fields_are_stream ? 1 : 2);

	target_memory_append(jvm->memory, array + 4, MIN(size, LARGEST_FIELD_TABLE), &table);

	struct cursor in = cursor_over(buffer_span(&table));
	for (int counts = threads->fields_are_stream ? 2 : 0; counts; counts--)
		jvm_unsigned5(jvm, &in);
	while (cursor_left(&in)) {
		struct field field = next_field(threads, jvm, &in);

		found.size = 0;
		if (!in.failed && !field.is_injected &&
		    jvm_append_constant(jvm, pool, field.name_index, &found) &&
		    span_equal(buffer_span(&found), name))
			return field.offset;
	}
	return 0;
}

static bool find_fields(struct jvm_threads *threads, const struct jvm *jvm)
{
	uint64_t thread = jvm_pointer(jvm, threads->thread_class_at);
	uint64_t string = jvm_pointer(jvm, threads->string_class_at);

	if (!threads->name || !threads->native_thread || !threads->value) {
		threads->name = find_field(threads, jvm, thread, SPAN("name"));
		threads->native_thread = find_field(threads, jvm, thread, SPAN("eetop"));
		threads->value = find_field(threads, jvm, string, SPAN("value"));
		threads->coder = find_field(threads, jvm, string, SPAN("coder"));
	}
	return threads->name && threads->native_thread && threads->value;
}

/* The JavaThread, or 0. */
static uint64_t find_thread(const struct jvm_threads *threads, const struct jvm *jvm, pid_t tid)
{
	uint64_t list = threads->list ? jvm_pointer(jvm, threads->list) : 0;
	uint64_t count = list ? jvm_number(jvm, list + threads->list_length, 4) : MOST_THREADS;
	uint64_t link = list ? jvm_pointer(jvm, list + threads->list_items) : threads->first;

	for (size_t i = 0; i < MIN(count, MOST_THREADS); i++) {
		uint64_t thread = jvm_pointer(jvm, link);
		uint64_t os_thread = jvm_pointer(jvm, thread + threads->os_thread);

		if (!thread || jvm_number(jvm, os_thread + threads->thread_id, 4) == (uint64_t)tid)
			return thread;
		link = list ? link + 8 : thread + threads->next;
	}
	return 0;
}

static uint64_t widen(const struct compression *compression, uint64_t narrow)
{
	return compression->base + (narrow << compression->shift);
}

/* Generational ZGC keeps an address just above the one of bits 12 to 15 that is set. */
static uint64_t read_wide_oop(const struct jvm_threads *threads, const struct jvm *jvm, uint64_t at)
{
	uint64_t oop = jvm_pointer(jvm, at);

	return threads->has_shifted_colors ? oop >> (12 + __builtin_ffs((int)(oop >> 12 & 15)))
					   : oop;
}

static uint64_t read_reference(const struct jvm_threads *threads, const struct jvm *jvm,
			       uint64_t at)
{
	return threads->oops.is_on ? widen(&threads->oops, jvm_number(jvm, at, 4))
				   : read_wide_oop(threads, jvm, at);
}

static uint64_t class_of(const struct jvm_threads *threads, const struct jvm *jvm, uint64_t object)
{
	enum { CLASS_SHIFT_IN_MARK = 42 };

	if (threads->has_compact_headers)
		return widen(&threads->classes, jvm_pointer(jvm, object) >> CLASS_SHIFT_IN_MARK);
	return threads->classes.is_on ? widen(&threads->classes, jvm_number(jvm, object + 8, 4))
				      : jvm_pointer(jvm, object + 8);
}

static bool append_string(const struct jvm_threads *threads, const struct jvm *jvm, uint64_t string,
			  struct buffer *out)
{
	SCOPED(buffer_deinit) struct buffer bytes = {0};
	uint64_t array = read_reference(threads, jvm, string + threads->value);
	uint64_t length_at = threads->has_compact_headers ? 8 : threads->classes.is_on ? 12 : 16;
	uint64_t items_at = jvm->release >= 23 ? length_at + 4 : length_at <= 12 ? 16 : 24;

	/* JDK 8 has an array of chars, and later ones bytes of Latin-1 or UTF-16. */
	uint64_t size = jvm_number(jvm, array + length_at, 4) * (threads->coder ? 1 : 2);
	bool is_wide = !threads->coder || jvm_number(jvm, string + threads->coder, 1);

	if (class_of(threads, jvm, string) != jvm_pointer(jvm, threads->string_class_at) || !size ||
	    !target_memory_append(jvm->memory, array + items_at, MIN(size, LONGEST_NAME), &bytes))
		return false;

	int32_t unit = 0;
	for (struct cursor in = cursor_over(buffer_span(&bytes)); cursor_left(&in);) {
		int32_t next = is_wide ? cursor_u16(&in) : cursor_u8(&in);

		if (!utf16_join(&unit, next))
			unit = next;
		if (!utf16_is_high_surrogate(unit))
			utf8_add_char(out, unit);
	}
	return true;
}

static bool read_name(const struct jvm_threads *threads, const struct jvm *jvm, uint64_t thread,
		      struct buffer *out)
{
	uint64_t at = thread + threads->object;
	uint64_t object =
		read_wide_oop(threads, jvm, threads->object_is_handle ? jvm_pointer(jvm, at) : at);

	return jvm_pointer(jvm, object + threads->native_thread) == thread &&
	       append_string(threads, jvm, read_reference(threads, jvm, object + threads->name),
			     out);
}

/*
 * ZGC reuses a moved object's place before it mends the references to it, so one can lead to any
 * string, or to one that an object's header has partly overwritten. A thread that Java has started
 * gives the kernel the first 15 bytes of its name.
 */
static bool is_confirmed(struct span name, struct task_name kernel_name)
{
	for (size_t i = 0; i < name.size; i++)
		if ((unsigned char)name.data[i] < ' ')
			return false;
	return span_equal(name, SPAN("main")) || !strcmp(task_name_of(name).text, kernel_name.text);
}

bool jvm_threads_name(struct jvm_threads *threads, const struct jvm *jvm, pid_t inner_tid,
		      struct task_name kernel_name, struct buffer *ret)
{
	SCOPED(buffer_deinit) struct buffer first = {0};
	SCOPED(buffer_deinit) struct buffer second = {0};
	uint64_t thread = find_fields(threads, jvm) ? find_thread(threads, jvm, inner_tid) : 0;

	/* Twice, since the collector moves these objects. */
	if (!thread || !read_name(threads, jvm, thread, &first))
		return false;
	target_memory_forget(jvm->memory);
	if (!read_name(threads, jvm, thread, &second) ||
	    !span_equal(buffer_span(&first), buffer_span(&second)) ||
	    (threads->uses_zgc && !is_confirmed(buffer_span(&first), kernel_name)))
		return false;
	buffer_add(ret, buffer_span(&first));
	return true;
}
