/* From a cgroup's path to an id for targets (v2 only), and from an id or pid to labels. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "base/error.h"
#include "base/idmap.h"
#include "base/span.h"

/* `path` is a folder, or a path as in /proc/PID/cgroup. */
struct error *cgroup_find_id(const char *path, uint64_t *ret_id);

/* Parts of a cgroup's path; empty where it has none. */
struct cgroup_labels {
	struct span unit;      /* the innermost systemd service or scope */
	struct span container; /* 64 hex digits, or LXC's or machined's name */
	struct span pod;       /* its uid, with systemd's underscores for dashes */
};

struct cgroup_labels cgroup_labels_of(struct span path);

/* From the text of /proc/PID/cgroup: a v1 path that tells more than the v2 path, or nothing. */
struct span cgroup_v1_path(struct span memberships);

/* A cache of paths. */
struct cgroups;

struct cgroups *cgroups_new(void);
void cgroups_free(struct cgroups *cgroups);

/*
 * The path of the cgroup `id`, which `pid` was in; with `id` 0, of the one that it is in now. Empty
 * if it is gone. Where cgroup_v1_path() gives one, it is that. Valid until cgroups_forget().
 */
struct span cgroups_path(struct cgroups *cgroups, uint64_t id, pid_t pid);

/* Whether the process is in the cgroup `id` or below it. False if that cannot be told.
 * `known` keeps the answers for that `id`, by the hash of a path. */
bool cgroups_is_below(const struct cgroups *cgroups, uint64_t id, pid_t pid, struct idmap *known,
		      bool *ret);

/* The id of the v2 cgroup that a process is in now, or 0. Safe from any thread. */
uint64_t cgroups_current_id(const struct cgroups *cgroups, pid_t pid);

/* Trims the cache. */
void cgroups_forget(struct cgroups *cgroups);
