/* What a reader of one format provides. import.c holds the table of them. */
#pragma once

#include "import/import.h"

/* How much of the input `detect` gets to see, at least, if there is that much. */
enum { IMPORT_HEAD_SIZE = 256 * 1024 };

/* Limits on what a file may describe. Inlining makes stacks deeper than those that we sample. */
enum { IMPORT_MAX_DEPTH = 8 * MAX_SAMPLED_DEPTH, IMPORT_MAX_NODES = 32 << 20 };

struct import_job {
	struct stream *in;
	const char *name; /* for warnings; the caller puts it in front of errors */
	const struct import_options *options;
};

struct import_format {
	const char *name;   /* for --input-format */
	bool has_one_event; /* so --event has nothing to choose from */
	bool (*detect)(struct span head);

	/*
	 * Errors give the line or offset. The caller refuses a profile with no samples, unless the
	 * reader knows why there are none and says so first.
	 */
	struct error *(*read)(const struct import_job *job, struct profile **ret);

	/* Optional: reads `path`, a folder, or sets *ret to NULL if it is not of this format. */
	struct error *(*read_folder)(const char *path, const struct import_options *options,
				     struct profile **ret);
};

/* Says, if --event was given, that it does nothing for this input. */
void import_ignore_event(const struct import_job *job);

extern const struct import_format import_format_perf_data;
extern const struct import_format import_format_pack;
extern const struct import_format import_format_jfr;
extern const struct import_format import_format_pprof;
extern const struct import_format import_format_gperftools;
extern const struct import_format import_format_pprof_text;
extern const struct import_format import_format_cpuprofile;
extern const struct import_format import_format_trace;
extern const struct import_format import_format_firefox;
extern const struct import_format import_format_speedscope;
extern const struct import_format import_format_v8_log;
extern const struct import_format import_format_julia;
extern const struct import_format import_format_bpftrace;
extern const struct import_format import_format_bcc;
extern const struct import_format import_format_dtrace;
extern const struct import_format import_format_jstack;
extern const struct import_format import_format_eu_stack;
extern const struct import_format import_format_gdb;
extern const struct import_format import_format_perf_script;
extern const struct import_format import_format_folded;
