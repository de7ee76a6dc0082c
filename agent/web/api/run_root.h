/* Which programs a request may start, and as whom. */
#pragma once

#include "base/error.h"
#include "base/invoker.h"

/* The folder's real path, which the caller frees. */
struct error *run_root_resolve(const char *dir, char **ret);

/* The real path of `program`, a file under `root` once links are followed. The caller frees it. */
struct error *run_root_find(const char *root, const char *program, char **ret);

bool is_node_script(const char *path);

/* The user who started us, through sudo or not. Never root: nobody takes its place. */
struct account run_root_account(void);
