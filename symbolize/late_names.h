/* Names frames after the event, from files that were not at hand when the profile was made. */
#pragma once

#include "symbolize/naming.h"

/*
 * Replaces `*profile` if some module has a better source of names now. A file is used only if it
 * has the module's build id, or where there is none, if it lies under --symfs. A module whose
 * own path does not answer is passed over.
 */
void late_names_add(struct profile **profile, const struct naming_options *options);

/* The same for a process that may start no thread. It waits on every file. */
void late_names_add_in_place(struct profile **profile, const struct naming_options *options);
