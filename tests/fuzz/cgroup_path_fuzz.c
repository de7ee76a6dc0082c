/* A cgroup's path, which whoever owns its parent can choose. Each label is a part of it. */
#include <assert.h>

#include "agent/capture/cgroups.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct span path = fuzz_span(data, size);
	struct cgroup_labels labels = cgroup_labels_of(path);
	const struct span parts[] = {labels.unit, labels.container, labels.pod,
				     cgroup_v1_path(path)};

	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		assert(!parts[i].size || span_contains(path, parts[i]));
	return 0;
}
