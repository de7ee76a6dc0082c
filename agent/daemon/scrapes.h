/*
 * Requests from other threads for the profile of the next so many seconds. The daemon's thread
 * cuts the capture where each begins and ends, and pours every piece in between into it.
 */
#pragma once

#include "profile/profile.h"

struct taps;

struct error *taps_new(struct taps **ret);

/* Waits for that long, or until taps_close(). Safe from any thread. */
struct error *taps_take(struct taps *taps, uint64_t duration_ns, struct profile **ret);

/* Readable when a new request has made taps_next_cut_ns() earlier. */
int taps_wake_fd(const struct taps *taps);

/* The monotonic time at which the capture must be cut, or UINT64_MAX. */
uint64_t taps_next_cut_ns(struct taps *taps);

/* Hands over the piece that a cut at the monotonic time `cut_ns` ended. */
void taps_pour(struct taps *taps, const struct profile *piece, uint64_t cut_ns);

/* Fails the requests that wait, and all later ones. */
void taps_close(struct taps *taps);

/* No thread may be in taps_take(). */
void taps_free(struct taps *taps);
