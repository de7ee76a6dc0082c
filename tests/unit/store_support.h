/* A store in a scratch folder, and intervals of one minute to fill it with. */
#pragma once

#include "agent/store/file.h"
#include "agent/store/reader.h"
#include "agent/store/writer.h"
#include "tests/unit/unit.h"

#define MINUTE_NS (60 * NS_PER_SECOND)
#define PERIOD_NS (10 * NS_PER_MS)
#define STORE "store"

extern const struct view_settings plain_view;
extern const struct store_detail from_intervals, from_rollups;

/* When it starts. Minute 0 is 2026-01-31T23:00:00Z. */
uint64_t minute(uint64_t number);

struct profile *one_minute(uint64_t start_ns, uint64_t value);

/* Minute N has N + 1 samples, and every third also 1,000 microseconds off CPU. */
void add_minutes(struct store_writer *writer, uint64_t first, uint64_t end);

/* The same with a writer of its own. */
void fill(struct store_settings settings, uint64_t first, uint64_t end);

/* What those minutes hold. */
uint64_t samples_of(uint64_t first, uint64_t end);

/* The total. */
uint64_t query(uint64_t from_ns, uint64_t to_ns, bool off_cpu, struct store_detail detail);

size_t count_files(const char *pattern);

/* As --max-size counts them. */
uint64_t stored_bytes(void);

/* For cmocka: the first two go around a group, and the last follows each test. */
int enter_store_folder(void **state);
int leave_store_folder(void **state);
int remove_store(void **state);

#define STORE_TEST(test) cmocka_unit_test_teardown(test, remove_store)
