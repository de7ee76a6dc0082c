/* The files that a run leaves: a zip for each host, and the views of all hosts merged. */
#pragma once

#include "agent/gather/hosts.h"
#include "agent/gather/reply.h"
#include "profile/profile.h"

struct error *pack_write(const char *path, const struct host *host, const struct reply *reply,
			 const struct profile *profile);

/* merged.pb.gz, merged.folded and merged.svg in `folder`. */
struct error *pack_write_merged(const char *folder, const struct profile *profile,
				size_t host_count);
