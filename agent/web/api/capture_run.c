#include "agent/web/api/capture_run.h"

#include <poll.h>
#include <signal.h>

#include "agent/web/api/run_root.h"
#include "render/pprof.h"

enum { GRACE_MS = 2000, NO_PROGRAM = -1 };

void capture_order_deinit(struct capture_order *order)
{
	vec_deinit(&order->argv);
	capture_settings_deinit(&order->settings);
	interner_deinit(&order->texts);
}

static struct error *hold_program(struct capture_run *run)
{
	struct prepared_command command = jit_maps_prepare(run->jit_maps, run->order->argv.items);
	struct account user = run_root_account();
	struct subprocess_options options = {
		.argv = command.argv,
		.environment = command.environment,
		.stdio = (int[]){-1, -1, -1},
		.folder = run->order->folder,
		.user = &user,
		.own_group = true,
		.dies_with_us = true,
		.held = true,
	};

	return subprocess_start(&options, &run->program);
}

struct error *capture_run_start(struct capture_run *run, const struct capture_order *order)
{
	bool starts_program = !order->pid;

	run->order = order;
	run->jit_maps = jit_maps_new(
		(struct jit_map_settings){.add_flags = starts_program, .ask_jvms = true});

	struct error *err = starts_program ? hold_program(run) : NULL;
	if (err)
		return err;
	vec_push(&run->target.pids, starts_program ? run->program.pid : (pid_t)order->pid);
	run->target.awaits_exec = starts_program;
	err = capture_start(&order->settings, &run->target, run->jit_maps, &run->capture);
	if (!err && starts_program)
		err = error_wrap(subprocess_release(&run->program), "%s", order->argv.items[0]);
	return err;
}

/* Returns its status. It is reaped last, so that its group's id cannot pass to a stranger. */
static int end_program(struct subprocess *program)
{
	if (program->pid <= 0)
		return NO_PROGRAM;
	kill(-program->pid, SIGTERM);
	poll(&(struct pollfd){program->pidfd, POLLIN}, 1, GRACE_MS);
	kill(-program->pid, SIGKILL);
	kill(program->pid, SIGKILL); /* it may have left its group */
	return subprocess_wait(program);
}

static struct error *explain_no_samples(const struct capture_order *order, bool has_exited,
					int status)
{
	if (has_exited && status != NO_PROGRAM)
		return error_new("no samples: %s exited at once, with status %d", order->name,
				 status);
	if (kinds[order->settings.kind].times_waits)
		return error_new("no samples: %s never waited; try a CPU capture", order->name);
	return error_new("no samples: %s used no CPU; an off-CPU capture shows what it waits for",
			 order->name);
}

struct error *capture_run_keep(struct capture_run *run, struct history *history,
			       char ret_id[static HISTORY_ID_SIZE])
{
	SCOPED(kind_profiles_deinit) struct kind_profiles result = {0};
	bool has_exited = poll(&(struct pollfd){capture_exit_fd(run->capture), POLLIN}, 1, 0) > 0;

	capture_finish(run->capture, &result);

	int status = end_program(&run->program);
	const struct profile *profile = result.of[run->order->settings.kind];
	if (!profile->total)
		return explain_no_samples(run->order, has_exited, status);

	AUTO(free) char *warning = xasprintf("the program exited with status %d", status);
	SCOPED(buffer_deinit) struct buffer pprof = {0};
	SCOPED(history_entry_deinit)
	struct history_entry entry = {.name = run->order->name,
				      .source = SOURCE_CAPTURE,
				      .warnings = has_exited && status > 0 ? warning : NULL};
	history_entry_describe(&entry, profile);
	pprof_encode_gzipped(&profile, 1, &pprof);

	struct error *err = history_add(history, &entry, buffer_span(&pprof));
	if (!err)
		memcpy(ret_id, entry.id, HISTORY_ID_SIZE);
	return err;
}

void capture_run_deinit(struct capture_run *run)
{
	capture_free(run->capture);
	end_program(&run->program);
	jit_maps_free(run->jit_maps);
	capture_target_deinit(&run->target);
}
