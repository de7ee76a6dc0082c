/*
 * Writes the store. A folder has one writer at a time. While the disk is full or read-only,
 * intervals wait in memory, up to a bound, and are written once it recovers.
 */
#pragma once

#include "agent/store/retention.h"
#include "agent/view/settings.h"
#include "profile/profile.h"

/* All zeros gives the defaults. */
struct store_settings {
	const char *dir;
	uint64_t retain_ns;
	uint64_t max_bytes;
};

extern const struct option_table store_options; /* fills a struct store_settings */

const char *store_settings_dir(const struct store_settings *settings);

/* With the folders above it. One that exists is left as it is. */
struct error *store_make_folder(const char *dir);

/* Since the writer was opened. */
struct store_counts {
	uint64_t intervals, samples;		     /* written */
	uint64_t waiting_intervals, waiting_samples; /* for the disk, now */
	uint64_t dropped_intervals, dropped_samples; /* that could wait no longer */
	uint64_t failed_writes;
	uint64_t used_bytes, max_bytes;
	struct size_losses size_losses;
};

struct store_writer;

/* Makes the folder if need be. `view` shapes the derived files. Both must outlive the writer. */
struct error *store_writer_open(const struct store_settings *settings,
				const struct view_settings *view, struct store_writer **ret);

/*
 * Stores an interval under the start time of its CPU profile. Trouble with the disk
 * is logged when it begins and when it ends.
 */
void store_writer_add(struct store_writer *writer, const struct kind_profiles *interval);

/*
 * The work between intervals, of which the next begins at `now_ns`: retention, and starting
 * roll-ups and ageing, which go on in the background.
 */
void store_writer_tidy(struct store_writer *writer, uint64_t now_ns);

/* When this is readable, background work has a result, and store_writer_carry_on() is due. */
int store_writer_wake_fd(const struct store_writer *writer);
void store_writer_carry_on(struct store_writer *writer);

/* Carries on until no background work is left, or until a monotonic deadline. */
void store_writer_settle(struct store_writer *writer, uint64_t deadline_ns);

struct store_counts store_writer_counts(const struct store_writer *writer);

void store_writer_free(struct store_writer *writer);
DEFINE_AUTO(struct store_writer, store_writer_free)
