/* What all requests share. Each part is either fixed from the start or safe from any thread. */
#pragma once

#include <limits.h>
#include <semaphore.h>
#include <stdatomic.h>

#include "agent/web/http/listener.h"
#include "agent/web/server.h"

enum { HTTP_STATUS_LIMIT = 600 };

struct site {
	struct web_settings settings;	 /* with the defaults filled in */
	const struct web_daemon *daemon; /* or NULL */
	const char *store_dir;
	char *web_dir;
	char *token;
	char *run_root; /* its real path, or NULL */
	struct listener listener;
	char host_name[HOST_NAME_MAX + 1];

	struct history *history;
	struct capture_jobs *captures;
	struct debug_downloads *downloads; /* or NULL */

	int stop_fd;		/* becomes readable when the server stops */
	sem_t drawing_turns;	/* for reading the store and drawing */
	uint64_t drawing_bytes; /* the memory for one such turn */
	sem_t upload_turns;	/* for receiving and parsing */
	sem_t sampling_turns;	/* for waits on the daemon's samples */

	_Atomic uint64_t replies[HTTP_STATUS_LIMIT]; /* by status */
};
