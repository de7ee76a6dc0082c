/* What the names in the kubelet's log folders say. Results are parts of the input. */
#pragma once

#include "base/span.h"

/* So much of a container's id tells it from the others on a node. */
enum { SHORT_CONTAINER_ID = 12 };

struct pod_names {
	struct span key; /* the pod's uid, or the container's short id */
	struct span namespace, pod, container, workload;
};

/* NAMESPACE_POD_UID, in /var/log/pods. It names no container. */
bool pod_names_of_folder(struct span entry, struct pod_names *ret);

/* POD_NAMESPACE_CONTAINER-ID.log, in /var/log/containers. It gives only `key` and `container`. */
bool pod_names_of_link(struct span entry, struct pod_names *ret);
