/* Gives up this process's powers for good, before it looks at bytes from a request. */
#pragma once

#include <stdint.h>

#include "base/error.h"
#include "base/invoker.h"

#define CONFINED_MEMORY_BYTES (UINT64_C(2) << 30)

/* nobody:nogroup, as Linux itself numbers an unknown user. */
#define ACCOUNT_NOBODY ((struct account){65534, 65534})

/*
 * Root becomes nobody. All get a memory limit and lose their capabilities, except, with
 * `keeps_read_access`, the one that lets them read other users' files.
 */
struct error *confine_drop_powers(bool keeps_read_access);

/*
 * From here on the process can only compute, use the descriptors that it has, and read the files
 * under `readable_folder`, which may be NULL.
 */
struct error *confine_seal(const char *readable_folder);

/* The same, but it can open any file for reading. This needs no Landlock. */
struct error *confine_seal_reader(void);
