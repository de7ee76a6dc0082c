/* What the pprof reader and writer agree on: profile.proto's field numbers, and our additions. */
#pragma once

#include "profile/profile.h"

enum {
	PPROF_SAMPLE_TYPE = 1,
	PPROF_SAMPLE = 2,
	PPROF_MAPPING = 3,
	PPROF_LOCATION = 4,
	PPROF_FUNCTION = 5,
	PPROF_STRING = 6,
	PPROF_TIME_NANOS = 9,
	PPROF_DURATION_NANOS = 10,
	PPROF_PERIOD_TYPE = 11,
	PPROF_PERIOD = 12,
	PPROF_COMMENT = 13,
	PPROF_DEFAULT_SAMPLE_TYPE = 14,
	PPROF_LAST_FIELD = 15,
};

enum { PPROF_VALUE_TYPE = 1, PPROF_VALUE_UNIT = 2 };
enum { PPROF_SAMPLE_LOCATION = 1, PPROF_SAMPLE_VALUE = 2, PPROF_SAMPLE_LABEL = 3 };
enum { PPROF_LABEL_KEY = 1, PPROF_LABEL_TEXT = 2, PPROF_LABEL_NUMBER = 3 };

/* The first field of a mapping, a location and a function. */
enum { PPROF_ID = 1 };

/* The number of the one field that we add to a mapping, a location and a sample. */
enum { PPROF_OUR_FIELD = 100 };

enum {
	PPROF_MAPPING_START = 2,
	PPROF_MAPPING_LIMIT = 3,
	PPROF_MAPPING_OFFSET = 4,
	PPROF_MAPPING_FILE = 5,
	PPROF_MAPPING_BUILD_ID = 6,
	PPROF_MAPPING_HAS_FUNCTIONS = 7,
	PPROF_MAPPING_HAS_FILES = 8,
	PPROF_MAPPING_HAS_INLINES = 10,

	/* Ours: the ELF address of its start, which is that of a page, plus its enum name_level. */
	PPROF_MAPPING_ORIGIN = PPROF_OUR_FIELD,
	PPROF_ORIGIN_LEVEL_MASK = 0xfff,
};

enum {
	PPROF_LOCATION_MAPPING = 2,
	PPROF_LOCATION_ADDRESS = 3,
	PPROF_LOCATION_LINE = 4,

	/* Ours: the ELF address at which its function starts, if that has no name. */
	PPROF_LOCATION_FUNCTION_START = PPROF_OUR_FIELD,
};

/*
 * Ours, in the last sample of a profile: the times of all its samples, as a message of packed
 * lists. Lists compress better than a field in each sample would. And they are not a field of the
 * file's own, which our first release would take for a sign that a small file is no pprof.
 */
enum { PPROF_SAMPLE_TIMES = PPROF_OUR_FIELD };

enum {
	PPROF_TIMES_COUNTS = 1,	 /* by sample: how many times it has. The others are by time */
	PPROF_TIMES_STEPS = 2,	 /* in ms, from the sample's time before, or from the start */
	PPROF_TIMES_MORE_MS = 3, /* left out if all are 0 */
	PPROF_TIMES_VALUES = 4,	 /* less one, in the first sample type; left out if all are 0 */
	PPROF_TIMES_LIST_COUNT = 4,
};

enum { PPROF_LINE_FUNCTION = 1, PPROF_LINE_NUMBER = 2 };
enum {
	PPROF_FUNCTION_NAME = 2,
	PPROF_FUNCTION_SYSTEM_NAME = 3,
	PPROF_FUNCTION_FILE = 4,
	PPROF_FUNCTION_START_LINE = 5
};

/* The most frames that we put in one location: a function and those inlined into it. */
enum { PPROF_FRAMES_PER_LOCATION = 64 };

/*
 * What profile.proto has no field for goes into comments, which pprof hides when they start with #.
 * The first marks a file as ours. The others are "#flameagent:SAMPLE_TYPE:KEY=VALUE".
 */
#define PPROF_MARK "#flameagent"
#define PPROF_KEY_GROUP_BY "group_by"
#define PPROF_KEY_UNRECORDED "unrecorded_ns"
#define PPROF_KEY_LOSS "loss."
#define PPROF_KEY_GRAIN "grain"
#define PPROF_KEY_STEP "step_ns"
#define PPROF_KEY_TIME_STEP "time_step_ms"

/* A function's system name is its name and this ending, unless it is native. */
static inline struct span pprof_kind_ending(enum frame_kind kind)
{
	static const char *const endings[FRAME_KIND_COUNT] = {
		[FRAME_KERNEL] = "_[k]",      [FRAME_JIT] = "_[j]",  [FRAME_INLINED] = "_[i]",
		[FRAME_INTERPRETED] = "_[p]", [FRAME_GC] = "_[g]",   [FRAME_TRUNCATED] = "_[t]",
		[FRAME_GROUP] = "_[r]",	      [FRAME_MARK] = "_[m]",
	};

	return span_of(endings[kind]);
}
