/*
 * Files, the store and live targets each have options of their own, and some, such as -e, mean
 * something else for each. So the arguments are parsed twice: by all tables, to learn the source,
 * and then by that source's.
 */
#include "agent/cli/capture_command.h"
#include "agent/cli/file_command.h"
#include "agent/cli/query.h"
#include "agent/explore/explorer.h"
#include "agent/explore/terminal/messages.h"
#include "agent/explore/terminal/terminal.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/signals.h"

#define NAMING_LIMIT_NS (10 * NS_PER_SECOND)
#define SHORTEST_REFRESH_NS (100 * NS_PER_MS)

/* Any format can be saved, so the options of all may have an effect. */
#define NEEDS_OF_OUTPUTS                                                                           \
	(NEEDS_VIEW | NEEDS_FLAME_GRAPH | NEEDS_CALL_GRAPH | NEEDS_GRAPH | NEEDS_TOP_LIST |        \
	 NEEDS_CAPTION | NEEDS_CALLS | NEEDS_STACK_ORDER | NEEDS_TEXT_NAMES)

struct explore {
	struct file_command files;
	struct query store;
	struct capture_command capture;
	struct live_settings live;
	text_vec source_dirs;
	text_vec operands;
	given_option_vec given;
};

static struct error *set_refresh(void *field, const char *text)
{
	struct error *err = option_set_duration(field, text);

	return err || *(uint64_t *)field >= SHORTEST_REFRESH_NS
		       ? err
		       : error_new("'%s' is under 100ms", text);
}

static const struct option_table live_options = {
	"Live",
	(const struct option_spec[]){
		{"window", 0, "DURATION", option_set_duration,
		 offsetof(struct live_settings, window_ns),
		 "how far back the latest samples reach (10s)"},
		{"refresh", 0, "DURATION", set_refresh, offsetof(struct live_settings, refresh_ns),
		 "how often the screen takes in new ones (2s)"},
		{0},
	},
};

static const struct option_table source_options = {
	"Source lines",
	(const struct option_spec[]){
		{"source-dir", 0, "DIR", option_add_text, 0,
		 "look for source files here first; repeatable"},
		{0},
	},
};

/* clang-format off */
#define FILE_BINDINGS(explore) \
	{&input_options, &(explore)->files.input}, {&run_options, &(explore)->files}
#define TARGET_BINDINGS(explore) \
	{&live_target_options, &(explore)->capture}, \
	{&capture_target_options, &(explore)->capture.target}, {&live_options, &(explore)->live}
#define SAMPLING_BINDINGS(explore) \
	{&capture_options, &(explore)->capture.capture}, \
	{&capture_command_options, &(explore)->capture}
#define COMMON_BINDINGS(explore, view) \
	{&source_options, &(explore)->source_dirs}, VIEW_BINDINGS(view), {&view_diff_options, view}
/* clang-format on */

static void explore_deinit(struct explore *explore)
{
	file_command_deinit(&explore->files);
	query_deinit(&explore->store);
	capture_command_deinit(&explore->capture);
	vec_deinit(&explore->source_dirs);
	vec_deinit(&explore->operands);
	vec_deinit(&explore->given);
}

/* The second parse. `first` is the result of the first, and `source` completes "does not apply". */
static int parse_for(const struct command *command, char *const arguments[],
		     const struct explore *first, const struct option_binding *bindings,
		     const char *source, text_vec *operands)
{
	vec_foreach (option, &first->given)
		if ((option->needs & NEEDS_EXIT_STATUS) ||
		    (!options_find(bindings, option->name) && strcmp(option->name, "quiet") != 0))
			return command_misused(
				command, error_new("--%s does not apply %s", option->name,
						   option->needs & NEEDS_EXIT_STATUS ? "to explore"
										     : source));
	return command_parse(command, bindings, arguments, operands, NULL);
}

static struct error *show(const struct explore *first, struct explore_source source,
			  unsigned met_needs)
{
	source.source_dirs = &first->source_dirs;
	option_needs_warn(&first->given,
			  NEEDS_OF_OUTPUTS | met_needs |
				  (source.subject.before ? NEEDS_DIFF : NEEDS_ONE_PROFILE));
	return explorer_run(&source);
}

static int finish(struct error *err)
{
	messages_release();
	return command_status(err);
}

static int explore_files(const struct command *command, char *const arguments[],
			 const struct explore *first)
{
	SCOPED(explore_deinit) struct explore explore = {.files.command = command};
	struct file_command *call = &explore.files;
	const struct option_binding bindings[] = {
		FILE_BINDINGS(&explore), COMMON_BINDINGS(&explore, &call->view), {0}};
	SCOPED(file_inputs_deinit) struct file_inputs inputs = {0};

	int status = parse_for(command, arguments, first, bindings, "to files", &call->files);
	if (status == STATUS_GO_ON)
		status = file_command_check(call);
	if (status != STATUS_GO_ON)
		return status;
	call->input.keeps_times = true;

	messages_watch();

	struct error *err = terminal_check();
	if (!err)
		err = file_command_load(
			call, call->files.count == SIDE_COUNT || call->runs[AFTER].count, &inputs);
	if (err)
		return command_status(err);
	messages_hold();
	return finish(show(first,
			   (struct explore_source){inputs.subject, .view = &call->view,
						   .inputs = &call->files,
						   .symfs = call->input.naming.symfs},
			   NEEDS_FRESH_NAMES | inputs.met_needs));
}

