/*
 * The files under web/, which only their owner may read. What root makes goes to the owner of the
 * folder above, so that `sudo flameagent serve` does not lock the service out of its own store.
 */
#pragma once

#include "base/error.h"
#include "base/span.h"

/* One that exists is left as it is. */
struct error *private_folder_make(const char *path);

/* Atomically, and through to the disk. */
struct error *private_file_write(const char *path, struct span content);
