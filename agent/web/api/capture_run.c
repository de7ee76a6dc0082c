#include "agent/web/api/capture_run.h"

#include <poll.h>
#include <signal.h>

#include "agent/web/api/run_root.h"
#include "base/clock.h"
#include "render/pprof.h"

#define GRACE_NS (2 * NS_PER_SECOND)

enum { NO_PROGRAM = -1, STATUS_OF_SIGNALS = 128 };

void capture_order_deinit(struct capture_order *order)
{
	vec_deinit(&order->argv);
	capture_settings_deinit(&order->settings);
	interner_deinit(&order->texts);
}

static struct error *hold_program(struct capture_run *run)
{
	AUTO(close) int stderr_fd = -1;
	struct error *err = stderr_tail_open(&run->stderr_tail, &stderr_fd);
	if (err)
		return err;

	struct prepared_command command = jit_maps_prepare(run->jit_maps, run->order->argv.items);
	struct account user = run_root_account();
	struct subprocess_options options = {
		.argv = command.argv,
		.environment = command.environment,
		.stdio = (int[]){-1, -1, stderr_fd},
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
static int end_program(struct capture_run *run)
{
	struct subprocess *program = &run->program;

	if (program->pid <= 0)
		return NO_PROGRAM;
	kill(-program->pid, SIGTERM);
	stderr_tail_await(&run->stderr_tail, program->pidfd, monotonic_ns() + GRACE_NS);
	kill(-program->pid, SIGKILL);
	kill(program->pid, SIGKILL); /* it may have left its group */
	return subprocess_wait(program);
}

static char *describe_status(int status)
{
	const char *signal =
		status > STATUS_OF_SIGNALS ? strsignal(status - STATUS_OF_SIGNALS) : NULL;

	return signal ? xasprintf("status %d (%s)", status, signal)
		      : xasprintf("status %d", status);
}

/* The page shows what follows "ended with:" as the program's own words. */
static char *describe_crash(const struct capture_run *run, const char *status)
{
	AUTO(free) char *last_errors = stderr_tail_text(&run->stderr_tail);

	if (!last_errors)
		return xasprintf("the program exited with %s", status);
	return xasprintf("the program exited with %s; its standard error ended with:\n%s", status,
			 last_errors);
}

static struct error *explain_no_samples(const struct capture_order *order, const char *exit_status)
{
	if (exit_status)
		return error_new("no samples: %s exited at once, with %s", order->name,
				 exit_status);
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

	int status = end_program(run);
	AUTO(free)
	char *exit_status = has_exited && status != NO_PROGRAM ? describe_status(status) : NULL;
	const struct profile *profile = result.of[run->order->settings.kind];
	if (!profile->total)
		return explain_no_samples(run->order, exit_status);

	AUTO(free) char *warning = exit_status && status ? describe_crash(run, exit_status) : NULL;
	SCOPED(buffer_deinit) struct buffer pprof = {0};
	SCOPED(history_entry_deinit)
	struct history_entry entry = {
		.name = run->order->name, .source = SOURCE_CAPTURE, .warnings = warning};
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
	end_program(run);
	stderr_tail_deinit(&run->stderr_tail);
	jit_maps_free(run->jit_maps);
	capture_target_deinit(&run->target);
}
