/* flameagent parse-upload: the web server's worker. Only the server calls it. */
#include "agent/cli/command.h"
#include "agent/web/sandbox/worker.h"

static int run(const struct command *command, char *const arguments[])
{
	/* Not exit(): libraries clean up with calls that a confined process may not make. */
	_exit(command_status(worker_main(arguments)));
}

const struct command command_parse_upload = {
	.name = WORKER_COMMAND,
	.run = run,
};
