#include "agent/capture/settings.h"

#include "agent/capture/event.h"
#include "base/quantity.h"

enum { MAX_FREQUENCY_HZ = 100000, LEAST_MEMORY_BYTES = 8 * 1024 * 1024 };

static struct error *set_frequency(void *field, const char *text)
{
	return option_parse_range(text, 1, MAX_FREQUENCY_HZ, field);
}

static struct error *set_period(void *field, const char *text)
{
	return option_parse_range(text, 1, INT64_MAX, field);
}

static struct error *set_max_depth(void *field, const char *text)
{
	return option_parse_range(text, 1, MAX_SAMPLED_DEPTH, field);
}

static struct error *set_event(void *field, const char *text)
{
	*(const char **)field = text;
	return event_check_name(text);
}

static struct error *set_engine(void *field, const char *text)
{
	static const char *const names[] = {
		[ENGINE_AUTO] = "auto", [ENGINE_BPF] = "bpf", [ENGINE_PERF] = "perf", NULL};
	unsigned index = 0;
	struct error *err = option_parse_choice(text, names, &index);

	*(enum capture_engine *)field = index;
	return err;
}

/* 0 in the settings means the default, so "keep every wait" is stored as 1 ns. */
static struct error *set_min_block(void *field, const char *text)
{
	uint64_t *ns = field;
	struct error *err = parse_duration(text, ns);

	*ns += !*ns;
	return err;
}

static struct error *set_max_memory(void *field, const char *text)
{
	struct error *err = option_set_size(field, text);

	return err || *(uint64_t *)field >= LEAST_MEMORY_BYTES
		       ? err
		       : error_new("'%s' is under 8M", text);
}

#define SETTING(field) offsetof(struct capture_settings, field)

const struct option_table capture_options = {
	"Sampling",
	(const struct option_spec[]){
		{"frequency", 'F', "HZ", set_frequency, SETTING(frequency_hz),
		 "samples a second on each CPU (997 for run, else 99)"},
		{"event", 'e', "NAME", set_event, SETTING(event),
		 "what to sample: cpu-clock, cycles, page-faults, ..."},
		{"period", 'c', "N", set_period, SETTING(period),
		 "sample every Nth event (cpu-clock: ns), not at a frequency"},
		{"max-depth", 0, "N", set_max_depth, SETTING(max_depth),
		 "frames to keep of a stack (16384; up to 65536)"},
		{"engine", 0, "NAME", set_engine, SETTING(engine), "auto, bpf or perf"},
		{"off-cpu", 0, NULL, kind_set_off_cpu, SETTING(kind),
		 "record where threads block, in microseconds"},
		{"wall", 0, NULL, kind_set_wall, SETTING(kind),
		 "record each thread's whole time: running, blocked and runnable"},
		{"wakers", 0, NULL, option_set_flag, SETTING(wakers),
		 "above each wait, the stack of whoever ended it"},
		{"min-block", 0, "DURATION", set_min_block, SETTING(min_block_ns),
		 "leave out waits shorter than this (50us)"},
		{"commands", 0, NULL, option_set_flag, SETTING(commands),
		 "label samples with their process's arguments, which may hold secrets"},
		{"no-times", 0, NULL, option_set_flag, SETTING(no_times),
		 "keep no sample times, which --slice and heat maps need"},
		{"max-memory", 0, "SIZE", set_max_memory, SETTING(max_memory_bytes),
		 "bound on tables, names and stacks (by the cgroup's limit and the CPUs)"},
		{"table-budget", 0, "SIZE", option_set_size, SETTING(table_budget_bytes),
		 "memory for unwind tables (an eighth of that)"},
		{"table-cache", 0, "DIR", option_set_text, SETTING(table_cache),
		 "keep compiled unwind tables here for the next run, 128M at most"},
		{"debug-dir", 0, "DIR", option_add_text, SETTING(naming.debug_dirs),
		 "look for debug files here too; repeatable"},
		{"source-maps", 0, NULL, option_set_flag, SETTING(naming.source_maps),
		 "JavaScript frames by their original name, file and line"},
		{0},
	},
};

struct error *capture_settings_check(const struct capture_settings *settings)
{
	if (settings->frequency_hz && settings->period)
		return error_new("give either -F or -c, not both");
	if (settings->min_block_ns && settings->kind != KIND_OFF_CPU)
		return error_new("--min-block needs --off-cpu");
	if (settings->wakers && !kinds[settings->kind].times_waits)
		return error_new("--wakers needs --off-cpu or --wall");
	if (settings->kind == KIND_WALL && settings->event)
		return error_new("--wall samples by the clock, so -e does not apply");
	if (!capture_ticks(settings) &&
	    (settings->event || settings->frequency_hz || settings->period))
		return error_new("%s records every wait, so -e, -F and -c do not apply",
				 kinds[settings->kind].option);
	return NULL;
}

void capture_settings_deinit(struct capture_settings *settings)
{
	vec_deinit(&settings->naming.debug_dirs);
}

const struct option_table capture_target_options = {
	"Target",
	(const struct option_spec[]){
		{"name", 0, "NAME", option_set_text, offsetof(struct capture_target, name),
		 "processes of this name, also those that start later"},
		{"cgroup", 0, "PATH", option_set_text, offsetof(struct capture_target, cgroup),
		 "processes in this cgroup or below it"},
		{0},
	},
};

struct error *capture_target_add_pids(void *field, const char *text)
{
	struct capture_target *target = field;
	struct span rest = span_of(text);

	do {
		struct span word = span_cut(&rest, ',');
		uint64_t pid;

		if (!parse_decimal(span_trim(word), &pid) || !pid || pid > INT32_MAX)
			return error_new("'%.*s' is not a process id", SPAN_ARG(word));
		vec_push(&target->pids, (pid_t)pid);
	} while (rest.size);
	return NULL;
}

struct error *capture_target_check(const struct capture_target *target)
{
	if (!!target->pids.count + !!target->name + !!target->cgroup > 1)
		return error_new("give only one of pids, --name and --cgroup");
	if ((target->name && !*target->name) || (target->cgroup && !*target->cgroup))
		return error_new("--name and --cgroup may not be empty");
	return NULL;
}

void capture_target_deinit(struct capture_target *target)
{
	vec_deinit(&target->pids);
}
