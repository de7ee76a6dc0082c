/* The folder that holds one run's results. */
#pragma once

#include "base/error.h"

/* Makes a new gather-YYYYMMDD-HHMMSS under `parent` (NULL: here), and that too if need be. */
struct error *run_folder_make(const char *parent, char **ret_path);

/* A file in it that has no name, and so vanishes when it is closed. */
struct error *run_folder_open_spool(const char *folder, int *ret_fd);
