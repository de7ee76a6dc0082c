#include "base/memory_limit.h"

#include <sys/param.h>

#include "base/alloc.h"
#include "base/buffer.h"

enum { MOST_FILE_BYTES = 64 * 1024 };

static uint64_t lowest_limit(const char *mount, struct span cgroup, const char *file)
{
	uint64_t lowest = UINT64_MAX;

	for (const char *end = cgroup.data + cgroup.size; end;
	     end = memrchr(cgroup.data, '/', (size_t)(end - cgroup.data))) {
		AUTO(free)
		char *path =
			xasprintf("%s%.*s/%s", mount, (int)(end - cgroup.data), cgroup.data, file);
		SCOPED(buffer_deinit) struct buffer text = {0};

		error_free(buffer_read_file(&text, path, MOST_FILE_BYTES));
		lowest = MIN(lowest, strtoull(buffer_text(&text), NULL, 10) ?: UINT64_MAX);
	}
	return lowest;
}

uint64_t memory_limit_bytes(void)
{
	uint64_t limit = (uint64_t)sysconf(_SC_PHYS_PAGES) * (uint64_t)getpagesize();
	SCOPED(buffer_deinit) struct buffer text = {0};

	error_free(buffer_read_file(&text, "/proc/self/cgroup", MOST_FILE_BYTES));
	for (struct span rest = buffer_span(&text); rest.size;) {
		struct span cgroup = span_cut(&rest, '\n');

		span_cut(&cgroup, ':');

		struct span controllers = span_cut(&cgroup, ':');
		if (!controllers.size)
			limit = MIN(limit, lowest_limit("/sys/fs/cgroup", cgroup, "memory.max"));
		else if (span_equal(controllers, SPAN("memory")))
			limit = MIN(limit, lowest_limit("/sys/fs/cgroup/memory", cgroup,
							"memory.limit_in_bytes"));
	}
	return limit;
}
