/* What the store's folders and files are called. docs/store.md describes the same for users. */
#pragma once

#include "base/atomic_file.h"
#include "base/clock.h"
#include "base/error.h"
#include "base/span.h"
#include "base/vec.h"

enum { STORE_VERSION = 2 };
enum { TEN_MINUTES = 10 * 60, SECONDS_PER_HOUR = 60 * 60, SECONDS_PER_DAY = 24 * 60 * 60 };
enum { STORE_FOLDER_MODE = 0750, STORE_FILE_MODE = 0640 };

#define STORE_VERSION_FILE "FORMAT"
#define STORE_VERSION_LEAD "flameagent store "
#define STORE_CLOCK_FILE "CLOCK"
#define STORE_INDEX_FILE "totals.index"
#define STORE_LATEST "latest"
#define STORE_ENDING ".pb.gz"
#define STORE_LONGEST_INTERVAL_NS (SECONDS_PER_DAY * NS_PER_SECOND)

/* An interval that was cut late keeps its round end, and has samples from up to this much later. */
#define STORE_LONGEST_OVERRUN_NS NS_PER_SECOND

/* The files beside an interval's pprof, which are drawn from it. Ends with NULL. */
extern const char *const store_derived_endings[];

/*
 * YYYY-MM-DD/HHMMSS, with -2, -3... behind it for further intervals that began in that second. An
 * aged interval adds _HHMMSS, when the last of its members began, which is in the same hour.
 */
struct interval_name {
	uint64_t second;       /* since 1970 */
	uint32_t serial;       /* from 1 */
	uint32_t span_seconds; /* if aged, from its first second to its last, both included */
};

typedef VEC(struct interval_name) interval_name_vec;

/* Days since 1970. */
static inline uint64_t interval_day(struct interval_name name)
{
	return name.second / SECONDS_PER_DAY;
}

static inline bool interval_is_aged(struct interval_name name)
{
	return name.span_seconds;
}

static inline uint64_t interval_last_second(struct interval_name name)
{
	return name.second + name.span_seconds - interval_is_aged(name);
}

static inline bool interval_name_equal(struct interval_name a, struct interval_name b)
{
	return a.second == b.second && a.serial == b.serial && a.span_seconds == b.span_seconds;
}

/*
 * Whether `aged` holds the samples of `other`, which then is no part of the store any more. After a
 * step back of the clock, a new interval gets a serial that is too high to be covered.
 */
static inline bool interval_covers(struct interval_name aged, struct interval_name other)
{
	return interval_is_aged(aged) && !interval_name_equal(aged, other) &&
	       aged.second <= other.second &&
	       interval_last_second(other) <= interval_last_second(aged) &&
	       other.serial <= aged.serial;
}

/* The stretch of time that it was aged to, or 0. */
uint64_t interval_step_ns(struct interval_name name, uint64_t duration_ns);

/* Files are found by name, so the name decides the second and the content adds the fraction. */
static inline uint64_t interval_start_ns(struct interval_name name, uint64_t recorded_ns)
{
	return name.second * NS_PER_SECOND + recorded_ns % NS_PER_SECOND;
}

/* A number that tells the intervals of one day apart. */
static inline uint64_t interval_key(struct interval_name name)
{
	return (uint64_t)name.span_seconds << 49 | name.second % SECONDS_PER_DAY << 32 |
	       name.serial;
}

/* Takes HHMMSS[-N][_HHMMSS] off the front of `text`. */
bool interval_name_take(struct span *text, uint64_t day, struct interval_name *ret);

/* The caller frees these. */
char *interval_stem(struct interval_name name);
char *interval_path(const char *dir, struct interval_name name, const char *ending);
char *store_day_path(const char *dir, uint64_t day, const char *file);

/* Refuses a store of a version that we do not know. A folder with no version yet is fine. */
struct error *store_check_version(const char *dir);

struct error *store_write_version(const char *dir);

/* Appends the days that have a folder, oldest first. A missing `dir` has none. */
struct error *store_list_days(const char *dir, u64_vec *ret);

/* Whether anything has the name of its pprof. */
bool interval_exists(const char *dir, struct interval_name name);

/* 0 unless it is a regular file. */
uint64_t store_file_size(const char *path);
uint64_t interval_size(const char *dir, struct interval_name name, const char *ending);

typedef void store_entry_visitor(void *context, const char *name);

/* Visits the names in a folder. One that is missing, or is no folder, has none. */
struct error *store_visit_folder(const char *path, store_entry_visitor *visit, void *context);

/* Each replaces a file atomically, and syncs it. */
struct error *store_begin_file(const char *path, struct atomic_file **ret);
struct error *store_write_file(const char *path, struct span content);
struct error *store_link_file(const char *source, const char *path);
