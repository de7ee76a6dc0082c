/* Which intervals a day holds, also while it is being aged. */
#pragma once

#include "agent/store/file.h"

/* Appends the day's intervals, oldest first, without those that an aged one covers. */
struct error *store_list_day(const char *dir, uint64_t day, interval_name_vec *ret);

/* The same, but it appends the covered ones to `ret_covered`. */
struct error *store_list_whole_day(const char *dir, uint64_t day, interval_name_vec *ret,
				   interval_name_vec *ret_covered);

/* The highest serial in that second that an aged interval covers, or 0. */
uint32_t store_covered_serial(const char *dir, uint64_t second);

/* For an interval that was listed and is gone now: whether an aged one covers it. */
bool interval_was_aged(const char *dir, struct interval_name name);
