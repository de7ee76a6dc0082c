#include "agent/option_needs.h"

#include "base/buffer.h"
#include "base/log.h"

/* Each completes "--option has no effect". */
static const struct {
	enum option_need need;
	const char *words;
} reasons[] = {
	{NEEDS_VIEW, "with --list"},
	{NEEDS_DIFF, "without a diff"},
	{NEEDS_ONE_PROFILE, "in a diff"},
	{NEEDS_EXIT_STATUS, "on the web"},
	{NEEDS_FRESH_NAMES, "on stored profiles, which are named already"},
	{NEEDS_FLAME_GRAPH, "without a flame graph"},
	{NEEDS_CALL_GRAPH, "without a call graph"},
	{NEEDS_GRAPH, "without a flame graph or a call graph"},
	{NEEDS_TOP_LIST, "without a top list"},
	{NEEDS_CAPTION, "without a graph or a top list as text"},
	{NEEDS_CALLS, "on a top list"},
	{NEEDS_STACK_ORDER, "on a top list or a call graph without --root-at"},
	{NEEDS_TEXT_NAMES, "on pprof or JSON output"},
	{NEEDS_OPEN_FORMAT, "on several outputs whose names all tell their format"},
	{NEEDS_ADDRESSES, "unless an input has addresses, as a perf.data, a V8 log and pprof do"},
	{NEEDS_FILES, "unless an input is source-mapped, or has addresses, as a perf.data does"},
	{NEEDS_SCRIPTS, "unless an input is a .cpuprofile, a trace or a V8 log"},
	{NEEDS_PERF_DATA, "unless an input is a perf.data"},
	{NEEDS_PERIODS, "unless an input is perf's, JFR, pprof or speedscope's"},
	{NEEDS_SERVER, "without --listen"},
	{NEEDS_PUSH, "without --push"},
	{NEEDS_HTTPS, "without an https:// URL"},
	{NEEDS_PID, "without a pid"},
};

void option_needs_warn(const given_option_vec *given, unsigned met_needs)
{
	SCOPED(buffer_deinit) struct buffer text = {0};
	unsigned explained = 0;

	for (size_t i = 0; i < ARRAY_SIZE(reasons); explained |= reasons[i++].need) {
		size_t count = 0;

		vec_foreach (option, given) {
			unsigned unmet = option->needs & ~met_needs;

			if (!(unmet & reasons[i].need) || (unmet & explained))
				continue;
			if (text.size)
				buffer_add(&text, count ? SPAN(", ") : SPAN("; "));
			buffer_printf(&text, "--%s", option->name);
			count++;
		}
		if (count)
			buffer_printf(&text, " %s no effect %s", count == 1 ? "has" : "have",
				      reasons[i].words);
	}
	if (text.size)
		log_warning("%s", buffer_text(&text));
}
