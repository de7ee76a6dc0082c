#include "agent/doctor/doctor.h"
#include "agent/jit_maps/jit_maps.h"
#include "base/clock.h"
#include "base/quantity.h"
#include "base/utf8.h"
#include "symbolize/process/tracker.h"
#include "symbolize/runtimes/interpreter.h"
#include "symbolize/runtimes/runtime.h"
#include "symbolize/target/tasks.h"
#include "symbolize/unwind/table.h"

struct findings {
	struct interpreters interpreters;
	size_t stripped_count, ruleless_count, unreadable_count;
};

/* Paths and names come from the target. */
PRINTF_LIKE(1, 2) static void print_line(const char *format, ...)
{
	AUTO(free) char *text = FORMATTED(format);
	SCOPED(buffer_deinit) struct buffer line = {0};

	utf8_add_printable(&line, span_of(text));
	puts(buffer_text(&line));
}

static void report_module(struct module *module, struct findings *findings)
{
	struct binary *binary = module_binary(module);

	print_line("%s", module_path(module));
	if (!binary) {
		print_line("    cannot be read as an ELF file");
		findings->unreadable_count++;
		return;
	}

	AUTO(unwind_table_free) struct unwind_table *table = unwind_table_build(binary);
	print_line("    unwinding: %s, %s row%s", table->source,
		   format_count(table->rows.count).text, plural(table->rows.count));
	if (table->damaged_count)
		print_line("    damaged:   %zu of its entries; stacks through them are truncated",
			   table->damaged_count);
	findings->ruleless_count += table->source[0] != '.';

	bool is_stripped;
	AUTO(free) char *names = binary_describe_names(binary, &is_stripped);
	print_line("    names:     %s", names);
	findings->stripped_count += is_stripped && module_path(module)[0] == '/';

	const struct interpreter *interpreter = interpreters_find(&findings->interpreters, binary);
	if (interpreter)
		print_line("    Python:    3.%u, whose functions are shown",
			   interpreter->layout.version);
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

static void advise(const struct findings *findings)
{
	if (findings->stripped_count)
		printf("\nStripped modules (%zu) name only their exported functions. For the rest, "
		       "install\ntheir -dbgsym packages, set DEBUGINFOD_URLS, or pass --debug-dir "
		       "DIR.\n",
		       findings->stripped_count);
	if (findings->ruleless_count)
		printf("\nModules without unwind tables (%zu) need frame pointers. Unless they are "
		       "Go, build them\nwith -fasynchronous-unwind-tables or "
		       "-fno-omit-frame-pointer.\n",
		       findings->ruleless_count);
	if (findings->unreadable_count)
		printf("\nUnreadable modules (%zu) get no names. If they are another user's, run with "
		       "sudo.\n",
		       findings->unreadable_count);
}

struct error *doctor_report_process(pid_t pid, const struct naming_options *naming)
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
	struct findings findings = {0};

	putchar('\n');
	print_line("Process %d (%s):", pid, task_read_name(pid).text);
	fflush(stdout);

	enum runtime_state state = runtimes_attach(&runtimes, space);
	if (state == RUNTIME_READY)
		report_runtime(runtime_description(runtime_of(space)));
	vec_foreach (mapping, &mappings) {
		/* Above the user addresses lies only the vsyscall page. */
		if (!mapping->module || mapping->start >= ARCH_USER_ADDRESS_END ||
		    (*idmap_slot(&reported, (uintptr_t)mapping->module))++)
			continue;
		report_module(mapping->module, &findings);
		if (state == RUNTIME_ABSENT)
			jit_maps_notice(jit_maps, pid, module_path(mapping->module), MAP_IS_NEEDED);
	}
	advise(&findings);
	interpreters_deinit(&findings.interpreters);
	fflush(stdout);
	jit_maps_refresh(jit_maps);
	return NULL;
}
