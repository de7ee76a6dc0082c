/* Shows a file to the user. */
#pragma once

#include <stdbool.h>

#include "base/error.h"

/* Whether someone is there to see it: we run on a terminal, and there is a display. */
bool browser_is_at_hand(void);

/* Through $BROWSER or xdg-open, as the user who called sudo. A browser that stays is left running.
 */
struct error *browser_open(const char *path);
