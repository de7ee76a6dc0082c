/*
 * Debug files from debuginfod, for the namer, which has no network. The server downloads them by
 * build id, never reads them, and links each from a folder of debug files. Safe from any thread.
 */
#pragma once

#include "base/span.h"

struct debug_downloads;

/* NULL if DEBUGINFOD_URLS is not set. */
struct debug_downloads *debug_downloads_new(const char *web_dir);
void debug_downloads_free(struct debug_downloads *downloads);

const char *debug_downloads_folder(const struct debug_downloads *downloads);

/*
 * Asks for those of these ids, in hex with spaces between them, that were not asked for lately.
 * Waits a few seconds at most; slower downloads go on. True if the folder has gained a file.
 */
bool debug_downloads_fetch(struct debug_downloads *downloads, struct span build_ids);
