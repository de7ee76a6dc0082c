#include "agent/cli/file_command.h"

static int diff(const struct command *command, char *const arguments[])
{
	SCOPED(file_command_deinit) struct file_command call = {command};

	int status = file_command_parse(&call, arguments, true);
	if (status != STATUS_GO_ON)
		return status;
	if (call.files.count != 2 && !call.runs[AFTER].count)
		return command_misused(command, error_new("name two files: BEFORE and AFTER"));
	return file_command_diff(&call);
}

const struct command command_diff = {
	.name = "diff",
	.summary = "show what changed between two profiles",
	.usage = "[OPTIONS] BEFORE AFTER\n"
		 "[OPTIONS] --before FILE [--before FILE...] --after FILE [--after FILE...]",
	.about = "Compares two profiles in any formats. Red grew, blue shrank, and changes within\n"
		 "sampling noise stay pale. Without -o it writes diff-BEFORE-AFTER.svg.",
	.examples =
		"flameagent diff old.pb.gz new.pb.gz\n"
		"flameagent diff old.folded perf.data --format top\n"
		"flameagent diff old.pb.gz new.pb.gz --where process=api --compare rate\n"
		"flameagent diff --before=main-{1..5}.pb.gz --after=pr-{1..5}.pb.gz --fail-slower 5",
	.run = diff,
};
