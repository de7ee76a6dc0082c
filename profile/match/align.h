/* Finds the functions of a source file in another version of it. */
#pragma once

#include "profile/match/catalog.h"

/* Sets the `match` of the entries of `own`, a file whose own `match` is set. */
void align_functions(const struct catalog_file *own);
