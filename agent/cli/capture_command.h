/* What `run`, `attach` and `explore` share: their options, their outputs, and how a capture ends.
 */
#pragma once

#include "agent/capture/capture.h"
#include "agent/cli/command.h"
#include "agent/view/outputs.h"

struct capture_command {
	struct capture_settings capture;
	struct capture_target target;
	struct view_settings view;
	struct output_settings output;
	uint64_t duration_ns;
	bool no_runtime_flags;
	bool is_whole_host;
	text_vec operands;
	given_option_vec given;
	struct outputs *outputs;
};

/* These fill a struct capture_command: -d and --no-runtime-flags; -p and --all. */
extern const struct option_table capture_command_options;
extern const struct option_table live_target_options;

/* As command_parse(). `own` are the command's other options; it may be empty. */
int capture_command_parse(struct capture_command *call, const struct command *command,
			  const struct option_binding own[2], char *const arguments[]);

bool capture_command_has_target(const struct capture_command *call);

/* Refuses more than one kind of target. */
struct error *capture_command_check_target(const struct capture_command *call);

/* What the target is called, for file names and the title. Refuses one that is not there. */
struct error *capture_command_name_target(const struct capture_command *call, char **ret);

bool is_process_name_in_use(const char *name);

/* Without -o, files are called after `name` and the time. Warns of options given in vain. */
struct error *capture_command_open_outputs(struct capture_command *call, const char *name,
					   bool refuse_stdout);

/* Why a profile of `name` has no samples, and what to try. */
struct error *capture_command_explain_empty(const struct capture_command *call, const char *name,
					    const struct profile *profile);

/* The monotonic time at which -d runs out, counted from now; far away without it. */
uint64_t capture_command_deadline(const struct capture_command *call);

void capture_command_deinit(struct capture_command *call);
