/*
 * usage: table_cost BINARY
 * Builds the binary's unwind table, and prints: seconds, rows, rules, bytes.
 */
#include <fcntl.h>

#include "base/clock.h"
#include "base/log.h"
#include "symbolize/unwind/table.h"

int main(int argc, char **argv)
{
	const struct naming_options options = {0};
	AUTO(binary_free) struct binary *binary = NULL;

	if (argc != 2)
		return 2;

	uint64_t started_ns = monotonic_ns();
	struct binary_source source = {open(argv[1], O_RDONLY | O_CLOEXEC), argv[1], -1};
	struct error *err = binary_open(source, &options, &binary);
	if (err) {
		log_error(err);
		return 1;
	}

	AUTO(unwind_table_free) struct unwind_table *table = unwind_table_build(binary);
	printf("%f %zu %zu %zu\n", (double)(monotonic_ns() - started_ns) / NS_PER_SECOND,
	       table->rows.count, table->rules.count, unwind_table_size(table));
	return 0;
}
