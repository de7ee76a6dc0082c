#include "base/archive.h"

#include <archive.h>
#include <archive_entry.h>
#include <errno.h>

#include "base/quantity.h"
#include "base/shared_library.h"

enum { READ_SIZE = 64 * 1024, TAR_MAGIC_OFFSET = 257 };

#define ARCHIVE_FUNCTIONS(X)                                                                       \
	X(archive_entry_filetype)                                                                  \
	X(archive_entry_free)                                                                      \
	X(archive_entry_new)                                                                       \
	X(archive_entry_pathname)                                                                  \
	X(archive_entry_set_mode)                                                                  \
	X(archive_entry_set_mtime)                                                                 \
	X(archive_entry_set_pathname)                                                              \
	X(archive_entry_set_size)                                                                  \
	X(archive_error_string)                                                                    \
	X(archive_free)                                                                            \
	X(archive_read_data)                                                                       \
	X(archive_read_new)                                                                        \
	X(archive_read_next_header)                                                                \
	X(archive_read_open)                                                                       \
	X(archive_read_support_format_tar)                                                         \
	X(archive_read_support_format_zip_streamable)                                              \
	X(archive_write_close)                                                                     \
	X(archive_write_data)                                                                      \
	X(archive_write_header)                                                                    \
	X(archive_write_new)                                                                       \
	X(archive_write_open)                                                                      \
	X(archive_write_set_bytes_per_block)                                                       \
	X(archive_write_set_format_zip)

static struct {
	ARCHIVE_FUNCTIONS(SHARED_POINTER)
} lib;

static struct shared_library libarchive = {
	"libarchive.so.13",
	"libarchive13",
	(const struct shared_function[]){ARCHIVE_FUNCTIONS(SHARED_FUNCTION){0}},
};

struct error *archive_prepare(void)
{
	return shared_library_load(&libarchive);
}

static const char *last_error(struct archive *archive)
{
	const char *text = lib.archive_error_string(archive);

	return text && *text ? text : "it ends too soon";
}

bool archive_detect(struct span head)
{
	/* POSIX's magic and GNU's. Both end in a NUL, which no text has. */
	struct span magic =
		span_skip(head, head.size > TAR_MAGIC_OFFSET ? TAR_MAGIC_OFFSET : head.size);

	return span_starts_with(head, SPAN("PK\3\4")) || span_starts_with(magic, SPAN("ustar\0")) ||
	       span_starts_with(magic, SPAN("ustar  \0"));
}

struct walk {
	struct archive *archive;
	struct stream *in;
	size_t lent;	   /* bytes of `in` that libarchive is looking at */
	uint64_t unpacked; /* of all members */
	struct error *failure;
};

static la_ssize_t lend_input(struct archive *archive, void *context, const void **ret)
{
	struct walk *walk = context;

	stream_skip(walk->in, walk->lent);

	struct span bytes = stream_peek(walk->in, READ_SIZE);
	walk->lent = bytes.size;
	*ret = bytes.data;
	return (la_ssize_t)bytes.size;
}

static void note_damage(struct walk *walk)
{
	walk->failure = error_new("the archive is damaged: %s", last_error(walk->archive));
	walk->failure->code = EBADMSG;
}

static ssize_t read_member(void *context, char *to, size_t size)
{
	struct walk *walk = context;
	la_ssize_t got = walk->failure ? -1 : lib.archive_read_data(walk->archive, to, size);

	if (got < 0 && !walk->failure)
		note_damage(walk);
	if (got > 0)
		walk->unpacked += (uint64_t)got;
	if (!walk->failure && walk->unpacked > STREAM_FREE_EXPANSION &&
	    walk->unpacked / STREAM_MAX_EXPANSION_RATIO > stream_offset(walk->in))
		walk->failure = error_new("the archive unpacks to over %s and %d times its size",
					  format_size(STREAM_FREE_EXPANSION).text,
					  STREAM_MAX_EXPANSION_RATIO);
	if (!walk->failure)
		return got;
	errno = EBADMSG;
	return -1;
}

