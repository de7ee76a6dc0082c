/* Which option needs (agent/option_needs.h) an input meets, by its format. */
#pragma once

#include "import/import.h"

/* These look only if a reading option is set that has needs. */
unsigned stream_needs_met(struct stream *in, const struct import_options *options);

/* A pipe cannot be read twice, so it is taken to meet them all, as is a folder. */
unsigned files_needs_met(const text_vec *paths, const struct import_options *options);
