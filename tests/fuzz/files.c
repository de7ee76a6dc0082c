/* Puts a fuzzer's bytes into files. */
#include <ftw.h>

#include "tests/fuzz/fuzz.h"

static char *folder;

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *place)
{
	return remove(path);
}

static void remove_folder(void)
{
	nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

const char *fuzz_folder(void)
{
	if (!folder) {
		folder = xstrdup("/dev/shm/flameagent-fuzz.XXXXXX");
		if (!mkdtemp(folder))
			abort();
		atexit(remove_folder);
	}
	return folder;
}

void fuzz_write(const char *path, struct span content)
{
	FILE *out = fopen(path, "we");

	if (!out || fwrite(content.data, 1, content.size, out) != content.size || fclose(out))
		abort();
}

const char *fuzz_file(struct span content)
{
	static char *path;

	if (!path)
		path = xasprintf("%s/input", fuzz_folder());
	fuzz_write(path, content);
	return path;
}
