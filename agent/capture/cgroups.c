#include "agent/capture/cgroups.h"

#include <fts.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/hash.h"
#include "base/interner.h"
#include "base/words.h"
#include "symbolize/target/proc.h"

enum { CONTAINER_ID_SIZE = 64, SHORTEST_POD_UID = 32 };

/* After the first in a profile, walks of the whole tree may take one part in so many of the time.
 */
enum { SCAN_TIME_DIVISOR = 1000 };

enum { MOST_KEPT_PATHS = 16384 };

struct cgroups {
	char *mount; /* NULL without cgroup v2 */
	bool has_v1;
	struct interner paths;

	/* To an index in `paths`. What is known by pid holds only until cgroups_forget(). */
	struct idmap by_id, by_pid, v1_by_pid;
	uint64_t next_scan_ns;
};

static char *find_mount(void)
{
	FILE *mounts = setmntent("/proc/self/mounts", "re");
	char *found = NULL;
	struct mntent entry;
	char line[4096];

	while (mounts && !found && getmntent_r(mounts, &entry, line, sizeof(line)))
		if (!strcmp(entry.mnt_type, "cgroup2"))
			found = xstrdup(entry.mnt_dir);
	if (mounts)
		endmntent(mounts);
	return found;
}

/* A cgroup's id is the inode of its folder. 0 if this is none. */
static uint64_t folder_id(const char *mount, struct span path)
{
	AUTO(free) char *folder = xasprintf("%s%.*s", mount, SPAN_ARG(path));
	struct statfs file_system;
	struct stat status;

	if (statfs(folder, &file_system) < 0 || file_system.f_type != CGROUP2_SUPER_MAGIC ||
	    stat(folder, &status) < 0 || !S_ISDIR(status.st_mode))
		return 0;
	return status.st_ino;
}

struct error *cgroup_find_id(const char *path, uint64_t *ret_id)
{
	AUTO(free) char *mount = find_mount();

	if (!mount)
		return error_new(
			"--cgroup needs cgroup v2, which is not mounted; give pids instead");

	AUTO(free) char *prefix = xasprintf("%s/", mount);
	*ret_id = folder_id("", span_of(path));
	if (!*ret_id)
		*ret_id = folder_id(prefix, span_of(path));
	if (!*ret_id)
		return error_new(
			"no such cgroup: %s; give a folder under %s, or the path after 0:: "
			"in /proc/PID/cgroup",
			path, mount);
	return NULL;
}

/* What follows the last `separator`. */
static struct span last_part(struct span text, char separator)
{
	const char *at = memrchr(text.data, separator, text.size);

	return at ? span_skip(text, (size_t)(at + 1 - text.data)) : text;
}

static void read_component(struct span name, struct cgroup_labels *labels)
{
	struct span bare = name;

	if (span_drop_suffix(&bare, SPAN(".service")) || span_drop_suffix(&bare, SPAN(".scope")))
		labels->unit = name;
	span_drop_suffix(&bare, SPAN(".slice"));

	/* ID, docker-ID.scope, cri-containerd-ID.scope or SLICE:cri-containerd:ID */
	struct span id = last_part(last_part(bare, '-'), ':');
	if (id.size == CONTAINER_ID_SIZE && consists_of(id, "0123456789abcdef") &&
	    !span_contains(bare, SPAN("conmon")))
		labels->container = id;
	else if (span_drop_prefix(&bare, SPAN("lxc.payload.")) ||
		 span_drop_prefix(&bare, SPAN("systemd-nspawn@")))
		labels->container = bare;

	/* podUID, or kubepods-burstable-podUID.slice */
	struct span uid = span_cut(&bare, '.');
	if (!span_starts_with(uid, SPAN("pod")))
		uid = last_part(uid, '-');
	if (span_drop_prefix(&uid, SPAN("pod")) && uid.size >= SHORTEST_POD_UID &&
	    consists_of(uid, "0123456789abcdef-_"))
		labels->pod = uid;
}

struct cgroup_labels cgroup_labels_of(struct span path)
{
	struct cgroup_labels labels = {SPAN(""), SPAN(""), SPAN("")};

	while (path.size)
		read_component(span_cut(&path, '/'), &labels);
	return labels;
}

/* A container tells more than a unit, which tells more than neither. */
static int detail_of(struct span path)
{
	struct cgroup_labels labels = cgroup_labels_of(path);

	return labels.container.size ? 2 : labels.unit.size > 0;
}

struct span cgroup_v1_path(struct span memberships)
{
	int most = detail_of(value_after_key(memberships, '\n', "0::"));
	struct span best = SPAN("");

	while (memberships.size) {
		struct span path = span_cut(&memberships, '\n');

		span_cut(&path, ':');
		struct span controllers = span_cut(&path, ':');
		int detail = controllers.size ? detail_of(path) : 0;

		/* In other hierarchies, systemd may leave a process in a unit further out. */
		if (detail > most || (best.size && detail == most &&
				      span_equal(controllers, SPAN("name=systemd")))) {
			best = path;
			most = detail;
		}
	}
	return best;
}

struct cgroups *cgroups_new(void)
{
	SCOPED(buffer_deinit) struct buffer buffer = {0};
	struct span own = process_read(getpid(), "cgroup", &buffer);
	struct cgroups *cgroups = xcalloc(1, sizeof(*cgroups));

