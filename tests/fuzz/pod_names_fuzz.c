/* A name in the kubelet's log folders. Each label is a part of it, in the letters of DNS. */
#include <assert.h>

#include "agent/capture/pod_names.h"
#include "base/words.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct span entry = fuzz_span(data, size);
	struct pod_names names;

	if (!pod_names_of_folder(entry, &names) && !pod_names_of_link(entry, &names))
		return 0;

	const struct span parts[] = {names.key, names.namespace, names.pod, names.container,
				     names.workload};
	for (size_t i = 0; i < ARRAY_SIZE(parts); i++)
		assert(!parts[i].size ||
		       (span_contains(entry, parts[i]) &&
			consists_of(parts[i], "abcdefghijklmnopqrstuvwxyz0123456789-.")));
	return 0;
}
