#include "symbolize/interpreter.h"

#include "base/log.h"
#include "symbolize/python/python.h"

/* Binaries come and go, so past this many what is known of them is found out afresh. */
enum { MOST_REMEMBERED = 4096 };

static const struct interpreter_support supported[] = {
	[INTERPRETER_PYTHON] = {python_detect, python_name_frame},
};

static void warn_once(struct interpreters *known, struct error *err, const struct binary *binary)
{
	uint32_t count = interner_count(&known->warnings);

	if (interner_add(&known->warnings, span_of(err->text)) == count)
		log_warning_for(error_wrap(err, "%s", binary_path(binary)));
	else
		error_free(err);
}

static struct interpreter *detect(struct interpreters *known, struct binary *binary)
{
	for (size_t kind = INTERPRETER_NONE + 1; kind < ARRAY_SIZE(supported); kind++) {
		struct interpreter found = {0};
		struct error *err = supported[kind].detect(binary, &found);

		if (err)
			warn_once(known, err, binary);
		else if (found.layout.kind)
			return xmemdup(&found, sizeof(found));
	}
	return NULL;
}

static void forget_binaries(struct interpreters *known)
{
	idmap_foreach (entry, &known->by_binary)
		free(idmap_pointer(entry));
	idmap_deinit(&known->by_binary);
}

const struct interpreter *interpreters_find(struct interpreters *known, struct binary *binary)
{
	uint64_t serial = binary_serial(binary);

	if (!idmap_find(&known->by_binary, serial)) {
		if (known->by_binary.count >= MOST_REMEMBERED)
			forget_binaries(known);
		idmap_put_pointer(&known->by_binary, serial, detect(known, binary));
	}
	return idmap_get_pointer(&known->by_binary, serial);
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
