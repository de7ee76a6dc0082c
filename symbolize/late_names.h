/* Names frames after the event, from files that were not at hand when the profile was made. */
#pragma once

#include "symbolize/naming.h"

/*
 * Replaces `*profile` if some module has a better source of names now. A file is used only if it
 * has the module's build id, or where there is none, if it lies under --symfs. It waits on those
 * files.
 */
void late_names_add(struct profile **profile, const struct naming_options *options);
