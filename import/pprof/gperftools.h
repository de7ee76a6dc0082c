/* gperftools' CPU profile: stacks in machine words, then the process's mappings as text. */
#pragma once

#include "import/pprof/addresses.h"

/* Reads one from where the reader's input stands. A failure stays in the reader. */
void gperftools_read_cpu(struct text_reader *reader, struct addresses *addresses);
