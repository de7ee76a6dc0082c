#include "agent/cli/file_command.h"
#include "agent/view/verdict.h"

static int short_form(const struct command *command, char *const arguments[])
{
	SCOPED(file_command_deinit) struct file_command call = {command, .open_unasked = true};

	int status = file_command_parse(&call, arguments, true);
	if (status != STATUS_GO_ON)
		return status;
	if (call.files.count == 2 || call.runs[AFTER].count)
		return file_command_diff(&call);
	if (call.files.count > 2)
		return command_misused(command,
				       error_new("name one file to draw, or two to compare; "
						 "'flameagent convert' merges more"));
	if (verdict_option(&call.view))
		return command_misused(command, error_new("%s needs two files to compare",
							  verdict_option(&call.view)));
	return file_command_convert(&call);
}

const struct command command_short_form = {
	.name = "",
	.usage = "[OPTIONS] FILE [FILE]",
	.about =
		"Draws one profile, or the difference between two. From a terminal with a display,\n"
		"it opens the result.",
	.examples = "flameagent perf.data\n"
		    "flameagent before.cpuprofile after.cpuprofile",
	.run = short_form,
};
