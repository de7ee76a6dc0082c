#include "agent/web/api/run_root.h"

#include <errno.h>
#include <sys/stat.h>

#include "agent/web/sandbox/confine.h"
#include "base/span.h"

struct error *run_root_resolve(const char *dir, char **ret)
{
	AUTO(free) char *as_folder = xasprintf("%s/", dir);

	*ret = *dir ? realpath(as_folder, NULL) : NULL;
	return *ret ? NULL : error_system(*dir ? errno : ENOENT, "--run-root: %s", dir);
}

static bool is_under(const char *root, const char *path)
{
	struct span rest = span_of(path);

	return !strcmp(root, "/") ||
	       (span_drop_prefix(&rest, span_of(root)) && span_starts_with(rest, SPAN("/")));
}

struct error *run_root_find(const char *root, const char *program, char **ret)
{
	AUTO(free) char *joined = xasprintf("%s/%s", program[0] == '/' ? "" : root, program);
	AUTO(free) char *path = realpath(joined, NULL);
	struct stat file;

	/* One answer for all, or it would tell which files exist elsewhere. */
	if (!path || !is_under(root, path) || stat(path, &file) < 0 || !S_ISREG(file.st_mode))
		return error_new("'%s' is not a file under %s, the --run-root", program, root);
	*ret = TAKE(path);
	return NULL;
}

bool is_node_script(const char *path)
{
	const char *ending = strrchr(path, '.');

	return ending &&
	       (!strcmp(ending, ".js") || !strcmp(ending, ".mjs") || !strcmp(ending, ".cjs"));
}

struct account run_root_account(void)
{
	struct account user = {geteuid(), getegid()};

	return user.uid != 0 || invoker_behind_sudo(&user) ? user : ACCOUNT_NOBODY;
}
