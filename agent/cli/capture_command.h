/* What `run` and `attach` share: their options, their outputs, and how a capture ends. */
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
	text_vec operands;
	given_option_vec given;
	struct outputs *outputs;
};

/* As command_parse(). `own` are the command's other options; it may be empty. */
int capture_command_parse(struct capture_command *call, const struct command *command,
			  const struct option_binding own[2], char *const arguments[]);

/* Without -o, files are called after `name` and the time. Warns of options given in vain. */
struct error *capture_command_open_outputs(struct capture_command *call, const char *name,
					   bool refuse_stdout);

/* Why a profile of `name` has no samples, and what to try. */
struct error *capture_command_explain_empty(const struct capture_command *call, const char *name,
					    const struct profile *profile);

/* The monotonic time at which -d runs out, counted from now; far away without it. */
uint64_t capture_command_deadline(const struct capture_command *call);

void capture_command_deinit(struct capture_command *call);
