/* What the commands that draw files share: convert, diff, top, explore and the short form. */
#pragma once

#include "agent/cli/command.h"
#include "agent/view/inputs.h"
#include "agent/view/outputs.h"

struct file_command {
	const struct command *command;
	text_vec files;
	text_vec runs[SIDE_COUNT]; /* from --before and --after; they are in `files` too */
	given_option_vec given;
	struct import_options input;
	struct view_settings view;
	struct output_settings output;
	bool open_unasked;
};

void file_command_deinit(struct file_command *call);

/* As command_parse(). With `for_diff`, the options for comparing are taken too. */
int file_command_parse(struct file_command *call, char *const arguments[], bool for_diff);

extern const struct option_table run_options; /* --before and --after, into a struct file_command */

/* The second half of file_command_parse(), for a command that has parsed by itself. */
int file_command_check(struct file_command *call);

/* The files, read. All zeros is an empty one. */
struct file_inputs {
	struct view_subject subject;
	unsigned met_needs;

	struct profile *profiles[SIDE_COUNT];
	run_vec runs[SIDE_COUNT]; /* empty if there is one a side */
	char *title;
};

/* Call file_inputs_deinit() whatever it returns. */
struct error *file_command_load(const struct file_command *call, bool is_diff,
				struct file_inputs *ret);
void file_inputs_deinit(struct file_inputs *inputs);

/* These return the exit status. The first merges the files, and the second compares two, or the
 * runs. */
int file_command_convert(const struct file_command *call);
int file_command_diff(const struct file_command *call);
