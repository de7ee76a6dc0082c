/* The Kubernetes names of sampled pods, from listings of the kubelet's log folders. */
#pragma once

#include "profile/profile.h"

/* All zeros is an empty one. */
struct pods {
	struct interner keys, entries;
	u32_vec entry_of_key;
	uint64_t next_listing_ns;
	bool has_noticed; /* any pod */
	bool has_unknown; /* some name was missing since pods_refresh() */
	bool has_warned;
};

/* Learns the names of a sampled container, which may be deleted before its profile ends. */
void pods_notice(struct pods *pods, struct span uid, struct span container_id);

/* Before a profile is labelled: the kubelet links a container's log only once it has started. */
void pods_refresh(struct pods *pods);

/* Adds namespace, pod_name, container_name and workload. Takes over `profile`, which may be NULL.
 */
struct profile *pods_label(const struct pods *pods, struct profile *profile);

/* True if it knew too many, so that the running ones must be noticed again. */
bool pods_trim(struct pods *pods);

void pods_deinit(struct pods *pods);
