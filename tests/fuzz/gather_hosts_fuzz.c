/* A hosts file: no host that it yields may be an option to ssh, shell syntax or a path. */
#include <assert.h>

#include "agent/gather/hosts.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	SCOPED(host_list_deinit) struct host_list list = {0};

	error_free(host_list_read(&list, fuzz_file(fuzz_span(data, size))));
	vec_foreach (host, &list.all) {
		AUTO(free) char *destination = host_destination(host);

		assert(destination[0] != '-' && !strpbrk(destination, " \t\n'\"`$;&|<>()\\"));
		assert(host->file_name[0] != '.' && !strchr(host->file_name, '/'));
	}
	return 0;
}
