#include "agent/gather/run_folder.h"

#include <errno.h>
#include <fcntl.h>
#include <time.h>

#include "base/atomic_file.h"
#include "base/invoker.h"
#include "base/path_walk.h"
#include "base/span.h"

static struct error *make_folder(const char *path)
{
	AUTO(close) int fd = -1;
	struct error *err = path_make_folder(path, 0777, &fd);

	if (!err)
		invoker_give(fd);
	return error_wrap(err, "cannot make %s", path);
}

/* `prefix` ends in a slash, or is empty. */
static struct error *make_parents(const char *prefix)
{
	for (const char *slash = prefix; *slash && (slash = strchr(slash + 1, '/'));) {
		AUTO(free) char *path = xasprintf("%.*s", (int)(slash - prefix), prefix);
		AUTO(error_free) struct error *err = make_folder(path);

		if (err && err->code != EEXIST)
			return TAKE(err);
	}
	return NULL;
}

struct error *run_folder_make(const char *parent, char **ret_path)
{
	struct span given = span_of(parent);
	bool needs_slash = given.size && !span_ends_with(given, SPAN("/"));
	AUTO(free) char *prefix = xasprintf("%s%s", given.data, needs_slash ? "/" : "");
	struct error *err = make_parents(prefix);
	if (err)
		return err;

	char name[sizeof("gather-YYYYMMDD-HHMMSS")] = "";
	time_t now = time(NULL);
	strftime(name, sizeof(name), "gather-%Y%m%d-%H%M%S", localtime_r(&now, &(struct tm){0}));
	for (unsigned number = 1;; number++) {
		AUTO(free)
		char *path = number == 1 ? xasprintf("%s%s", prefix, name)
					 : xasprintf("%s%s-%u", prefix, name, number);

		err = make_folder(path);
		if (!err) {
			*ret_path = TAKE(path);
			return NULL;
		}
		if (err->code != EEXIST)
			return error_advise(err, "choose another folder with --out");
		error_free(err);
	}
}

struct error *run_folder_open_spool(const char *folder, int *ret_fd)
{
	AUTO(free) char *path = xasprintf("%s/" ATOMIC_FILE_PREFIX "XXXXXX", folder);

	*ret_fd = mkostemp(path, O_CLOEXEC);
	if (*ret_fd < 0)
		return error_system(errno, "cannot write in %s", folder);
	unlink(path);
	return NULL;
}
