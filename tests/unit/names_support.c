#include "tests/unit/names_support.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "agent/jit_maps/temp_files.h"
#include "tests/unit/unit.h"

int scratch_fd;
static int earlier_fd;

int enter_scratch_folder(void **state)
{
	*state = xstrdup("/tmp/flameagent-test-XXXXXX");
	earlier_fd = open(".", O_PATH);
	if (!mkdtemp(*state) || chdir(*state) < 0)
		return -1;
	scratch_fd = open(".", O_PATH);
	return mkdir("tmp", 0700);
}

int leave_scratch_folder(void **state)
{
	AUTO(free) char *path = *state;
	AUTO(close) int earlier = earlier_fd;

	close(scratch_fd);
	temp_folder_remove(path);
	return fchdir(earlier) < 0 || access(path, F_OK) == 0 ? -1 : 0;
}

void put_file(const char *path, const char *mode, struct span content)
{
	AUTO(fclose) FILE *file = fopen(path, mode);

	assert_non_null(file);
	assert_int_equal(fwrite(content.data, 1, content.size, file), content.size);
}
