/* flameagent gather: profiles of many hosts at once, over ssh. */
#include "agent/gather/gather.h"
#include "agent/cli/command.h"

static int gather_from(const struct command *command, const struct gather_settings *settings,
		       const text_vec *operands)
{
	SCOPED(host_list_deinit) struct host_list hosts = {0};

	vec_foreach (operand, operands) {
		struct error *err = host_list_add(&hosts, span_of(*operand));

		if (err)
			return command_misused(command, err);
	}
	vec_foreach (path, &settings->host_files) {
		struct error *err = host_list_read(&hosts, *path);

		if (err)
			return command_status(err);
	}
	if (!hosts.all.count)
		return command_misused(command, error_new("name at least one host"));
	return command_status(gather_run(settings, &hosts));
}

static int run(const struct command *command, char *const arguments[])
{
	SCOPED(gather_settings_deinit) struct gather_settings settings = {0};
	SCOPED(vec_deinit) text_vec operands = {0};
	const struct option_binding bindings[] = {
		{&gather_host_options, &settings},	     {&gather_capture_options, &settings},
		{&capture_target_options, &settings.target}, {&gather_store_options, &settings},
		{&gather_output_options, &settings},	     {0},
	};

	int status = command_parse(command, bindings, arguments, &operands, NULL);
	if (status != STATUS_GO_ON)
		return status;

	struct error *err = gather_settings_complete(&settings);
	return err ? command_misused(command, err) : gather_from(command, &settings, &operands);
}

const struct command command_gather = {
	.name = "gather",
	.summary = "profile many hosts at once, over ssh",
	.usage = "[OPTIONS] [USER@]HOST[:PORT]...\n"
		 "[OPTIONS] --hosts FILE",
	.about = "Samples each host over ssh, or reads its store, and writes a zip for each and a\n"
		 "merged profile of all. A host without flameagent is sampled with its perf.",
	.examples = "flameagent gather --sudo db1 db2 db3\n"
		    "flameagent gather --hosts cluster.txt --name observer -d 30 --out incident\n"
		    "flameagent gather --sudo --from 14:05 --to 14:20 db1 db2\n"
		    "flameagent convert gather-*/merged.pb.gz --group-by host",
	.run = run,
};
