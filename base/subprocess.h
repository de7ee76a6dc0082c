/* Other programs, started without a shell. */
#pragma once

#include "base/buffer.h"
#include "base/invoker.h"

struct subprocess_options {
	const char *const *argv;	/* ends with NULL; argv[0] is looked up on PATH */
	const char *const *environment; /* ends with NULL; NULL for ours */
	const int *stdio;		/* three descriptors, -1 for /dev/null; NULL for ours */
	const char *folder;		/* to run in, or NULL */
	const struct account *user;	/* to run as, or NULL */
	bool own_group;			/* so that kill(-pid) reaches its descendants */
	bool dies_with_us;		/* SIGKILL when the calling thread ends */
	bool held;			/* waits before exec, for subprocess_release() */

	/*
	 * As if our parent had started it: it inherits our other descriptors, ignored signals,
	 * signal mask and limit on open files, as they were when we started.
	 */
	bool transparent;
};

struct subprocess {
	pid_t pid;	/* 0 once reaped */
	int pidfd;	/* readable once it has exited */
	int control_fd; /* until it has been released */
};

/* When exec fails, the error has its errno in `code` (ENOENT: no such program). */
struct error *subprocess_start(const struct subprocess_options *options, struct subprocess *ret);

/* Lets a held process exec. Fails as subprocess_start() does, but without naming the program. If a
 * signal has ended it meanwhile, the code is EINTR and it is not yet reaped. */
struct error *subprocess_release(struct subprocess *process);

/* Reaps it, and returns its exit status as a shell would: 128 + N after signal N. */
int subprocess_wait(struct subprocess *process);

/* Kills and reaps it, unless that is done. All zeros is fine. */
void subprocess_deinit(struct subprocess *process);

struct subprocess_output {
	struct buffer out, err;
	int status;
};

/*
 * Runs a program on `input` and collects what it writes; `options->stdio` is not used. Past
 * `timeout_ns` (0 for none) it is killed, and the error's code is ETIMEDOUT.
 */
struct error *subprocess_run(const struct subprocess_options *options, struct span input,
			     uint64_t timeout_ns, struct subprocess_output *ret);

void subprocess_output_deinit(struct subprocess_output *output);
