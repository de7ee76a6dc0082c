#include "symbolize/runtimes/interpreter.h"

#include "base/log.h"
#include "symbolize/elf/elf_file.h"
#include "symbolize/runtimes/python/python.h"

/* Binaries come and go, so past this many what is known of them is found out afresh. */
enum { MOST_REMEMBERED = 4096 };

static const struct interpreter_support supported[] = {
	[INTERPRETER_PYTHON] = {"python", python_detect, python_name_frame},
};

#define FIRST_KIND (INTERPRETER_NONE + 1)

struct finding {
	struct interpreter interpreter;
	struct error *refusal;
};

bool is_interpreter_path(struct span path)
{
	struct span name = span_basename(path);

	span_drop_prefix(&name, SPAN("lib"));
	for (size_t kind = FIRST_KIND; kind < ARRAY_SIZE(supported); kind++)
		if (span_starts_with(name, span_of(supported[kind].file_name)))
			return true;
	return false;
}

static uint64_t file_offset_of(struct binary *binary, uint64_t elf_vaddr)
{
	const struct elf_file *file = binary_file(binary);
	struct span bytes = elf_file_bytes_at(file, elf_vaddr);

	return bytes.size ? (uint64_t)(bytes.data - file->bytes.data) : UINT64_MAX;
}

/* NULL for the many binaries that hold none. */
static void *detect(struct binary *binary)
{
	for (size_t kind = FIRST_KIND; kind < ARRAY_SIZE(supported); kind++) {
		struct finding finding = {0};
		struct interpreter *found = &finding.interpreter;

		finding.refusal = supported[kind].detect(binary, found);
		if (finding.refusal || found->layout.kind) {
			found->loop_file_offset = file_offset_of(binary, found->loop[0].elf_vaddr);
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

bool interpreter_loop_holds(const struct interpreter *interpreter, uint64_t elf_vaddr)
{
	for (size_t i = 0; i < MAX_LOOP_PARTS; i++)
		if (elf_vaddr - interpreter->loop[i].elf_vaddr < interpreter->loop[i].size)
			return true;
	return false;
}

struct named_frame interpreter_name_frame(const struct interpreted_code *code, uint32_t position,
					  struct buffer *scratch)
{
	struct code_view view = {code, .name = {(const char *)(code + 1), code->name_size}};

	view.file = (struct span){view.name.data + view.name.size, code->file_size};
	view.lines = (struct span){view.file.data + view.file.size, code->lines_size};
	return supported[code->kind].name(view, position, scratch);
}
