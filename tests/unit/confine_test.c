#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "agent/web/sandbox/confine.h"
#include "tests/unit/unit.h"

static bool is_refused(int result)
{
	return result < 0 && errno == EACCES;
}

/* 0, or the number of the first check that fails. */
static int try_calls_when_sealed(int fd)
{
	struct stat status;

	if (confine_drop_powers(false) || confine_seal(NULL))
		return 1;
	if (fstat(fd, &status) < 0 || fcntl(fd, F_GETFL) < 0 || fcntl(fd, F_DUPFD_CLOEXEC, 0) < 0)
		return 2;
	if (!is_refused(fcntl(fd, F_SETFD, 0)))
		return 3;
	if (!is_refused(open("/dev/null", O_RDONLY)) || !is_refused(stat("/dev/null", &status)))
		return 4;
	return is_refused(pipe((int[2]){0})) ? 0 : 5;
}

static void a_sealed_process_keeps_only_the_listed_calls(void **state)
{
	AUTO(close) int fd = open("/dev/null", O_RDONLY | O_CLOEXEC);
	pid_t child = fork();
	int status = -1;

	if (!child)
		_exit(try_calls_when_sealed(fd));
	waitpid(child, &status, 0);
	assert_int_equal(status, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sealed_process_keeps_only_the_listed_calls),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