static int explore_store(const struct command *command, char *const arguments[],
			 const struct explore *first)
{
	SCOPED(explore_deinit)
	struct explore explore = {.store = {.is_explored = true, .range.dir = STORE_DEFAULT_DIR}};
	struct query *query = &explore.store;
	const struct option_binding bindings[] = {
		{&query_options, query}, COMMON_BINDINGS(&explore, &query->view), {0}};
	struct view_subject subject = {0};

	int status =
		parse_for(command, arguments, first, bindings, "to the store", &explore.operands);
	if (status != STATUS_GO_ON)
		return status;

	struct error *err = query_check(query, &explore.operands);
	if (err)
		return command_misused(command, err);
	err = terminal_check();
	if (err)
		return command_status(err);
	messages_hold();
	err = query_load(query, &subject);

	struct explore_source source = {subject, .view = &query->view, .store = query->range.dir,
					.symfs = query->naming.symfs};
	return finish(err ?: show(first, source, 0));
}

static struct error *check_live(struct capture_command *call)
{
	struct error *err = NULL;

	vec_foreach (operand, &call->operands)
		if (!err)
			err = input_is_pids(*operand)
				      ? capture_target_add_pids(&call->target, *operand)
				      : error_new("unexpected '%s' beside a live target", *operand);
	if (!err && call->view.slice.given)
		err = error_new("--slice does not apply to a live target");
	if (!err)
		err = capture_command_check_target(call);
	return err ?: capture_settings_check(&call->capture);
}

static struct error *sample_and_show(struct explore *explore, const struct explore *first,
				     const char *name)
{
	struct capture_command *call = &explore->capture;
	AUTO(live_free) struct live *live = NULL;

	/* From now on they wait for the explorer, so that the capture is never left unfinished. */
	close(signals_catch_ending());
	view_set_naming(&call->view, &call->capture.naming);
	call->capture.naming.is_frequent = true;
	call->capture.naming_limit_ns = NAMING_LIMIT_NS;
	explore->live.duration_ns = call->duration_ns;
	explore->live.asks_jvms = !call->no_runtime_flags;

	struct error *err = live_start(explore->live, &call->capture, &call->target, &live);
	if (err)
		return err;
	return show(first, (struct explore_source){{.title = name}, live, &call->view},
		    NEEDS_FRESH_NAMES | NEEDS_ADDRESSES | NEEDS_SCRIPTS);
}

static int explore_live(const struct command *command, char *const arguments[],
			const struct explore *first)
{
	SCOPED(explore_deinit) struct explore explore = {0};
	struct capture_command *call = &explore.capture;
	const struct option_binding bindings[] = {TARGET_BINDINGS(&explore),
						  SAMPLING_BINDINGS(&explore),
						  COMMON_BINDINGS(&explore, &call->view),
						  {0}};
	AUTO(free) char *name = NULL;

	int status =
		parse_for(command, arguments, first, bindings, "to a live target", &call->operands);
	if (status != STATUS_GO_ON)
		return status;

	struct error *err = check_live(call);
	if (err)
		return command_misused(command, err);
	err = terminal_check();
	if (!err)
		err = capture_command_name_target(call, &name);
	if (err)
		return command_status(err);
	messages_hold();
	return finish(sample_and_show(&explore, first, name));
}

static int run_explore(const struct command *command, char *const arguments[])
{
	SCOPED(explore_deinit) struct explore first = {0};
	const struct option_binding all[] = {
		TARGET_BINDINGS(&first),
		{&query_options, &first.store},
		FILE_BINDINGS(&first),
		SAMPLING_BINDINGS(&first),
		COMMON_BINDINGS(&first, &first.files.view),
		{0},
	};
	const struct query *store = &first.store;

	int status = command_parse(command, all, arguments, &first.operands, &first.given);
	if (status != STATUS_GO_ON)
		return status;
	if (capture_command_has_target(&first.capture) ||
	    (first.operands.count && input_is_pids(first.operands.items[0])))
		return explore_live(command, arguments, &first);
	if (first.operands.count || first.files.runs[BEFORE].count || first.files.runs[AFTER].count)
		return explore_files(command, arguments, &first);
	if (store->range.dir || store->from || store->to || store->versus_ns)
		return explore_store(command, arguments, &first);
	return command_misused(
		command,
		error_new("give a file, a target such as -p PID, or a range such as --from -15m"));
}

const struct command command_explore = {
	.name = "explore",
	.summary = "browse a profile in the terminal, or watch a process live",
	.usage = "[OPTIONS] FILE...\n"
		 "(-p PIDS | --name NAME | --cgroup PATH | --all) [OPTIONS]\n"
		 "[--dir DIR] [--from TIME] [--to TIME] [--versus DURATION] [OPTIONS]",
	.about =
		"Shows a flame graph, the hottest functions, their callers and callees, and their\n"
		"source lines. ? lists the keys, and w saves in any format. Two files are compared,\n"
		"and more are merged.",
	.examples = "flameagent explore perf.data\n"
		    "flameagent explore old.pb.gz new.pb.gz\n"
		    "sudo flameagent explore -p 1234\n"
		    "sudo flameagent explore --all --window 30s\n"
		    "sudo flameagent explore --from -15m --versus 1d",
	.run = run_explore,
};
