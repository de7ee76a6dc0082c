/* The names by which the pack reader knows what `flameagent gather` wrote. */
#pragma once

#define PACK_PROFILE "profile.pb.gz"	   /* in a host's zip */
#define PACK_MERGED_PROFILE "merged.pb.gz" /* in a run's folder */
