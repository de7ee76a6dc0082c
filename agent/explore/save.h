/* Writes the selection to a file, as `convert` would with the same options. */
#pragma once

#include "agent/explore/session.h"

/* These give a path that the caller frees. The second reads a leading ~/ as a shell does. */
char *save_suggest_path(const struct session *session, const char *format_name);
char *save_expand_path(const char *typed);

/* Why the file could not be written, which it leaves as it is. */
struct error *save_check(const struct session *session, const char *path);

/* Says how it went in the session's notice. */
void save_selection(struct session *session, const char *path);
