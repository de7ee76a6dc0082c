#include "agent/capture/commands.h"

#include "base/alloc.h"
#include "symbolize/target/job.h"
#include "symbolize/target/proc.h"

enum { LONGEST_COMMAND = 4096 };

/* They lie in the process's memory. */
struct read_job {
	struct job job;
	pid_t pid;
	char text[LONGEST_COMMAND + 1];
};

static void run_read(struct job *base)
{
	struct read_job *job = (struct read_job *)base;

	process_read_command(job->pid, job->text, sizeof(job->text));
}

static char *read_command(pid_t pid)
{
	SCOPED(job_release) struct read_job *job = xmalloc(sizeof(*job));

	*job = (struct read_job){{run_read, .resource = resource_of_process(pid)}, pid};
	return xstrdup(job_call(&job->job) ? job->text : "");
}

struct span commands_of(struct commands *commands, const struct space *space)
{
	uint64_t serial = space_serial(space);
	char *text = idmap_get_pointer(&commands->latest, serial)
			     ?: idmap_get_pointer(&commands->earlier, serial);

	/* Inside exec, there are none yet. */
	if ((!text || !*text) && !space_has_ended(space)) {
		free(text);
		text = read_command(space_pid(space));
	}
	idmap_put_pointer(&commands->latest, serial, text);
	idmap_put_pointer(&commands->earlier, serial, NULL);
	return span_of(text);
}

void commands_trim(struct commands *commands)
{
	idmap_foreach (entry, &commands->earlier)
		free(idmap_pointer(entry));
	idmap_deinit(&commands->earlier);
	commands->earlier = commands->latest;
	commands->latest = (struct idmap){0};
}

void commands_deinit(struct commands *commands)
{
	commands_trim(commands);
	commands_trim(commands);
}
