/* What a pprof says of itself: its sample types, its time span, and the comments that we write. */
#pragma once

#include "import/import.h"
#include "import/pprof/tables.h"

/* The sample type to read. The error's code is ENODATA if --event names one that it lacks. */
struct error *pprof_choose_column(const struct pprof_tables *tables,
				  const struct import_options *options, size_t *ret);

/* Gives a new profile the metric, time span, losses and resolution of that column. */
void pprof_read_facts(const struct pprof_tables *tables, size_t column, bool keeps_times,
		      struct profile *profile);

/* Whether flameagent wrote it, so that its private fields can be read. */
bool pprof_is_ours(const struct pprof_tables *tables);
