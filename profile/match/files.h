/* Finds each source file of one profile in another, where it may lie elsewhere. */
#pragma once

#include "profile/match/catalog.h"

/* Sets the `match` of the files of `own`. Only releases of one file share a match. */
void match_files(struct catalog *own, const struct catalog *model);
