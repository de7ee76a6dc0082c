/* flameagent push: sends files to Pyroscope or Parca. */
#include "agent/cli/command.h"
#include "agent/push/files.h"
#include "agent/view/input_needs.h"
#include "agent/view/inputs.h"

static int run(const struct command *command, char *const arguments[])
{
	SCOPED(push_settings_deinit) struct push_settings server = {0};
	SCOPED(input_settings_deinit) struct import_options reading = {0};
	SCOPED(vec_deinit) text_vec paths = {0};
	SCOPED(vec_deinit) given_option_vec given = {0};
	struct file_push_settings settings = {0};
	const struct option_binding bindings[] = {
		{&push_options, &server},
		{&file_push_options, &settings},
		{&input_options, &reading},
		{0},
	};

	int status = command_parse(command, bindings, arguments, &paths, &given);
	if (status != STATUS_GO_ON)
		return status;
	if (!server.url)
		return command_misused(command, error_new("name the server with --push URL"));
	if (!paths.count)
		return command_misused(command, error_new("name at least one file"));
	option_needs_warn(&given,
			  push_settings_needs_met(&server) | files_needs_met(&paths, &reading));
	return command_status(push_files(&paths, &server, &settings, &reading));
}

const struct command command_push = {
	.name = "push",
	.summary = "send profiles to Pyroscope or Parca",
	.usage = "--push URL [OPTIONS] FILE...",
	.about =
		"Sends CPU profiles in any format that convert reads, as one series for each host\n"
		"and service, split and shortened to fit the server's limits.",
	.examples =
		"flameagent push --push http://pyroscope:4040 --label env=prod cpu.pb.gz\n"
		"flameagent push --push http://parca:7070 --push-format parca --at now perf.data",
	.run = run,
};
