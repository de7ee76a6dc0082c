/* Finds the command and runs it. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>

#include "agent/cli/command.h"
#include "agent/version.h"

static const struct command *const commands[] = {
	&command_run,  &command_attach,	 &command_daemon,	&command_convert, &command_diff,
	&command_top,  &command_explore, &command_query,	&command_serve,	  &command_gather,
	&command_push, &command_doctor,	 &command_parse_upload,
};

static void print_overview(FILE *out)
{
	fputs("Usage: flameagent COMMAND [OPTIONS] ...\n"
	      "       flameagent [OPTIONS] FILE [FILE]    convert one, or diff two, and open it\n"
	      "\n"
	      "A CPU profiler for Linux: whole stacks at any depth, drawn as flame graphs.\n"
	      "\n"
	      "Commands:\n",
	      out);
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (commands[i]->summary)
			fprintf(out, "  %-9s %s\n", commands[i]->name, commands[i]->summary);
	fputs("\n"
	      "Examples:\n"
	      "  sudo flameagent run ./server --port 8080\n"
	      "  sudo flameagent attach 1234 30\n"
	      "  flameagent perf.data\n"
	      "\n"
	      "'flameagent COMMAND --help' lists a command's options; --version gives the version.\n",
	      out);
}

static const struct command *find_command(const char *name)
{
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (!strcmp(commands[i]->name, name))
			return commands[i];
	return NULL;
}

/* A word that is neither a command nor a file, but close to a command. */
static struct error *check_for_slip(const char *word)
{
	if (word[0] == '-' || strpbrk(word, "/.") || access(word, F_OK) == 0)
		return NULL;
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++)
		if (commands[i]->summary && is_near_miss(word, commands[i]->name))
			return error_new("'%s' is no command or file; did you mean '%s'?", word,
					 commands[i]->name);
	return error_new("'%s' is no command or file", word);
}

static int dispatch(char *const arguments[])
{
	const char *word = arguments[0];

	if (!word) {
		print_overview(stderr);
		return STATUS_USAGE;
	}
	if (!strcmp(word, "--version") || !strcmp(word, "-V")) {
		puts("flameagent " FLAMEAGENT_VERSION);
		return STATUS_OK;
	}

	const struct command *topic = arguments[1] ? find_command(arguments[1]) : NULL;
	if (topic && !strcmp(word, "help"))
		return topic->run(topic, (char *[]){"--help", NULL});
	if (!strcmp(word, "help") || !strcmp(word, "--help") || !strcmp(word, "-h")) {
		print_overview(stdout);
		return STATUS_OK;
	}

	const struct command *command = find_command(word);
	if (command)
		return command->run(command, arguments + 1);

	struct error *err = check_for_slip(word);
	if (err)
		return command_misused(&command_short_form, err);
	return command_short_form.run(&command_short_form, arguments);
}

/*
 * A closed standard stream must not be taken by one of our files. What fills it fails when used, as
 * the closed one would, and is closed again for a command that we run.
 */
static void reserve_standard_streams(void)
{
	for (int fd = STDIN_FILENO; fd <= STDERR_FILENO; fd++)
		if (fcntl(fd, F_GETFD) < 0)
			open("/dev/null", (fd == STDIN_FILENO ? O_WRONLY : O_RDONLY) | O_CLOEXEC);
}

int main(int argc, char *argv[])
{
	reserve_standard_streams();

	int status = dispatch(argv + (argc > 0));

	if (status == STATUS_OK && fflush(stdout) != 0)
		return command_status(error_system(errno, "cannot write to standard output"));
	if (status == STATUS_OK && ferror(stdout)) /* an earlier flush failed */
		return command_status(error_new("cannot write to standard output"));
	return status;
}
