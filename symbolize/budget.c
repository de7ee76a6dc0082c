#include "symbolize/budget.h"

#include <stdatomic.h>
#include <sys/param.h>

#include "base/log.h"
#include "base/memory_limit.h"
#include "base/quantity.h"

#define MIB (UINT64_C(1) << 20)
#define BASE_TOTAL (256 * MIB)
#define TOTAL_PER_CPU (4 * MIB)

enum { SHARES = 32, TABLES_PER_OWN = 4 };

static const struct {
	const char *key;
	uint64_t shares;
	const char *content, *consequence; /* no warning where it only costs a little time */
} budgets[BUDGET_COUNT] = {
	[BUDGET_TABLES] = {"unwind_tables", 4, "unwind tables", "some are loaded over and over"},
	[BUDGET_OWN_TABLES] = {"own_unwind_tables", 1},
	[BUDGET_SYMBOLS] = {"symbols", 2, "symbol tables", "some are read again for each profile"},
	[BUDGET_ADDRESS_NAMES] = {"address_names", 1},
	[BUDGET_PERF_MAPS] = {"perf_maps", 4, "the names from perf maps",
			      "the oldest are read again or lost"},
	[BUDGET_RUNTIME_NAMES] = {"runtime_names", 4, "the names of runtimes' frames",
				  "some are read again"},
	[BUDGET_STACKS] = {"stacks", 12, "the stacks of one profile",
			   "rare ones are thinned, as by a lower rate"},
	[BUDGET_QUEUE] = {"queue", 4, "samples that wait to be recorded",
			  "stacks that need a copy are cut"},
};

/* Reading a recording sets neither. */
static uint64_t total = 2 * BASE_TOTAL, tables, stacks;
static _Atomic uint64_t bind_counts[BUDGET_COUNT];

/* Half of the cgroup's limit, and no more than the number of CPUs calls for. */
static uint64_t usual_total(void)
{
	return MIN(memory_limit_bytes() / 2,
		   BASE_TOTAL + TOTAL_PER_CPU * (uint64_t)(sysconf(_SC_NPROCESSORS_ONLN) / 8 * 8));
}

void budget_set(uint64_t total_bytes, uint64_t table_bytes, bool is_continuous)
{
	total = total_bytes ?: usual_total();
	tables = table_bytes;
	stacks = total_bytes || is_continuous ? 0 : memory_limit_bytes() / 2;
}

uint64_t budget_bytes(enum budget budget)
{
	if (tables && budget == BUDGET_TABLES)
		return tables;
	if (tables && budget == BUDGET_OWN_TABLES)
		return tables / TABLES_PER_OWN;
	if (stacks && budget == BUDGET_STACKS)
		return stacks;
	return total / SHARES * budgets[budget].shares;
}

void budget_bind(enum budget budget)
{
	if (!bind_counts[budget]++ && budgets[budget].content)
		log_warning("%s need more than their %s of memory, so %s; raise %s",
			    budgets[budget].content, format_size(budget_bytes(budget)).text,
			    budgets[budget].consequence,
			    tables && budget == BUDGET_TABLES ? "--table-budget" : "--max-memory");
}

uint64_t budget_bind_count(enum budget budget)
{
	return bind_counts[budget];
}

const char *budget_key(enum budget budget)
{
	return budgets[budget].key;
}
