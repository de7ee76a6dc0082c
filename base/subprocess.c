#include "base/subprocess.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/close_range.h>
#include <poll.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/pidfd.h"
#include "base/quantity.h"

enum { EXEC_FAILED = 127, SIGNAL_STATUS_BASE = 128 };

/* What our parent gave us, for transparent children. */
static struct {
	sigset_t blocked, ignored;
	struct rlimit open_files;
} inherited;

__attribute__((constructor)) static void remember_inheritance(void)
{
	sigprocmask(SIG_BLOCK, NULL, &inherited.blocked);
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;

		if (sigaction(number, NULL, &action) == 0 && action.sa_handler == SIG_IGN)
			sigaddset(&inherited.ignored, number);
	}
	getrlimit(RLIMIT_NOFILE, &inherited.open_files);

	/* An ignored SIGCHLD would throw our children's exit statuses away. */
	signal(SIGCHLD, SIG_DFL);
}

/* From here to run_child(): between fork and exec, so nothing may allocate or lock. */

static void reset_signals(bool transparent)
{
	sigset_t none;

	sigemptyset(&none);
	for (int number = 1; number < NSIG; number++)
		signal(number,
		       transparent && sigismember(&inherited.ignored, number) ? SIG_IGN : SIG_DFL);
	sigprocmask(SIG_SETMASK, transparent ? &inherited.blocked : &none, NULL);
}

static bool redirect(const int *stdio)
{
	int copies[3];

	/* Copied out of the way first: one of them may itself be 0, 1 or 2. */
	for (int i = 0; i < 3; i++) {
		int fd = stdio[i] >= 0 ? stdio[i] : open("/dev/null", O_RDWR | O_CLOEXEC);

		copies[i] = fcntl(fd, F_DUPFD_CLOEXEC, 3);
	}
	for (int i = 0; i < 3; i++)
		if (dup2(copies[i], i) < 0)
			return false;
	return true;
}

static bool become(const struct account *user)
{
	return user->uid == geteuid() ||
	       (setgroups(0, NULL) == 0 && setgid(user->gid) == 0 && setuid(user->uid) == 0);
}

static bool prepare_child(const struct subprocess_options *options)
{
	if (!options->transparent) {
		syscall(__NR_close_range, 3, ~0U, CLOSE_RANGE_CLOEXEC);
		prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0);
	}
	if ((options->own_group && setpgid(0, 0) < 0) ||
	    (options->stdio && !redirect(options->stdio)) ||
	    (options->user && !become(options->user)) ||
	    (options->folder && chdir(options->folder) < 0) ||
	    (options->dies_with_us && prctl(PR_SET_PDEATHSIG, SIGKILL) < 0))
		return false;
	setrlimit(RLIMIT_NOFILE, &inherited.open_files);
	reset_signals(options->transparent);
	return true;
}

_Noreturn static void run_child(const struct subprocess_options *options, int control_fd)
{
	char go;

	if (prepare_child(options)) {
		if (TEMP_FAILURE_RETRY(read(control_fd, &go, 1)) != 1)
			_exit(EXEC_FAILED);
		execvpe(options->argv[0], (char *const *)options->argv,
			options->environment ? (char *const *)options->environment : environ);
	}

	int code = errno;
	send(control_fd, &code, sizeof(code), MSG_NOSIGNAL);
	_exit(EXEC_FAILED);
}

struct error *subprocess_start(const struct subprocess_options *options, struct subprocess *ret)
{
	int control[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, control) < 0)
		return error_system(errno, "%s", options->argv[0]);

	AUTO(close) int ours = control[0];
	pid_t pid = fork();
	if (pid == 0) {
		close(ours);
		run_child(options, control[1]);
	}

	int code = errno;
	close(control[1]);
	if (pid < 0)
		return error_system(code, "%s", options->argv[0]);

	*ret = (struct subprocess){pid, pidfd_of(pid), TAKE_FD(ours)};
	if (ret->pidfd < 0) {
		code = errno;
		subprocess_deinit(ret);
		return error_system(code, "%s: pidfd_open, which needs Linux 5.3",
				    options->argv[0]);
	}
	return options->held ? NULL : error_wrap(subprocess_release(ret), "%s", options->argv[0]);
}

struct error *subprocess_release(struct subprocess *process)
{
	AUTO(close) int control_fd = TAKE_FD(process->control_fd);
	int code;

	bool was_waiting = send(control_fd, "", 1, MSG_NOSIGNAL) == 1;
	if (TEMP_FAILURE_RETRY(read(control_fd, &code, sizeof(code))) !=
	    sizeof(code)) /* exec closes it */
		return was_waiting ? NULL : error_system(EINTR, "cannot start");
	subprocess_wait(process);
	return error_system(code, "cannot start");
}

int subprocess_wait(struct subprocess *process)
{
	int status = 0;

	TEMP_FAILURE_RETRY(waitpid(process->pid, &status, 0));
	close_on_exit(&process->pidfd);
	close_on_exit(&process->control_fd);
	*process = (struct subprocess){.pidfd = -1, .control_fd = -1};
	return WIFSIGNALED(status) ? SIGNAL_STATUS_BASE + WTERMSIG(status) : WEXITSTATUS(status);
}

void subprocess_deinit(struct subprocess *process)
{
	if (process->pid <= 0)
		return;
	kill(process->pid, SIGKILL);
	subprocess_wait(process);
}

static struct error *read_back(int fd, struct buffer *out)
{
	lseek(fd, 0, SEEK_SET);
	return buffer_read_fd(out, fd, SIZE_MAX);
}

struct error *subprocess_run(const struct subprocess_options *options, struct span input,
			     uint64_t timeout_ns, struct subprocess_output *ret)
{
	/* Files in memory, since pipes in both directions could block each other. */
	AUTO(close) int in = memfd_create("stdin", MFD_CLOEXEC);
	AUTO(close) int out = memfd_create("stdout", MFD_CLOEXEC);
	AUTO(close) int errors = memfd_create("stderr", MFD_CLOEXEC);
	if (in < 0 || out < 0 || errors < 0 ||
	    pwrite(in, input.data, input.size, 0) != (ssize_t)input.size)
		return error_system(errno, "%s", options->argv[0]);

	struct subprocess_options redirected = *options;
	redirected.stdio = (int[]){in, out, errors};

	SCOPED(subprocess_deinit) struct subprocess process = {0};
	struct error *err = subprocess_start(&redirected, &process);
	if (err)
		return err;

	uint64_t deadline_ns = monotonic_ns() + timeout_ns;
	struct pollfd end = {.fd = process.pidfd, .events = POLLIN};
	if (timeout_ns && TEMP_FAILURE_RETRY(poll(&end, 1, poll_timeout_until(deadline_ns))) == 0) {
		err = error_new("%s: took more than %s", options->argv[0],
				format_duration(timeout_ns).text);
		err->code = ETIMEDOUT;
		return err;
	}

	ret->status = subprocess_wait(&process);
	err = read_back(out, &ret->out);
	return err ? err : read_back(errors, &ret->err);
}

void subprocess_output_deinit(struct subprocess_output *output)
{
	buffer_deinit(&output->out);
	buffer_deinit(&output->err);
}
