/*
 * Packs: a zip or tar that `flameagent gather` or `obdiag gather perf` made, or a run's folder.
 * Nothing is unpacked to disk, and a member is read only in the format that its name calls for.
 */
#include "import/pack.h"

#include <errno.h>

#include "base/archive.h"
#include "base/log.h"
#include "base/quantity.h"
#include "import/format.h"
#include "profile/merge.h"
#include "profile/relabel.h"

/* Best first. Members of one kind are added up, and only the best kind with samples is used. */
static const struct member_kind {
	const char *name;
	const struct import_format *format;
} kinds[] = {
	{PACK_MERGED_PROFILE, &import_format_pprof},
	{PACK_PROFILE, &import_format_pprof},
	{"flame.viz", &import_format_perf_script},
	{"sample.viz", &import_format_perf_script}, /* obdiag's other recording, by cycles */
};

struct pack_reader {
	const struct import_job *job;
	struct profile *sum;
	const struct member_kind *kind; /* of those in the sum */
	const struct member_kind *found_empty;
};

/* obdiag names a host's folder perf_HOST_TIME. */
static struct span obdiag_host(struct span path)
{
	struct span folder = span_slice(path, 0, path.size - span_basename(path).size);

	span_drop_suffix(&folder, SPAN("/"));
	folder = span_basename(folder);
	if (!span_drop_prefix(&folder, SPAN("perf_")))
		return SPAN("");

	const char *last = memrchr(folder.data, '_', folder.size);
	return last ? span_slice(folder, 0, (size_t)(last - folder.data)) : folder;
}

static struct error *add_profile(struct pack_reader *reader, const struct member_kind *kind,
				 struct span path, struct profile *profile)
{
	struct span host = kind->format == &import_format_pprof ? SPAN("") : obdiag_host(path);

	if (host.size)
		profile_set_label(profile, SPAN(LABEL_HOST), host);
	if (kind != reader->kind)
		profile_free(TAKE(reader->sum));
	reader->kind = kind;

	struct error *err = profile_merge(&reader->sum, profile);
	if (!err && reader->sum->nodes.count > IMPORT_MAX_NODES)
		err = error_new("over %s frames in distinct stacks",
				format_count(IMPORT_MAX_NODES).text);
	return error_wrap(err, "%.*s", SPAN_ARG(path));
}

static struct error *read_member(void *context, struct span path, struct stream *content)
{
	struct pack_reader *reader = context;
	const struct member_kind *kind = NULL;

	for (size_t i = 0; i < ARRAY_SIZE(kinds); i++)
		if (span_equal(span_basename(path), span_of(kinds[i].name)))
			kind = &kinds[i];
	if (!kind || (reader->kind && kind > reader->kind))
		return NULL;

	/* obdiag packs an empty file when perf has failed. */
	if (!stream_peek(content, 1).size) {
		reader->found_empty = kind;
		return NULL;
	}

	AUTO(free) char *name = xasprintf("%.*s", SPAN_ARG(path));
	AUTO(profile_free) struct profile *profile = NULL;
	struct import_options options = *reader->job->options;

	options.format = kind->format->name;
	options.allow_empty = true;

	struct error *err = import_stream(content, name, &options, &profile);
	return err ? err : add_profile(reader, kind, path, profile);
}

static struct error *read_pack(const struct import_job *job, struct profile **ret)
{
	struct pack_reader reader = {job};
	struct error *err = archive_walk(job->in, read_member, &reader);
	AUTO(profile_free) struct profile *sum = reader.sum;

	if (err && err->code == EBADMSG && sum)
		log_warning_for(error_advise(error_wrap(TAKE(err), "%s", job->name),
					     "using what comes before that"));
	if (err)
		return err;
	if (!sum && reader.found_empty)
		return error_new("its %s is empty, so the recording failed on the host",
				 reader.found_empty->name);
	if (!sum)
		return error_new("an archive with no " PACK_PROFILE " or flame.viz; unpack it, and "
				 "name the files in it");
	if (reader.found_empty && reader.found_empty <= reader.kind)
		log_warning("%s: a %s in it is empty", job->name, reader.found_empty->name);
	*ret = TAKE(sum);
	return NULL;
}

static struct error *read_run_folder(const char *path, const struct import_options *options,
				     struct profile **ret)
{
	AUTO(free) char *merged = xasprintf("%s/" PACK_MERGED_PROFILE, path);
	struct import_options as_pprof = *options;

	as_pprof.format = import_format_pprof.name;
	*ret = NULL;
	return access(merged, F_OK) < 0 ? NULL : import_file(merged, &as_pprof, ret);
}

const struct import_format import_format_pack = {
	.name = "pack",
	.detect = archive_detect,
	.read = read_pack,
	.read_folder = read_run_folder,
};
