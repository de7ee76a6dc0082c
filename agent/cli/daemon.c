#include "agent/daemon/daemon.h"

#include "agent/cli/command.h"
#include "agent/store/layout.h"
#include "agent/view/view.h"

static unsigned needs_met(const struct daemon_settings *settings)
{
	unsigned met = NEEDS_FRESH_NAMES | push_settings_needs_met(&settings->push);

	for (const char *const *ending = store_derived_endings; *ending; ending++)
		met |= view_needs_met(&settings->view, view_format_of_path(*ending), false);
	return met | (settings->web.listen ? NEEDS_SERVER : 0);
}

static int run_daemon(const struct command *command, char *const arguments[])
{
	SCOPED(daemon_settings_deinit) struct daemon_settings settings = {0};
	SCOPED(vec_deinit) text_vec operands = {0};
	SCOPED(vec_deinit) given_option_vec given = {0};
	const struct option_binding bindings[] = {
		{&daemon_options, &settings},
		{&capture_target_options, &settings.target},
		{&store_options, &settings.store},
		{&capture_options, &settings.capture},
		{&web_options, &settings.web},
		{&push_options, &settings.push},
		{&view_naming_options, &settings.view},
		{&view_shaping_options, &settings.view},
		{&view_drawing_options, &settings.view},
		{0},
	};

	int status = command_parse(command, bindings, arguments, &operands, &given);
	if (status != STATUS_GO_ON)
		return status;

	struct error *err = operands.count
				    ? error_new("unexpected '%s'; a target follows --pid, --name "
						"or --cgroup",
						operands.items[0])
				    : daemon_settings_complete(&settings);
	if (err)
		return command_misused(command, err);
	settings.web.debug_dirs = &settings.capture.naming.debug_dirs;
	option_needs_warn(&given, needs_met(&settings));
	return command_status(daemon_run(&settings));
}

const struct command command_daemon = {
	.name = "daemon",
	.summary = "profile the host without pause, into a store",
	.usage =
		"[--dir DIR] [--interval 60s] [--pid PIDS | --name NAME | --cgroup PATH] [OPTIONS]",
	.about =
		"Samples the whole host, or one target, and stores each interval as pprof, folded\n"
		"stacks and an SVG. 'flameagent query' reads them. With --off-cpu or --wall it\n"
		"records that too. Shaping and drawing options apply to the folded and SVG\n"
		"files only. SIGTERM or Ctrl-C stores the open interval and stops.",
	.examples = "sudo flameagent daemon\n"
		    "sudo flameagent daemon --dir profiles --interval 10s --name nginx\n"
		    "sudo flameagent daemon --retain 30d --max-size 5G --listen 127.0.0.1:7117",
	.run = run_daemon,
};
