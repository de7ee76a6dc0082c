#include "symbolize/kernel/kallsyms.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>

#include "base/bisect.h"
#include "base/buffer.h"
#include "base/hash.h"
#include "base/quantity.h"
#include "base/stream.h"

enum {
	MAX_LINE_SIZE = 64 * 1024,
	MAX_FILE_SIZE = 256 * 1024 * 1024,
	MAX_MODULES_SIZE = 1024 * 1024,
	MAX_FUNCTION_SIZE = 1024 * 1024,
	MAX_LAST_FUNCTION_SIZE = 16 * 1024, /* of a module, whose end nothing marks */
	MAX_BPF_FUNCTIONS = 256,	    /* in one program: the kernel's limit */
	MAX_ALIASES = 64,
};

struct symbol {
	uint64_t address;
	uint32_t name;	 /* an offset in `names` */
	uint16_t module; /* a number in `modules`; 0 is the kernel itself */
	bool is_code;	 /* else it only ends the function before it */
	bool is_global;
};

struct table {
	VEC(struct symbol) symbols; /* by address */
	struct buffer names;
	struct interner modules;
	uint64_t core_start, core_end;
	struct idmap bpf_sizes; /* by address */
};

struct kallsyms {
	char *path;
	struct table table;
	bool is_live;
	uint64_t fingerprint; /* of the modules and programs, when the table was read */
	bool is_stale;
};

static void table_deinit(struct table *table)
{
	vec_deinit(&table->symbols);
	buffer_deinit(&table->names);
	interner_deinit(&table->modules);
	idmap_deinit(&table->bpf_sizes);
}

/* "ffffffffc0201000 t name\t[module]" */
static void add_line(struct table *table, struct span line)
{
	struct symbol symbol = {.name = (uint32_t)table->names.size};

	if (!parse_hex(span_cut(&line, ' '), &symbol.address))
		return;

	struct span type = span_cut(&line, ' ');
	struct span field = span_cut(&line, '[');
	struct span name = span_trim(span_cut(&field, '\0'));

	/* __pfx_ marks the padding in front of each function. */
	if (type.size != 1 || !name.size || span_starts_with(name, SPAN("__pfx_")))
		return;
	if (line.size)
		symbol.module = (uint16_t)interner_add(
			&table->modules, span_trim((struct span){line.data - 1, line.size + 1}));
	symbol.is_global = type.data[0] == 'T';
	symbol.is_code = symbol.is_global || type.data[0] == 't' || type.data[0] == 'W' ||
			 type.data[0] == 'w';

	/* Of a run of the kernel's data symbols, only the first ends a function. */
	if (!symbol.is_code && !symbol.module && table->symbols.count &&
	    !vec_last(&table->symbols).is_code)
		return;
	buffer_add(&table->names, symbol.is_code ? name : SPAN(""));
	buffer_add_char(&table->names, '\0');
	vec_push(&table->symbols, symbol);
}

static bool is_next_line_too_long(struct stream *in)
{
	struct span ahead = stream_peek(in, MAX_LINE_SIZE);

	return ahead.size >= MAX_LINE_SIZE && !memchr(ahead.data, '\n', MAX_LINE_SIZE);
}

static struct error *read_lines(struct table *table, int fd)
{
	AUTO(stream_free) struct stream *in = stream_from_fd(fd, (struct stream_options){0});

	for (;;) {
		struct span line;

		if (stream_offset(in) > MAX_FILE_SIZE || is_next_line_too_long(in))
			return error_new("too large for a list of kernel symbols");
		if (!stream_line(in, &line))
			break;
		add_line(table, line);
	}
	return stream_is_cut_short(in) ? error_new("the compressed data is cut short")
				       : stream_check(in);
}

static int compare_symbols(const void *left, const void *right)
{
	const struct symbol *a = left;
	const struct symbol *b = right;

	return a->address != b->address ? COMPARE(a->address, b->address)
					: COMPARE(a->name, b->name);
}

/* The kernel's own symbols come in order, so usually only the modules' need sorting. */
static void sort_symbols(struct table *table)
{
	struct symbol *symbols = table->symbols.items;
	size_t count = table->symbols.count;
	uint64_t lowest_later = UINT64_MAX;
	size_t first_misplaced = count;

	for (size_t i = count; i--;) {
		if (symbols[i].address > lowest_later)
			first_misplaced = i;
		else
			lowest_later = symbols[i].address;
	}
	qsort(symbols + first_misplaced, count - first_misplaced, sizeof(*symbols),
	      compare_symbols);
}

static bool find_symbol(const struct table *table, const char *name, uint64_t *ret_address)
{
	vec_foreach (symbol, &table->symbols) {
		if (!strcmp(table->names.data + symbol->name, name)) {
			*ret_address = symbol->address;
			return true;
		}
	}
	return false;
}

/* BPF programs lie packed together, so without sizes a departed one takes its neighbour's name. */
static void read_bpf_sizes(struct table *table)
{
	for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;) {
		AUTO(close) int fd = bpf_prog_get_fd_by_id(id);
		uint64_t addresses[MAX_BPF_FUNCTIONS] = {0};
		uint32_t sizes[MAX_BPF_FUNCTIONS] = {0};
		struct bpf_prog_info info = {
			.nr_jited_ksyms = MAX_BPF_FUNCTIONS,
			.jited_ksyms = (uintptr_t)addresses,
			.nr_jited_func_lens = MAX_BPF_FUNCTIONS,
			.jited_func_lens = (uintptr_t)sizes,
		};
		uint32_t info_size = sizeof(info);

		if (fd < 0 || bpf_obj_get_info_by_fd(fd, &info, &info_size) < 0)
			continue;
		for (size_t i = 0; i < MAX_BPF_FUNCTIONS && addresses[i]; i++)
			*idmap_slot(&table->bpf_sizes, addresses[i]) = sizes[i];
	}
}

