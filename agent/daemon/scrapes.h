/*
 * Requests from other threads for the profile of the next so many seconds. The daemon's thread
 * cuts the capture where each begins and ends, and adds every piece in between to it.
 */
#pragma once

#include "profile/profile.h"

struct scrapes;

struct error *scrapes_new(struct scrapes **ret);

/* Waits for that long, or until scrapes_close(). Safe from any thread. */
struct error *scrapes_wait(struct scrapes *scrapes, uint64_t duration_ns, struct profile **ret);

/* Readable when a new request has made scrapes_next_cut_ns() earlier. */
int scrapes_wake_fd(const struct scrapes *scrapes);

/* The monotonic time at which the capture must be cut, or UINT64_MAX. */
uint64_t scrapes_next_cut_ns(struct scrapes *scrapes);

/* Hands over the piece that a cut at the monotonic time `cut_ns` ended. */
void scrapes_add_piece(struct scrapes *scrapes, const struct profile *piece, uint64_t cut_ns);

/* Fails the requests that wait, and all later ones. */
void scrapes_close(struct scrapes *scrapes);

/* No thread may be in scrapes_wait(). */
void scrapes_free(struct scrapes *scrapes);
