/*
 * What a perf.data file says about its records: the events, and the "features" that describe the
 * machine. A file has them in sections around its records, and a pipe in records of their own.
 * The layouts are in the kernel's tools/perf/Documentation/perf.data-file-format.txt.
 */
#pragma once

#include "import/perf/events.h"
#include "symbolize/process/tracker.h"

#define PERF_MAGIC "PERFILE2"
#define PERF_MAGIC_SWAPPED "2ELIFREP"

enum { PERF_MAX_EVENTS = 65536, PERF_MAX_METADATA_SIZE = 64 << 20 };

/* The records that perf itself writes, beside the kernel's. */
enum {
	PERF_USER_RECORD_FIRST = 64,
	PERF_USER_RECORD_ATTR = 64,
	PERF_USER_RECORD_TRACING_DATA = 66,
	PERF_USER_RECORD_BUILD_ID = 67,
	PERF_USER_RECORD_FINISHED_ROUND = 68,
	PERF_USER_RECORD_AUXTRACE = 71,
	PERF_USER_RECORD_EVENT_UPDATE = 78,
	PERF_USER_RECORD_FEATURE = 80,
	PERF_USER_RECORD_COMPRESSED = 81,
	PERF_USER_RECORD_COMPRESSED2 = 83,
};

struct perf_metadata {
	/* Set by the caller, and told of what the header says. */
	struct perf_events *events;
	struct tracker *tracker;

	VEC(struct perf_event_attr) attrs; /* numbered like the events */
	struct idmap events_by_id;

	bool is_pipe;
	uint64_t data_offset;
	uint64_t data_size; /* 0 in a pipe, and if perf was killed */
	uint64_t features;  /* those still to be read, as bits */

	bool is_foreign;	  /* its registers are neither x86-64's nor arm64's */
	bool is_part_of_folder;	  /* perf record --threads */
	bool is_from_stat;	  /* perf stat record */
	uint64_t clock_offset_ns; /* from its times to those since 1970; 0 when unknown */
};

/* Reads up to the first record, and the features too if the input can seek. */
struct error *perf_metadata_read(struct perf_metadata *metadata, struct stream *in);

/* After the last record: reads the features, if they could not be reached before. */
void perf_metadata_read_trailer(struct perf_metadata *metadata, struct stream *in);

/* Takes in one of perf's own records. Those that say nothing of use are ignored. */
struct error *perf_metadata_apply(struct perf_metadata *metadata, struct span record);

/* The number of the event that wrote one of the kernel's records. False if it is none of them. */
bool perf_metadata_find_event(const struct perf_metadata *metadata, struct span record,
			      uint32_t *ret);

void perf_metadata_deinit(struct perf_metadata *metadata);
