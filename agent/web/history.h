/*
 * The uploads and captures that the page keeps. Each is two files in one folder: ID.pb.gz, the
 * profile, and ID.json, what is listed about it. The second is written last and removed first, so
 * an entry is whole or absent. docs/web.md describes the format. Safe from any thread.
 */
#pragma once

#include "base/json_writer.h"
#include "profile/profile.h"

enum { HISTORY_ID_SIZE = 17, HISTORY_LONGEST_NAME = 255 };

#define SOURCE_UPLOAD "upload"
#define SOURCE_CAPTURE "capture"

struct history_entry {
	char id[HISTORY_ID_SIZE];
	const char *name;
	const char *source;
	const char *date; /* ISO 8601 in UTC, to the millisecond, so that it sorts as text */
	uint64_t samples; /* the total, in `unit` */
	const char *unit;
	const char *summary;
	const char *warnings; /* one a line */

	struct interner texts; /* holds those of the above that are not borrowed */
};

typedef VEC(struct history_entry) history_entry_vec;

/* Sets `samples`, `unit` and `summary`. */
void history_entry_describe(struct history_entry *entry, const struct profile *profile);

/* Fields that are unset are left out. */
void history_entry_to_json(const struct history_entry *entry, struct json_writer *out);
struct error *history_entry_from_json(struct span json, struct history_entry *ret);

void history_entry_deinit(struct history_entry *entry);
void history_entry_vec_deinit(history_entry_vec *entries);

struct error *history_check_name(const char *name);

struct history;

/* Makes the folder if need be. */
struct error *history_open(const char *dir, struct history **ret);
void history_free(struct history *history);

/* Gives the entry its id and date, and stores it. */
struct error *history_add(struct history *history, struct history_entry *entry,
			  struct span gzipped_pprof);

/* Newest first. A damaged entry is skipped with a warning. */
struct error *history_list(struct history *history, history_entry_vec *ret);

/* From here on, an unknown id is an error with the code ENOENT. */
struct error *history_get(struct history *history, const char *id, struct history_entry *ret);
struct error *history_open_profile(struct history *history, const char *id, int *ret_fd);
struct error *history_rename(struct history *history, const char *id, const char *name);
struct error *history_remove(struct history *history, const char *id);
