#include "symbolize/runtimes/interpreter.h"

#include "base/log.h"
#include "symbolize/elf/elf_file.h"
#include "symbolize/runtimes/perl/perl.h"
#include "symbolize/runtimes/php/php.h"
#include "symbolize/runtimes/python/python.h"
#include "symbolize/runtimes/ruby/ruby.h"

/* Binaries come and go, so past this many what is known of them is found out afresh. */
enum { MOST_REMEMBERED = 4096 };

static const struct interpreter_support *const supported[INTERPRETER_COUNT] = {
	[INTERPRETER_PYTHON] = &python_support,
	[INTERPRETER_RUBY] = &ruby_support,
	[INTERPRETER_PHP] = &php_support,
	[INTERPRETER_PERL] = &perl_support,
};

#define FIRST_KIND (INTERPRETER_NONE + 1)

struct finding {
	struct interpreter interpreter;
	struct error *refusal;
};

const struct interpreter_support *interpreter_support_of(enum interpreter_kind kind)
{
	return supported[kind];
}

enum interpreter_kind interpreter_of_path(struct span path)
{
	struct span name = span_basename(path);

	span_drop_prefix(&name, SPAN("lib"));
	for (size_t kind = FIRST_KIND; kind < ARRAY_SIZE(supported); kind++)
		if (span_starts_with(name, span_of(supported[kind]->file_name)))
			return (enum interpreter_kind)kind;
	return INTERPRETER_NONE;
}

static uint64_t file_offset_of(struct binary *binary, uint64_t elf_vaddr)
{
	const struct elf_file *file = binary_file(binary);
	struct span bytes = elf_file_bytes_at(file, elf_vaddr);

	return bytes.size ? (uint64_t)(bytes.data - file->bytes.data) : UINT64_MAX;
}

struct span interpreter_symbol_bytes(struct binary *binary, const char *name)
{
	struct binary_symbol symbol;

	if (!binary_find_symbol(binary, name, &symbol))
		return SPAN("");
	return elf_file_bytes_at(binary_file(binary), symbol.elf_vaddr);
}

/* Fills in what is found in the same way for all. */
static void describe_binary(struct binary *binary, struct interpreter *found)
{
	uint64_t loop = found->loop[0].elf_vaddr;
	struct binary_section names = {0};

	found->loop_file_offset = file_offset_of(binary, loop);
	binary_find_section(binary, ".dynstr", &names);
	found->layout.has_musl = !span_contains(names.bytes, SPAN("GLIBC_"));
	vec_foreach (segment, &binary_file(binary)->segments) {
		if (found->layout.jit_rule.kind && segment->p_type == PT_LOAD &&
		    loop - segment->p_vaddr < segment->p_memsz) {
			found->layout.code_start = (uint32_t)segment->p_vaddr;
			found->layout.code_end = (uint32_t)(segment->p_vaddr + segment->p_memsz);
		}
	}
}

/* NULL for the many binaries that hold none. */
static void *detect(struct binary *binary)
{
	for (size_t kind = FIRST_KIND; kind < ARRAY_SIZE(supported); kind++) {
		struct finding finding = {0};
		struct interpreter *found = &finding.interpreter;

		finding.refusal = supported[kind]->detect(binary, found);
		if (finding.refusal || found->layout.kind) {
			describe_binary(binary, found);
			return xmemdup(&finding, sizeof(finding));
		}
	}
	return NULL;
}

static void finding_free(void *pointer)
{
	AUTO(free) struct finding *finding = pointer;

	if (finding)
		error_free(finding->refusal);
}

static void forget_binaries(struct interpreters *known)
{
	idmap_foreach (entry, &known->by_binary)
		finding_free(idmap_pointer(entry));
	idmap_deinit(&known->by_binary);
}

static const struct finding *examine(struct interpreters *known, struct binary *binary)
{
	uint64_t serial = binary_serial(binary);

	void *finding;

	if (!idmap_find(&known->by_binary, serial) &&
	    binary_examine(binary, detect, finding_free, &finding)) {
		if (known->by_binary.count >= MOST_REMEMBERED)
			forget_binaries(known);
		idmap_put_pointer(&known->by_binary, serial, finding);
	}
	return idmap_get_pointer(&known->by_binary, serial);
}

void interpreters_warn(struct interpreters *known, struct binary *binary)
{
	const struct finding *finding = examine(known, binary);
	uint32_t count = interner_count(&known->warnings);

	if (finding && finding->refusal &&
	    interner_add(&known->warnings, span_of(finding->refusal->text)) == count)
		log_warning("%s: %s", binary_path(binary), finding->refusal->text);
}

const struct interpreter *interpreters_find(struct interpreters *known, struct binary *binary)
{
	const struct finding *finding = examine(known, binary);

	return finding && !finding->refusal ? &finding->interpreter : NULL;
}

void interpreters_deinit(struct interpreters *known)
{
	forget_binaries(known);
	interner_deinit(&known->warnings);
}

bool interpreter_parts_hold(const struct binary_symbol parts[MAX_LOOP_PARTS], uint64_t elf_vaddr)
{
	for (size_t i = 0; i < MAX_LOOP_PARTS; i++)
		if (elf_vaddr - parts[i].elf_vaddr < parts[i].size)
			return true;
	return false;
}

struct named_frame interpreter_name_frame(const struct interpreted_code *code, uint32_t position,
					  struct buffer *scratch)
{
	struct code_view view = {code, .name = {(const char *)(code + 1), code->sizes[CODE_NAME]}};

	view.owner = (struct span){view.name.data + view.name.size, code->sizes[CODE_OWNER]};
	view.file = (struct span){view.owner.data + view.owner.size, code->sizes[CODE_FILE]};
	view.lines = (struct span){view.file.data + view.file.size, code->sizes[CODE_LINES]};
	scratch->size = 0;
	return supported[code->kind]->name(view, position, scratch);
}

struct named_frame interpreted_frame(struct buffer *scratch, struct span file, uint32_t line)
{
	struct named_frame frame = {.kind = FRAME_INTERPRETED};

	if (!scratch->size)
		buffer_add(scratch, SPAN("[unknown]"));
	if (file.size) {
		buffer_add(scratch, SPAN(" ("));
		buffer_add(scratch, file);
		buffer_add_char(scratch, ')');
		frame.file =
			(struct span){scratch->data + scratch->size - 1 - file.size, file.size};
		frame.line = line;
	}
	frame.name = buffer_span(scratch);
	return frame;
}
