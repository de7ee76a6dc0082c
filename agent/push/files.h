/* Pushing files, for `flameagent push`. */
#pragma once

#include "agent/push/settings.h"
#include "import/import.h"

/* All zeros gives the defaults. */
struct file_push_settings {
	uint64_t at_ns;	       /* the time to give the profiles, instead of their own */
	uint64_t duration_ns;  /* of files that do not say; 0 for their CPU time */
	uint64_t frequency_hz; /* of samples whose file does not say */
	uint64_t patience_ns;
};

extern const struct option_table file_push_options; /* fills a struct file_push_settings */

/* A file that fails does not stop the others, unless the server cannot be reached. */
struct error *push_files(const text_vec *paths, const struct push_settings *server,
			 const struct file_push_settings *settings,
			 const struct import_options *reading);
