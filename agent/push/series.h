/* Sorts samples into the few series that a server should get: one for each host and service. */
#pragma once

#include "agent/push/settings.h"
#include "profile/profile.h"

/* For each host. The least busy beyond these share the series OTHER_SERVICES. */
enum { MAX_SERVICES = 100 };
#define OTHER_SERVICES "other"

struct series {
	struct span host, service; /* valid as label values */
	struct span namespace;	   /* a pod's, unless the user has set that label; or empty */
	u32_vec samples;	   /* indexes into the profile's */
	uint64_t total;
};

struct series_list {
	VEC(struct series) all; /* by host, then busiest first; none is empty */
	struct interner names;
};

/* Samples that name no service belong to `default_service`, and those with no host to this one. */
void series_list_init(struct series_list *list, const struct profile *profile,
		      const struct push_settings *settings, const char *default_service);

void series_list_deinit(struct series_list *list);
