#include "agent/cli/file_command.h"

static int convert(const struct command *command, char *const arguments[])
{
	SCOPED(file_command_deinit) struct file_command call = {command};
	int status = file_command_parse(&call, arguments, false);

	return status == STATUS_GO_ON ? file_command_convert(&call) : status;
}

const struct command command_convert = {
	.name = "convert",
	.summary = "draw profiles from other tools, or change their format",
	.usage = "[OPTIONS] FILE...",
	.about =
		"Reads perf.data, perf script text, folded stacks, pprof, V8 logs, .cpuprofile,\n"
		"Chrome traces, JFR, thread dumps, speedscope and Firefox Profiler files, and the\n"
		"output of gperftools, jemalloc, bpftrace, bcc, DTrace and Julia, plain or\n"
		"compressed, and merges them.\n"
		"Without -o it writes FILE.svg in the current folder.",
	.examples = "flameagent convert perf.data\n"
		    "flameagent convert app.cpuprofile -o app.svg -o app.pb.gz\n"
		    "flameagent convert cpu.pb.gz --root-at malloc --icicle -o callers.svg\n"
		    "perf script | flameagent convert - -o - | grep parse",
	.run = convert,
};
