/* One bound on the memory that a capture keeps, and the share of it that each use gets. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

enum budget {
	BUDGET_TABLES,	   /* unwind tables in the kernel */
	BUDGET_OWN_TABLES, /* and those for walks in userspace */
	BUDGET_SYMBOLS,
	BUDGET_ADDRESS_NAMES,
	BUDGET_PERF_MAPS,
	BUDGET_RUNTIME_NAMES,
	BUDGET_STACKS, /* of the open profiles */
	BUDGET_QUEUE,  /* between the drain and the recorder */
	BUDGET_COUNT,
};

/*
 * Before any thread starts. 0 for the usual total, or for the tables' usual share. A capture that
 * has an end may by default fill half of the cgroup's limit with its stacks.
 */
void budget_set(uint64_t total_bytes, uint64_t table_bytes, bool is_continuous);

uint64_t budget_bytes(enum budget budget);

/* Counts that something still needed was given up, and the first time warns. Safe from any thread.
 */
void budget_bind(enum budget budget);

uint64_t budget_bind_count(enum budget budget);

/* A stable name for metrics, such as "unwind_tables". */
const char *budget_key(enum budget budget);
