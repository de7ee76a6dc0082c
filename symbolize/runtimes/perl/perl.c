#include "symbolize/runtimes/perl/perl.h"

#include "base/utf8.h"
#include "bpf/shared/runtimes/perl.h"
#include "symbolize/runtimes/machine_code.h"

/* From scripts/perl-offsets, by minor version. The odd ones are not releases. */
static const struct perl_offsets offsets[] = {
	[32] = {224, 240, 104, 16, 48, 56, 72}, [34] = {208, 224, 104, 16, 48, 56, 72},
	[36] = {208, 224, 104, 16, 48, 56, 72}, [38] = {208, 224, 104, 16, 48, 56, 72},
	[40] = {208, 224, 104, 16, 48, 56, 72}, [42] = {208, 224, 104, 16, 48, 56, 72},
	[44] = {208, 224, 104, 16, 48, 56, 72},
};

static bool find_state(struct binary *binary, struct perl_layout *layout)
{
	struct binary_symbol key, statement, stack;

	if (binary_find_symbol(binary, "PL_curcop", &statement) &&
	    binary_find_symbol(binary, "PL_curstackinfo", &stack)) {
		layout->at.interpreter_statement = (uint32_t)statement.elf_vaddr;
		layout->at.interpreter_stack = (uint32_t)stack.elf_vaddr;
		return true;
	}
	if (!binary_find_symbol(binary, "PL_thr_key", &key))
		return false;

	uint64_t slot = find_variable_slot(binary, "PL_thr_key");
	layout->key = (uint32_t)(slot ?: key.elf_vaddr);
	layout->key_is_slot = slot != 0;
	return true;
}

static struct error *detect(struct binary *binary, struct interpreter *ret)
{
	struct perl_layout *layout = (struct perl_layout *)ret->layout.fields;
	_Static_assert(sizeof(*layout) <= sizeof(ret->layout.fields), "the layout is too large");

	if (!binary_find_symbol(binary, "Perl_runops_standard", &ret->loop[0]))
		return NULL;

	struct span stated = interpreter_symbol_bytes(binary, "PL_version");
	uint8_t version = stated.size ? (uint8_t)stated.data[0] : 0;
	if (version >= ARRAY_SIZE(offsets) || !offsets[version].context_size)
		return error_new("this Perl is not a release from 5.32 to 5.44; " KEEPS_NATIVE);
	layout->at = offsets[version];
	snprintf(ret->version, sizeof(ret->version), "Perl 5.%u", version);
	if (!find_state(binary, layout))
		return error_new("this build of %s is unknown to us; " KEEPS_NATIVE, ret->version);

	ret->layout.kind = INTERPRETER_PERL;
	ret->layout.version = version;
	binary_find_symbol(binary, "Perl_runops_debug", &ret->loop[1]);
	return NULL;
}

/* A name is kept in Latin-1 if that will do, and else in UTF-8. */
static void add_name(struct buffer *out, struct span name)
{
	bool is_utf8 = true;

	for (struct span rest = name; rest.size;)
		is_utf8 &= utf8_next(&rest) != UTF8_INVALID;
	for (size_t i = 0; !is_utf8 && i < name.size; i++)
		utf8_add_char(out, (uint8_t)name.data[i]);
	if (is_utf8)
		buffer_add(out, name);
}

/* As `caller` has them: `Package::sub`, and `(eval)` for a string or a file that is required. */
static struct named_frame name_frame(struct code_view view, uint32_t line, struct buffer *scratch)
{
	if (view.code->details[0])
		buffer_add(scratch, view.code->details[0] == PERL_MAIN_PROGRAM ? SPAN("(main)")
									       : SPAN("(eval)"));
	if (view.owner.size && view.name.size) {
		add_name(scratch, view.owner);
		buffer_add(scratch, SPAN("::"));
	}
	add_name(scratch, view.name);
	return interpreted_frame(scratch, view.file, line);
}

const struct interpreter_support perl_support = {
	"perl", detect, perl_start, perl_step, perl_describe, name_frame,
};
