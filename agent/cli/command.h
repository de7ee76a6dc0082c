/* What a command provides, and what all commands share: parsing, --help and exit statuses. */
#pragma once

#include "agent/option_needs.h"

enum exit_status {
	STATUS_OK = 0,
	STATUS_FAILED = 1,
	STATUS_USAGE = 2,
	STATUS_REGRESSION = 3, /* --fail-over or --fail-slower tripped */
	STATUS_GO_ON = -1,     /* from command_parse() */
};

struct command {
	const char *name;
	const char *summary;  /* one line for the list of commands; NULL keeps it out */
	const char *usage;    /* what follows "flameagent NAME", one form a line */
	const char *about;    /* a short paragraph */
	const char *examples; /* one a line */
	bool stops_at_operand;

	/* `arguments` follow the command's name and end with NULL. Returns the exit status. */
	int (*run)(const struct command *command, char *const arguments[]);
};

/*
 * Parses the arguments, with --help and -q added to `bindings`. Returns STATUS_GO_ON, or the status
 * to exit with, the help or the mistake having been printed. `given` is for option_needs_warn(),
 * and may be NULL where every option always has an effect.
 */
int command_parse(const struct command *command, const struct option_binding *bindings,
		  char *const arguments[], text_vec *operands, given_option_vec *given);

/* Prints and frees `err`, pointing to --help. Returns STATUS_USAGE. */
int command_misused(const struct command *command, struct error *err);

/* Prints and frees `err`. Returns STATUS_FAILED, or STATUS_OK for NULL. */
int command_status(struct error *err);

extern const struct command command_run;
extern const struct command command_attach;
extern const struct command command_daemon;
extern const struct command command_convert;
extern const struct command command_diff;
extern const struct command command_top;
extern const struct command command_explore;
extern const struct command command_query;
extern const struct command command_serve;
extern const struct command command_gather;
extern const struct command command_push;
extern const struct command command_doctor;

/* The web server's unprivileged child, which parses an upload. */
extern const struct command command_parse_upload;

/* `flameagent FILE [FILE]`, with no command. Its name is empty. */
extern const struct command command_short_form;
