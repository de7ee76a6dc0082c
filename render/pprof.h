/* Writes pprof's profile.proto. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

/*
 * Appends one message, not compressed. Each profile brings its own sample types (CPU beside
 * off-CPU, say); the first gives the time span and the period.
 */
void pprof_encode(const struct profile *const *profiles, size_t count, struct buffer *out);

/* The same, gzipped: the content of a .pb.gz file. */
void pprof_encode_gzipped(const struct profile *const *profiles, size_t count, struct buffer *out);
