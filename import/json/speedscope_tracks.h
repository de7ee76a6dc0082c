/*
 * speedscope's own format, as it lies in the file: a table of frames, and profiles that are lists
 * of stacks with weights ("sampled") or of frames being opened and closed ("evented"). py-spy and
 * rbspy put the table last, so stacks are built of frame numbers.
 */
#pragma once

#include "import/json/document.h"

enum measure { MEASURE_SAMPLES, MEASURE_TIME, MEASURE_BYTES, MEASURE_COUNT };

struct unit {
	const char *name;
	enum measure measure;
	double scale; /* for time, to nanoseconds */
};

/* One of the file's profiles. */
struct track {
	const struct unit *unit;
	labels_id labels;
	bool is_evented;
	double start, end;
};

/* All that a track has of one stack. */
struct tally {
	stack_id stack;
	uint32_t track;
	uint64_t count;
	double weight;

	/* Once it is in the profile. */
	uint32_t sample;
	uint64_t value, timed_value;
	double timed_weight;
};

/* A stretch of a track's timeline. A sampled track's are counted from its start. */
struct stretch {
	uint32_t tally;
	double start, weight;
};

struct listed_frame {
	string_id name, file;
	uint32_t line, column;
};

struct speedscope_file {
	bool is_from_rbspy, is_ours;

	VEC(struct listed_frame) frames;
	struct profile *tree; /* its frame ids are numbers in `frames` */
	VEC(struct track) tracks;
	VEC(struct tally) tallies;
	VEC(struct stretch) stretches; /* only if times are kept */

	double common_weight; /* of all samples: 0 before the first, NAN if they differ */

	/* One more than the highest frame number in use, and where it was first met. */
	size_t frames_needed, needing_track;
};

/* String and label ids are those of the profile of `text`. A failure stays in `json`. */
void speedscope_file_read(struct speedscope_file *file, struct json *json,
			  struct text_reader *text);
void speedscope_file_deinit(struct speedscope_file *file);
