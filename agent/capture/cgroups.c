#include "agent/capture/cgroups.h"

#include <fts.h>
#include <linux/magic.h>
#include <mntent.h>
#include <sys/stat.h>
#include <sys/statfs.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/idmap.h"
#include "base/interner.h"
#include "symbolize/process.h"

enum { CONTAINER_ID_SIZE = 64, SHORTEST_POD_UID = 32, CGROUP_FILE_LIMIT = 65536 };

/* A walk of the whole tree may take this share of the time: one part in so many. */
enum { SCAN_TIME_DIVISOR = 1000 };

struct cgroups {
	char *mount; /* NULL without cgroup v2 */
	struct interner paths;
	struct idmap by_id, by_pid; /* to an index in `paths` */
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

static bool consists_of(struct span text, const char *characters)
{
	for (size_t i = 0; i < text.size; i++)
		if (!strchr(characters, text.data[i]))
			return false;
	return true;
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

struct cgroups *cgroups_new(void)
{
	struct cgroups *cgroups = xcalloc(1, sizeof(*cgroups));

	cgroups->mount = find_mount();
	return cgroups;
}

void cgroups_forget(struct cgroups *cgroups)
{
	interner_deinit(&cgroups->paths);
	idmap_deinit(&cgroups->by_id);
	idmap_deinit(&cgroups->by_pid);
}

void cgroups_free(struct cgroups *cgroups)
{
	if (!cgroups)
		return;
	cgroups_forget(cgroups);
	free(cgroups->mount);
	free(cgroups);
}

static void remember(struct cgroups *cgroups, struct idmap *index, uint64_t key, struct span path)
{
	*idmap_slot(index, key) = interner_add(&cgroups->paths, path);
}

static struct span read_current_path(pid_t pid, struct buffer *buffer)
{
	error_free(buffer_read_file(buffer, process_path(pid, "cgroup").text, CGROUP_FILE_LIMIT));
	for (struct span rest = buffer_span(buffer); rest.size;) {
		struct span line = span_cut(&rest, '\n');

		if (span_drop_prefix(&line, SPAN("0::"))) {
			span_drop_suffix(&line, SPAN(" (deleted)"));
			return line;
		}
	}
	return SPAN("");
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

struct span cgroups_path(struct cgroups *cgroups, uint64_t id, pid_t pid)
{
	struct idmap *index = id ? &cgroups->by_id : &cgroups->by_pid;
	uint64_t key = id ? id : (uint64_t)pid;

	if (!idmap_find(index, key)) {
		SCOPED(buffer_deinit) struct buffer buffer = {0};
		struct span path = read_current_path(pid, &buffer);

		if (!id || !cgroups->mount || (path.size && folder_id(cgroups->mount, path) == id))
			remember(cgroups, index, key, path);
		else
			scan_tree(cgroups);

		/* As in a cgroup namespace, where the tree that we see is only a part. */
		if (!idmap_find(index, key))
			return interner_get(&cgroups->paths, interner_add(&cgroups->paths, path));
	}
	return interner_get(&cgroups->paths, (uint32_t)*idmap_find(index, key));
}
