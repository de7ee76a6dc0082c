/* The credentials, whose values go into headers, and the file of how far we have pushed. */
#include <assert.h>

#include "agent/push/credentials.h"
#include "agent/push/place.h"
#include "tests/fuzz/fuzz.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	const char *path = fuzz_file(fuzz_span(data, size));
	SCOPED(credentials_deinit) struct credentials credentials = {0};
	struct place place;

	error_free(credentials_read(path, &credentials));

	const char *values[] = {credentials.tenant, credentials.token, credentials.user,
				credentials.password};
	for (size_t i = 0; i < ARRAY_SIZE(values); i++)
		assert(!values[i] || !strpbrk(values[i], "\r\n"));

	AUTO(error_free) struct error *err = place_read(path, &place);
	assert(!err || (!place.start_ns && !place.parts));
	return 0;
}
