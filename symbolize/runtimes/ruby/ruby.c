#include "symbolize/runtimes/ruby/ruby.h"

#include "base/cursor.h"
#include "bpf/shared/runtimes/ruby.h"
#include "symbolize/binary/cold_parts.h"
#include "symbolize/runtimes/machine_code.h"

enum {
	FIRST_WITH_NAME_FIELD = 33,
	SMALLEST_CORE = 8192, /* vm_exec_core() holds every instruction */
	SYMBOL_NAMES_AT = 16, /* in ruby_global_symbols, which starts with their count */
};

/* From scripts/ruby-offsets. */
static const struct version {
	uint16_t number;
	struct ruby_offsets at;
} versions[] = {
	{31, {.frame_size = 64, .body_lines = 120, .singleton_flag = 4096, .attached_id = 3089}},
	{32,
	 {.frame_size = 64,
	  .body_lines = 112,
	  .singleton_flag = 4096,
	  .attached_id = 3105,
	  .vm_shapes = 376}},
	{33,
	 {.frame_size = 56,
	  .body_lines = 112,
	  .singleton_flag = 4096,
	  .class_name = 152,
	  .class_attached = 128}},
	{34,
	 {.frame_size = 56,
	  .body_lines = 112,
	  .singleton_flag = 8192,
	  .class_name = 152,
	  .class_attached = 128}},
	{40,
	 {.frame_size = 56,
	  .body_lines = 112,
	  .singleton_flag = 8192,
	  .class_name = 152,
	  .class_attached = 136}},
};

static const struct version *find_version(struct binary *binary)
{
	struct cursor in = cursor_over(interpreter_symbol_bytes(binary, "ruby_api_version"));
	uint32_t major = cursor_u32(&in);
	uint32_t minor = cursor_u32(&in);

	for (size_t i = 0; i < ARRAY_SIZE(versions); i++)
		if (versions[i].number / 10 == major && versions[i].number % 10 == minor)
			return &versions[i];
	return NULL;
}

/* Adds those of an exported function, and of the few that it passes the work to. */
static void add_references(struct code_references *references, struct binary *binary,
			   const char *name, size_t most_callees)
{
	struct binary_symbol function;

	if (binary_find_symbol(binary, name, &function))
		code_references_add(references, binary, function);
	for (size_t i = 0; i < most_callees && i < references->callees.count; i++)
		code_references_add(references, binary, references->callees.items[i]);
}

/* rb_vm_exec() is hidden since 3.3. It is what runs a program, and calls the largest function. */
static bool find_loop(struct binary *binary, const struct version *version, struct interpreter *ret)
{
	SCOPED(code_references_deinit) struct code_references candidates = {0};
	struct binary_symbol exported;

	if (version->number < FIRST_WITH_NAME_FIELD &&
	    binary_find_symbol(binary, "rb_vm_exec", &exported))
		vec_push(&candidates.callees, exported);
	else
		add_references(&candidates, binary, "rb_iseq_eval_main", 0);

	for (size_t i = 0; i < candidates.callees.count && i < 16; i++) {
		SCOPED(code_references_deinit) struct code_references inner = {0};

		code_references_add(&inner, binary, candidates.callees.items[i]);
		vec_foreach (callee, &inner.callees) {
			if (callee->size > ret->core[0].size) {
				ret->loop[0] = candidates.callees.items[i];
				ret->core[0] = *callee;
			}
		}
	}
	find_cold_parts(binary, ret->core[0], ret->core + 1, MAX_LOOP_PARTS - 1);
	return ret->core[0].size >= SMALLEST_CORE;
}

/* rb_id2str() checks the count of symbols, and then loads their names. */
static uint64_t find_symbol_names(struct binary *binary)
{
	SCOPED(code_references_deinit) struct code_references references = {0};

	add_references(&references, binary, "rb_id2str", 2);
	for (size_t i = 1; i < references.data.count; i++)
		if (references.data.items[i] == references.data.items[i - 1] + SYMBOL_NAMES_AT)
			return references.data.items[i];
	return 0;
}

/* The first variable that rb_mod_name() reads holds the id under which classes keep their name. */
static void find_class_variables(struct binary *binary, struct ruby_layout *layout)
{
	SCOPED(code_references_deinit) struct code_references references = {0};
	struct binary_symbol vm = {0};

	add_references(&references, binary, "rb_mod_name", 1);
	binary_find_symbol(binary, "ruby_current_vm_ptr", &vm);
	layout->name_id = references.data.count ? (uint32_t)references.data.items[0] : 0;
	layout->vm = (uint32_t)vm.elf_vaddr;
}

/* On arm64, Ruby 3.3 and later read the variable through a function. */
static bool find_context(struct binary *binary, struct binary_symbol reader,
			 struct thread_local_place *ret)
{
	SCOPED(code_references_deinit) struct code_references references = {0};

	if (find_thread_local(binary, reader, ret))
		return true;
	code_references_add(&references, binary, reader);
	return NATIVE_ARM64 && references.callees.count &&
	       find_thread_local(binary, references.callees.items[0], ret);
}

static struct error *detect(struct binary *binary, struct interpreter *ret)
{
	struct ruby_layout *layout = (struct ruby_layout *)ret->layout.fields;
	_Static_assert(sizeof(*layout) <= sizeof(ret->layout.fields), "the layout is too large");
	struct binary_symbol profiler;

	if (!binary_find_symbol(binary, "rb_profile_frames", &profiler))
		return NULL;

	const struct version *version = find_version(binary);
	if (!version)
		return error_new("this Ruby is not one of 3.1 to 4.0; " KEEPS_NATIVE);
	snprintf(ret->version, sizeof(ret->version), "Ruby %u.%u", version->number / 10U,
		 version->number % 10U);
	if (!find_context(binary, profiler, &layout->context) || !find_loop(binary, version, ret))
		return error_new("this build of %s is unknown to us; " KEEPS_NATIVE, ret->version);

	ret->layout.kind = INTERPRETER_RUBY;
	ret->layout.version = version->number;
	ret->layout.jit_rule = yjit_rule;
	ret->has_fibers = true;
	layout->at = version->at;
	layout->symbol_names = (uint32_t)find_symbol_names(binary);
	if (version->number < FIRST_WITH_NAME_FIELD)
		find_class_variables(binary, layout);
	return NULL;
}

/* As Ruby's own backtraces since 3.4: `Class#method`, `Class.method`, `block in Class#method`. */
static struct named_frame name_frame(struct code_view view, uint32_t line, struct buffer *scratch)
{
	size_t method_size = view.code->details[RUBY_METHOD_NAME_SIZE];
	size_t method_at = view.name.size - method_size;

	if (!view.name.size)
		return (struct named_frame){0}; /* a C method, which has a native frame too */

	/* A class that has no name is known by its address. */
	if (!view.owner.size || view.owner.data[0] == '#' || method_size > view.name.size) {
		buffer_add(scratch, view.name);
	} else {
		buffer_add(scratch, span_slice(view.name, 0, method_at));
		buffer_add(scratch, view.owner);
		buffer_add_char(scratch, view.code->details[RUBY_IS_SINGLETON] ? '.' : '#');
		buffer_add(scratch, span_skip(view.name, method_at));
	}
	return interpreted_frame(scratch, view.file, line);
}

const struct interpreter_support ruby_support = {
	"ruby", detect, ruby_start, ruby_step, ruby_describe, name_frame,
};
