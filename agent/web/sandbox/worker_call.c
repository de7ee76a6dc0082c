#include "agent/web/sandbox/worker_call.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>

#include "agent/web/sandbox/confine.h"
#include "agent/web/sandbox/worker.h"
#include "agent/web/site.h"
#include "base/clock.h"
#include "base/quantity.h"
#include "base/subprocess.h"

enum { MAX_MESSAGE_BYTES = 16 * 1024, STATUS_KILLED = 128 + SIGKILL };

/* The rest of our environment may hold secrets, or send a worker to a debuginfod server. */
static void pick_environment(text_vec *ret)
{
	for (char **each = environ; *each; each++)
		if (span_starts_with(span_of(*each), SPAN("PATH=")) ||
		    span_starts_with(span_of(*each), SPAN("HOME=")) || /* for perf's ~/.debug */
		    span_starts_with(span_of(*each), SPAN("TZ=")))
			vec_push(ret, *each);
	vec_push(ret, NULL);
}

/* It drops its privileges itself, after exec: nobody may be unable to run our file. */
static struct error *start_worker(const word_vec *arguments, const int *stdio,
				  struct subprocess *ret)
{
	SCOPED(vec_deinit) text_vec argv = {0};
	SCOPED(vec_deinit) text_vec environment = {0};

	vec_push(&argv, "/proc/self/exe");
	vec_push(&argv, WORKER_COMMAND);
	vec_foreach (word, arguments)
		vec_push(&argv, *word);
	vec_push(&argv, NULL);
	pick_environment(&environment);

	struct subprocess_options options = {
		argv.items, environment.items, stdio, .own_group = true, .dies_with_us = true,
	};
	return subprocess_start(&options, ret);
}

static struct error *await_exit(struct request *request, const struct worker_call *call,
				const struct subprocess *worker)
{
	struct pollfd ends[] = {{worker->pidfd, POLLIN}, {request->site->stop_fd, POLLIN}};

	poll(ends, ARRAY_SIZE(ends), poll_timeout_until(monotonic_ns() + call->timeout_ns));
	if (ends[0].revents)
		return NULL;
	kill(-worker->pid, SIGKILL);
	if (ends[1].revents)
		return request_fail(request, MHD_HTTP_SERVICE_UNAVAILABLE,
				    error_new("the server is stopping"));
	return error_new("%s took more than %s and was stopped; the command line has no such limit",
			 call->task, format_duration(call->timeout_ns).text);
}

/* Sorts what the worker said into warnings and, as the result, its last other line. */
static char *read_messages(int fd, struct buffer *warnings)
{
	char bytes[MAX_MESSAGE_BYTES];
	off_t end = lseek(fd, 0, SEEK_END);
	ssize_t size = pread(fd, bytes, sizeof(bytes),
			     end > MAX_MESSAGE_BYTES ? end - MAX_MESSAGE_BYTES : 0);
	struct span last = SPAN("");

	for (struct span rest = {bytes, size > 0 ? (size_t)size : 0}; rest.size;) {
		struct span line = span_cut(&rest, '\n');

		if (!span_drop_prefix(&line, SPAN("flameagent: ")))
			continue;
		if (span_drop_prefix(&line, SPAN("warning: ")))
			buffer_printf(warnings, "%s%.*s", warnings->size ? "\n" : "",
				      SPAN_ARG(line));
		else
			last = line;
	}
	return xasprintf("%.*s", SPAN_ARG(last));
}

static struct error *explain_failure(const struct worker_call *call, int status,
				     const char *message)
{
	if (!strcmp(message, "out of memory"))
		return error_new(
			"%s needs more than %s of memory; the command line has no such limit",
			call->task, format_size(CONFINED_MEMORY_BYTES).text);
	if (*message)
		return error_new("%s", message);
	return error_new("%s ended with status %d%s", call->task, status,
			 status == STATUS_KILLED ? ", most likely for lack of memory" : "");
}

struct error *worker_call(struct request *request, const struct worker_call *call,
			  struct worker_result *ret)
{
	AUTO(close) int output = memfd_create("output", MFD_CLOEXEC);
	AUTO(close) int messages = memfd_create("messages", MFD_CLOEXEC);
	SCOPED(subprocess_deinit) struct subprocess worker = {0};
	struct error *err;

	if (output < 0 || messages < 0 ||
	    (call->input_fd >= 0 && lseek(call->input_fd, 0, SEEK_SET) < 0))
		err = error_system(errno, "memfd_create");
	else
		err = start_worker(call->arguments, (int[]){call->input_fd, output, messages},
				   &worker);
	if (err)
		return request_fail(request, MHD_HTTP_INTERNAL_SERVER_ERROR,
				    error_wrap(err, "cannot start a worker"));

	err = await_exit(request, call, &worker);
	if (err)
		return err;

	int status = subprocess_wait(&worker);
	AUTO(free) char *message = read_messages(messages, &ret->warnings);
	if (status)
		return explain_failure(call, status, message);
	lseek(output, 0, SEEK_SET);
	ret->output_fd = TAKE_FD(output);
	return NULL;
}

void worker_result_deinit(struct worker_result *result)
{
	close_on_exit(&result->output_fd);
	buffer_deinit(&result->warnings);
}
