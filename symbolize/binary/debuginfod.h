/* Debug files from the servers in DEBUGINFOD_URLS, fetched in the background into their cache. */
#pragma once

#include "base/span.h"

struct download;

/* Whether any server is set. */
bool download_is_possible(void);

/* NULL if no server is set or the id is empty. */
struct download *download_start(struct span build_id);

/* Cancels it if need be. */
void download_free(struct download *download);

bool download_is_done(const struct download *download);

/* Waits for a few seconds at most, and all calls of one minute share those. True if it is done. */
bool download_wait(struct download *download);

/* The file of a download that is done, or -1 if no server has it. The download keeps it. */
int download_fd(const struct download *download);