static struct error *visit_members(struct walk *walk, archive_visitor *visit, void *context)
{
	struct error *err = NULL;

	while (!err && !walk->failure) {
		struct archive_entry *entry = NULL;
		int status = lib.archive_read_next_header(walk->archive, &entry);

		if (status == ARCHIVE_EOF)
			break;
		if (status != ARCHIVE_OK && status != ARCHIVE_WARN) {
			note_damage(walk);
		} else if (lib.archive_entry_filetype(entry) == AE_IFREG) {
			AUTO(stream_free)
			struct stream *content = stream_from_source(read_member, walk);

			err = visit(context, span_of(lib.archive_entry_pathname(entry)), content);
		}
	}
	return err;
}

struct error *archive_walk(struct stream *in, archive_visitor *visit, void *context)
{
	struct error *err = archive_prepare();
	if (err)
		return err;

	struct walk walk = {lib.archive_read_new(), in};
	if (!walk.archive)
		out_of_memory();
	lib.archive_read_support_format_tar(walk.archive);
	lib.archive_read_support_format_zip_streamable(walk.archive);
	if (lib.archive_read_open(walk.archive, &walk, NULL, lend_input, NULL) == ARCHIVE_OK)
		err = visit_members(&walk, visit, context);
	else
		note_damage(&walk);
	lib.archive_free(walk.archive);

	/* Whatever the visitor made of a damaged member, the damage is the cause. */
	if (walk.failure)
		error_free(err);
	return walk.failure ? walk.failure : err;
}

struct zip_writer {
	struct archive *archive;
};

static la_ssize_t write_output(struct archive *archive, void *out, const void *data, size_t size)
{
	fwrite(data, 1, size, out);
	return (la_ssize_t)size;
}

static struct error *check_written(struct zip_writer *zip, bool worked)
{
	return worked ? NULL : error_new("cannot write a zip: %s", last_error(zip->archive));
}

struct error *zip_writer_new(FILE *out, struct zip_writer **ret)
{
	struct error *err = archive_prepare();
	if (err)
		return err;

	AUTO(zip_writer_free) struct zip_writer *zip = xcalloc(1, sizeof(*zip));
	zip->archive = lib.archive_write_new();
	if (!zip->archive)
		out_of_memory();
	lib.archive_write_set_format_zip(zip->archive);
	lib.archive_write_set_bytes_per_block(zip->archive, 0); /* no padding, as for a tape */
	err = check_written(zip, lib.archive_write_open(zip->archive, out, NULL, write_output,
							NULL) == ARCHIVE_OK);
	if (!err)
		*ret = TAKE(zip);
	return err;
}

struct error *zip_writer_add(struct zip_writer *zip, const char *path, struct span content)
{
	struct archive_entry *entry = lib.archive_entry_new();
	if (!entry)
		out_of_memory();

	lib.archive_entry_set_pathname(entry, path);
	lib.archive_entry_set_mode(entry, AE_IFREG | 0644);
	lib.archive_entry_set_mtime(entry, time(NULL), 0);
	lib.archive_entry_set_size(entry, (la_int64_t)content.size);

	bool worked = lib.archive_write_header(zip->archive, entry) == ARCHIVE_OK &&
		      lib.archive_write_data(zip->archive, content.data, content.size) ==
			      (la_ssize_t)content.size;
	lib.archive_entry_free(entry);
	return check_written(zip, worked);
}

struct error *zip_writer_finish(struct zip_writer *zip)
{
	return check_written(zip, lib.archive_write_close(zip->archive) == ARCHIVE_OK);
}

void zip_writer_free(struct zip_writer *zip)
{
	if (!zip)
		return;
	lib.archive_free(zip->archive);
	free(zip);
}
