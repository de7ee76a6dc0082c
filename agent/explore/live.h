/* A running capture, as two profiles: its last few seconds, and all so far. */
#pragma once

#include "agent/capture/capture.h"

/* All zeros gives the defaults. */
struct live_settings {
	uint64_t refresh_ns;
	uint64_t window_ns;
	uint64_t duration_ns;
	bool asks_jvms;
};

struct live;

/* `capture` and `target` must outlive it. */
struct error *live_start(struct live_settings settings, const struct capture_settings *capture,
			 const struct capture_target *target, struct live **ret);

/* Becomes readable when there is news for live_collect(). */
int live_fd(const struct live *live);
void live_collect(struct live *live);

/* Whether sampling has stopped, since the targets have exited or the time is up. */
bool live_has_ended(const struct live *live);

/* A copy, which the caller frees. It is empty at first. */
struct profile *live_profile(const struct live *live, bool wants_all);

/* Warns of processes whose samples are often cut or unnamed, once for each. */
void live_advise(struct live *live);

void live_free(struct live *live);
DEFINE_AUTO(struct live, live_free)