	cgroups->mount = find_mount();
	cgroups->has_v1 = !span_starts_with(own, SPAN("0::")); /* which comes last */
	return cgroups;
}

static void forget_all(struct cgroups *cgroups)
{
	interner_deinit(&cgroups->paths);
	idmap_deinit(&cgroups->by_id);
	idmap_deinit(&cgroups->by_pid);
	idmap_deinit(&cgroups->v1_by_pid);
}

void cgroups_forget(struct cgroups *cgroups)
{
	idmap_deinit(&cgroups->by_pid);
	idmap_deinit(&cgroups->v1_by_pid);
	cgroups->next_scan_ns = 0;
	if (MAX(interner_count(&cgroups->paths), cgroups->by_id.count) > MOST_KEPT_PATHS)
		forget_all(cgroups);
}

void cgroups_free(struct cgroups *cgroups)
{
	if (!cgroups)
		return;
	forget_all(cgroups);
	free(cgroups->mount);
	free(cgroups);
}

static void remember(struct cgroups *cgroups, struct idmap *index, uint64_t key, struct span path)
{
	*idmap_slot(index, key) = interner_add(&cgroups->paths, path);
}

static struct span read_current_path(pid_t pid, struct buffer *buffer)
{
	struct span path = value_after_key(process_read(pid, "cgroup", buffer), '\n', "0::");
	span_drop_suffix(&path, SPAN(" (deleted)"));
	return path;
}

uint64_t cgroups_current_id(const struct cgroups *cgroups, pid_t pid)
{
	SCOPED(buffer_deinit) struct buffer buffer = {0};
	struct span path = read_current_path(pid, &buffer);

	return path.size && cgroups->mount ? folder_id(cgroups->mount, path) : 0;
}

bool cgroups_is_below(const struct cgroups *cgroups, uint64_t id, pid_t pid, struct idmap *known,
		      bool *ret)
{
	SCOPED(buffer_deinit) struct buffer buffer = {0};
	struct span path = read_current_path(pid, &buffer);

	if (!path.size || !cgroups->mount)
		return false;

	uint64_t key = hash_bytes(path);
	for (; !idmap_find(known, key); path.size -= last_part(path, '/').size + 1) {
		uint64_t found = folder_id(cgroups->mount, path);

		if (!found)
			return false;
		if (found == id || !span_starts_with(path, SPAN("/")))
			*idmap_slot(known, key) = found == id;
	}
	*ret = *idmap_find(known, key);
	return true;
}

/* For a process that has exited or moved. */
static void scan_tree(struct cgroups *cgroups)
{
	uint64_t start_ns = monotonic_ns();

	if (start_ns < cgroups->next_scan_ns)
		return;

	uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
	FTS *walk = fts_open((char *[]){cgroups->mount, NULL},
			     FTS_PHYSICAL | FTS_NOCHDIR | FTS_NOSTAT, NULL);
	for (const FTSENT *entry; walk && (entry = fts_read(walk));) {
		struct span path = span_of(entry->fts_path + strlen(cgroups->mount));

		if (entry->fts_info == FTS_D)
			remember(cgroups, &cgroups->by_id, entry->fts_ino,
				 path.size ? path : SPAN("/"));
	}
	if (walk)
		fts_close(walk);
	cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
	cgroups->next_scan_ns = start_ns + cpu_ns * SCAN_TIME_DIVISOR;
}

static const uint64_t *find_path(const struct cgroups *cgroups, uint64_t id, pid_t pid)
{
	const uint64_t *index = idmap_find(&cgroups->by_id, id);

	return index ? index : idmap_find(&cgroups->by_pid, (uint64_t)pid);
}

/* A sample carries no v1 id, so this is empty once the process has exited. */
static struct span find_v1_path(struct cgroups *cgroups, pid_t pid)
{
	if (!idmap_find(&cgroups->v1_by_pid, (uint64_t)pid)) {
		SCOPED(buffer_deinit) struct buffer buffer = {0};

		remember(cgroups, &cgroups->v1_by_pid, (uint64_t)pid,
			 cgroup_v1_path(process_read(pid, "cgroup", &buffer)));
	}
	return interner_get(&cgroups->paths,
			    (uint32_t)*idmap_find(&cgroups->v1_by_pid, (uint64_t)pid));
}

struct span cgroups_path(struct cgroups *cgroups, uint64_t id, pid_t pid)
{
	struct span v1_path = cgroups->has_v1 ? find_v1_path(cgroups, pid) : SPAN("");

	if (v1_path.size)
		return v1_path;
	if (!find_path(cgroups, id, pid)) {
		SCOPED(buffer_deinit) struct buffer buffer = {0};
		struct span path = read_current_path(pid, &buffer);

		if (id && cgroups->mount && path.size && folder_id(cgroups->mount, path) == id)
			remember(cgroups, &cgroups->by_id, id, path);
		else if (id && cgroups->mount)
			scan_tree(cgroups);

		/* It is gone, or we are in a cgroup namespace and see only a part of the tree. */
		if (!idmap_find(&cgroups->by_id, id))
			remember(cgroups, &cgroups->by_pid, (uint64_t)pid, path);
	}
	return interner_get(&cgroups->paths, (uint32_t)*find_path(cgroups, id, pid));
}
