/* Reading zip and tar files as they stream by, and writing zips. libarchive does the work. */
#pragma once

#include "base/stream.h"

/* Loads libarchive, which the functions below otherwise do on first use. */
struct error *archive_prepare(void);

/* Whether a file that starts so is a zip or a tar. */
bool archive_detect(struct span head);

/* `content` may be left unread. `path` is the archive's own claim, and no path to open. */
typedef struct error *archive_visitor(void *context, struct span path, struct stream *content);

/*
 * Visits each regular file in turn, and stops at the visitor's first error. If the archive is
 * damaged or cut, that is the error, with the code EBADMSG.
 */
struct error *archive_walk(struct stream *in, archive_visitor *visit, void *context);

struct zip_writer;

/* Write errors are left in `out`, which must outlive the writer. */
struct error *zip_writer_new(FILE *out, struct zip_writer **ret);

struct error *zip_writer_add(struct zip_writer *zip, const char *path, struct span content);
struct error *zip_writer_finish(struct zip_writer *zip);

void zip_writer_free(struct zip_writer *zip);
DEFINE_AUTO(struct zip_writer, zip_writer_free)
