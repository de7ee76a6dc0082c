/* flameagent serve: the web page and the HTTP API, without sampling of its own. */
#include <errno.h>
#include <poll.h>
#include <string.h>

#include "agent/cli/command.h"
#include "agent/store/reader.h"
#include "agent/store/writer.h"
#include "agent/web/server.h"
#include "base/signals.h"

static const struct option_table folder_options = {
	"Store",
	(const struct option_spec[]){
		{"dir", 0, "DIR", option_set_text, 0,
		 "the store (default " STORE_DEFAULT_DIR
		 ", or under $XDG_STATE_HOME without root)"},
		{0},
	},
};

static const struct option_table naming_options = {
	"Naming",
	(const struct option_spec[]){
		{"debug-dir", 0, "DIR", option_add_text, 0,
		 "look for debug files here too; repeatable"},
		{0},
	},
};

/* NULL if the user has no home. */
static char *default_dir(void)
{
	const char *state = getenv("XDG_STATE_HOME");
	const char *home = getenv("HOME");

	if (geteuid() == 0)
		return xstrdup(STORE_DEFAULT_DIR);
	if (state && state[0] == '/')
		return xasprintf("%s/flameagent", state);
	return home && *home ? xasprintf("%s/.local/state/flameagent", home) : NULL;
}

static struct error *serve_until_signal(const struct web_settings *settings, const char *given_dir)
{
	AUTO(free) char *dir = given_dir ? xstrdup(given_dir) : default_dir();
	if (!dir || !*dir)
		return error_new("there is no folder to keep files in; give one with --dir");

	AUTO(close) int signal_fd = signals_catch_ending();
	if (signal_fd < 0)
		return error_system(errno, "cannot catch signals");

	AUTO(web_server_free) struct web_server *server = NULL;
	struct error *err = store_make_folder(dir);
	if (err)
		return error_advise(err, "choose another folder with --dir");
	err = web_server_start(settings, dir, NULL, &server);
	if (!err)
		TEMP_FAILURE_RETRY(poll(&(struct pollfd){signal_fd, POLLIN}, 1, -1));
	return err;
}

static int run(const struct command *command, char *const arguments[])
{
	SCOPED(vec_deinit) text_vec debug_dirs = {0};
	SCOPED(web_settings_deinit) struct web_settings settings = {.debug_dirs = &debug_dirs};
	SCOPED(vec_deinit) text_vec operands = {0};
	const char *dir = NULL;
	struct option_binding bindings[] = {{&folder_options, &dir},
					    {&web_options, &settings},
					    {&naming_options, &debug_dirs},
					    {0}};

	int status = command_parse(command, bindings, arguments, &operands, NULL);
	if (status != STATUS_GO_ON)
		return status;
	if (operands.count)
		return command_misused(command,
				       error_new("unexpected argument '%s'", operands.items[0]));
	return command_status(serve_until_signal(&settings, dir));
}

const struct command command_serve = {
	.name = "serve",
	.summary = "a web page to upload, capture, compare and browse the store",
	.usage = "[--dir DIR] [--listen " WEB_DEFAULT_LISTEN "] [OPTIONS]",
	.about =
		"Serves the web page and the HTTP API until Ctrl-C. Every request needs the token,\n"
		"which is in DIR/web/token; on a terminal, the address is printed with it.",
	.examples = "flameagent serve\n"
		    "sudo flameagent serve --run-root ~/project/bin\n"
		    "ssh -L 7117:127.0.0.1:7117 -t db1 sudo flameagent serve",
	.run = run,
};
