#include "agent/debug_package.h"
#include "agent/doctor/doctor.h"
#include "agent/jit_maps/jit_maps.h"
#include "base/clock.h"
#include "base/quantity.h"
#include "base/utf8.h"
#include "symbolize/elf/build_id.h"
#include "symbolize/process/module.h"
#include "symbolize/process/tracker.h"
#include "symbolize/runtimes/interpreter.h"
#include "symbolize/runtimes/runtime.h"
#include "symbolize/target/tasks.h"
#include "symbolize/unwind/table.h"

enum { MOST_STRIPPED_NAMED = 3 };

struct stripped_module {
	struct module *module;
	uint64_t weight;
	char *remedy;
};

struct findings {
	struct interpreters interpreters;
	struct buffer *modules; /* the lines on each */
	VEC(struct stripped_module) stripped;
	size_t ruleless_count, unreadable_count;
};

/* Paths and names come from the target. */
PRINTF_LIKE(1, 2) static void print_line(const char *format, ...)
{
	AUTO(free) char *text = FORMATTED(format);
	SCOPED(buffer_deinit) struct buffer line = {0};

	utf8_add_printable(&line, span_of(text));
	puts(buffer_text(&line));
}

PRINTF_LIKE(2, 3) static void add_line(struct findings *findings, const char *format, ...)
{
	AUTO(free) char *text = FORMATTED(format);

	utf8_add_printable(findings->modules, span_of(text));
	buffer_add_char(findings->modules, '\n');
}

/* With a `weight`, the heaviest of the stripped modules are named in the summary. */
static void report_module(struct module *module, uint64_t weight, struct findings *findings)
{
	struct binary *binary = module_binary(module);

	add_line(findings, "%s", module_path(module));
	if (!binary) {
		add_line(findings, "    cannot be read as an ELF file");
		findings->unreadable_count++;
		return;
	}

	AUTO(unwind_table_free) struct unwind_table *table = unwind_table_build(binary);
	add_line(findings, "    unwinding: %s, %s row%s", table->source,
		 format_count(table->rows.count).text, plural(table->rows.count));
	if (table->damaged_count)
		add_line(findings,
			 "    damaged:   %zu of its entries; stacks through them are truncated",
			 table->damaged_count);
	findings->ruleless_count += table->source[0] != '.';

	bool is_stripped;
	AUTO(free) char *names = binary_describe_names(binary, &is_stripped);
	add_line(findings, "    names:     %s", names);
	if (is_stripped && module_path(module)[0] == '/') {
		AUTO(free) char *id = build_id_text(module_build_id(module));
		char *remedy = debug_package_advice(span_of(module_path(module)), span_of(id));

		add_line(findings, "    for more:  %s", remedy);
		vec_push(&findings->stripped, (struct stripped_module){module, weight, remedy});
	}

	const struct interpreter *interpreter = interpreters_find(&findings->interpreters, binary);
	if (interpreter)
		add_line(findings, "    scripts:   %s, whose functions are shown",
			 interpreter->version);
	interpreters_warn(&findings->interpreters, binary);
	binary_drop_names(binary);
}

static void report_runtime(const struct runtime_description *runtime)
{
	print_line("It runs %s, whose functions are read directly, with no flags.",
		   runtime->version);
	if (runtime->advice[0])
		print_line("%s", runtime->advice);
}

static int compare_heaviest_first(const void *left, const void *right)
{
	const struct stripped_module *a = left, *b = right;

	return COMPARE(b->weight, a->weight);
}

static void advise_on_stripped(struct findings *findings)
{
	size_t count = findings->stripped.count;

	if (!count)
		return;
	vec_sort(&findings->stripped, compare_heaviest_first);
	printf("Stripped modules (%zu) name only their exported functions. For the rest:\n", count);
	for (size_t i = 0; i < count && i < MOST_STRIPPED_NAMED; i++) {
		const struct stripped_module *stripped = &findings->stripped.items[i];
		struct span path = span_of(module_path(stripped->module));

		print_line("    %s: %s", span_basename(path).data, stripped->remedy);
	}
	if (count > MOST_STRIPPED_NAMED)
		printf("    and %zu smaller ones: see Modules below\n",
		       count - MOST_STRIPPED_NAMED);
	puts("A profile keeps their addresses, so they can also be named afterwards.");
}

static void advise(struct findings *findings)
{
	if (!findings->stripped.count && !findings->ruleless_count && !findings->unreadable_count)
		puts("Every module has names and unwind tables.");
	advise_on_stripped(findings);
	if (findings->ruleless_count)
		printf("Modules without unwind tables (%zu) need frame pointers. Unless they are "
		       "Go, build them\nwith -fasynchronous-unwind-tables or "
		       "-fno-omit-frame-pointer.\n",
		       findings->ruleless_count);
	if (findings->unreadable_count)
		printf("Unreadable modules (%zu) get no names. If they are another user's, run with "
		       "sudo.\n",
		       findings->unreadable_count);
}

struct error *doctor_report_process(pid_t pid, const struct naming_options *naming,
				    struct buffer *ret_modules)
{
	AUTO(tracker_free)
	struct tracker *tracker = tracker_new((struct tracker_options){naming, .live = true});
	struct space *space = tracker_space_at(tracker, pid, monotonic_ns());
	SCOPED(vec_deinit) mapping_vec mappings = {0};

	if (space)
		space_mappings(space, &mappings);
	if (!mappings.count)
		return error_new(
			"cannot read the mappings of process %d; it is a kernel thread, or "
			"another user's, which needs sudo",
			pid);

	AUTO(jit_maps_free)
	struct jit_maps *jit_maps = jit_maps_new((struct jit_map_settings){.advise = true});
	SCOPED(idmap_deinit) struct idmap reported = {0};
	SCOPED(runtimes_deinit) struct runtimes runtimes = {naming};
	struct findings findings = {.modules = ret_modules};

	print_line("Process %d (%s):", pid, task_read_name(pid).text);
	fflush(stdout);

	enum runtime_state state = runtimes_attach(&runtimes, space);
	if (state == RUNTIME_READY)
		report_runtime(runtime_description(runtime_of(space)));
	vec_foreach (mapping, &mappings) {
		/* Above the user addresses lies only the vsyscall page. */
		if (!mapping->module || mapping->start >= USER_ADDRESS_END ||
		    (*idmap_slot(&reported, (uintptr_t)mapping->module))++)
			continue;
		bool is_program = reported.count == 1;
		report_module(mapping->module,
			      is_program ? UINT64_MAX : mapping->end - mapping->start, &findings);
		if (state == RUNTIME_ABSENT)
			jit_maps_notice(jit_maps, pid, module_path(mapping->module), MAP_IS_NEEDED);
	}
	advise(&findings);
	interpreters_deinit(&findings.interpreters);
	vec_foreach (stripped, &findings.stripped)
		free(stripped->remedy);
	vec_deinit(&findings.stripped);
	fflush(stdout);
	jit_maps_refresh(jit_maps);
	return NULL;
}