/* Changes when a module or a BPF program comes or goes. */
static uint64_t take_fingerprint(void)
{
	SCOPED(buffer_deinit) struct buffer modules = {0};
	uint64_t fingerprint = 0;

	/* A kernel without modules has no such file. */
	error_free(buffer_read_file(&modules, "/proc/modules", MAX_MODULES_SIZE));
	for (struct span rest = buffer_span(&modules); rest.size;) {
		struct span line = span_cut(&rest, '\n');

		/* "name size users dependents state address": the users change all the time. */
		for (int column = 0; line.size; column++) {
			struct span field = span_cut(&line, ' ');

			if (column != 2)
				fingerprint = hash_u64(fingerprint ^ hash_bytes(field));
		}
	}
	for (uint32_t id = 0; bpf_prog_get_next_id(id, &id) == 0;)
		fingerprint = hash_u64(fingerprint ^ id);
	return fingerprint;
}

static struct error *read_table(struct kallsyms *symbols)
{
	AUTO(close) int fd = open(symbols->path, O_RDONLY | O_CLOEXEC);
	struct table *table = &symbols->table;
	struct statfs file_system;

	if (fd < 0 || fstatfs(fd, &file_system) < 0)
		return error_system(errno, "cannot open it");
	table_deinit(table);
	*table = (struct table){0};
	symbols->is_live = file_system.f_type == PROC_SUPER_MAGIC;
	if (symbols->is_live) {
		symbols->fingerprint = take_fingerprint();
		read_bpf_sizes(table);
	}
	interner_add(&table->modules, SPAN("[kernel]"));

	struct error *err = read_lines(table, fd);

	if (!table->symbols.count)
		return err ? err : error_new("it lists no kernel symbols");
	sort_symbols(table);
	if (!vec_last(&table->symbols).address && !err)
		return error_new("its addresses are hidden; to name kernel frames, be root or have "
				 "CAP_SYSLOG, with kernel.kptr_restrict below 2");
	find_symbol(table, "_stext", &table->core_start);
	find_symbol(table, "_etext", &table->core_end);
	return err;
}

struct error *kallsyms_load(const char *path, struct kallsyms **ret)
{
	AUTO(kallsyms_free) struct kallsyms *symbols = xcalloc(1, sizeof(*symbols));

	symbols->path = xstrdup(path);

	struct error *err = read_table(symbols);

	if (err)
		return error_wrap(err, "%s", path);
	*ret = TAKE(symbols);
	return NULL;
}

void kallsyms_free(struct kallsyms *symbols)
{
	if (!symbols)
		return;
	table_deinit(&symbols->table);
	free(symbols->path);
	free(symbols);
}

void kallsyms_refresh(struct kallsyms *symbols)
{
	if (symbols->is_live && !symbols->is_stale)
		symbols->is_stale = take_fingerprint() != symbols->fingerprint;
}

static uint64_t size_bound(const struct table *table, const struct symbol *symbol)
{
	const uint64_t *known = idmap_find(&table->bpf_sizes, symbol->address);

	if (known)
		return *known;
	if (symbol == &vec_last(&table->symbols) || symbol[1].module != symbol->module)
		return MAX_LAST_FUNCTION_SIZE;
	return MAX_FUNCTION_SIZE;
}

/* Lower is better. Marks such as __irqentry_text_start share their address with a function. */
static size_t obscurity(const struct table *table, const struct symbol *symbol)
{
	const char *name = table->names.data + symbol->name;

	if (!symbol->is_code || !strcmp(name, "_etext") || !strcmp(name, "_einittext"))
		return SIZE_MAX;

	bool is_mark = name[0] == '_' && strstr(name, "text");

	return is_mark ? SIZE_MAX - 1 : 2 * strspn(name, "_") + !symbol->is_global;
}

bool kallsyms_name_address(struct kallsyms *symbols, uint64_t address, struct named_frame *ret)
{
	const struct table *table = &symbols->table;

	/* Reading the list is slow, so it waits for an address that may have changed hands. */
	if (symbols->is_stale && (address < table->core_start || address >= table->core_end)) {
		symbols->is_stale = false;
		error_free(read_table(symbols));
	}

	const struct symbol *last = vec_floor(&table->symbols, address, address);

	if (!last || address - last->address >= size_bound(table, last))
		return false;

	const struct symbol *best = last;

	for (const struct symbol *alias = last; alias > table->symbols.items &&
						last - alias < MAX_ALIASES &&
						(--alias)->address == last->address;) {
		if (obscurity(table, alias) < obscurity(table, best))
			best = alias;
	}
	*ret = (struct named_frame){
		.name = span_of(table->names.data + best->name),
		.module = interner_get(&table->modules, best->module),
		.kind = FRAME_KERNEL,
	};
	return obscurity(table, best) != SIZE_MAX;
}

bool kallsyms_find_symbol(const struct kallsyms *symbols, const char *name, uint64_t *ret_address)
{
	return find_symbol(&symbols->table, name, ret_address);
}
