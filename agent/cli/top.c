#include "agent/cli/file_command.h"

static int top(const struct command *command, char *const arguments[])
{
	SCOPED(file_command_deinit) struct file_command call = {command};

	int status = file_command_parse(&call, arguments, false);
	if (status != STATUS_GO_ON)
		return status;
	vec_foreach (file, &call.files)
		if (input_is_pids(*file))
			return command_status(error_new(
				"no file %s; for that process, run: flameagent explore -p %s",
				*file, *file));
	call.output.usual_format = view_format_named("top");
	return file_command_convert(&call);
}

const struct command command_top = {
	.name = "top",
	.summary = "list the hottest functions",
	.usage = "[OPTIONS] FILE...",
	.about = "Lists functions by the time spent in them (self), or in them and all that they\n"
		 "call (total). Several files are merged. For a running process, see explore.",
	.examples = "flameagent top perf.data\n"
		    "flameagent top cpu.pb.gz -n 10 --sort total\n"
		    "flameagent top cpu.pb.gz --where process=nginx --lines",
	.run = top,
};
