/* How this host's user gets the names of a stripped binary. */
#pragma once

#include "base/span.h"

/*
 * The step, as in "install libc6-dbg". A package is named only if its file has that build id, which
 * is in hex. The caller frees it.
 */
char *debug_package_advice(struct span path, struct span build_id);
