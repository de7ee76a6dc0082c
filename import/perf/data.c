/*
 * perf.data, as a file, a pipe or a --threads folder.
 *
 * Records pass from the sources through a queue that puts them in order of time. Then side-band
 * records go to the tracker, and samples become stacks of addresses in a draft. Only at the end is
 * an event chosen, and are its addresses named.
 */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/quantity.h"
#include "import/perf/deferred.h"
#include "import/perf/metadata.h"
#include "import/perf/queue.h"
#include "import/perf/source.h"
#include "import/perf/stacks.h"
#include "import/perf/threads.h"

enum {
	MAX_QUEUE_SIZE = 128 << 20,
	MAX_COPIED_MAPPINGS = 4 << 20,
	FOLDER_STEP_SIZE = 64 * 1024,
	LEAST_TASKS_TO_FORGET = 1024,
	MISC_LOST_TO_FILTER = 1 << 15,
};

/* How far out of order a record may be and still find its mappings. */
#define HISTORY_NS NS_PER_SECOND

/* One input file, and how far it has been read. */
struct part {
	struct perf_source source;
	uint64_t latest_ns;
	uint64_t round_ns; /* what latest_ns was when its last round finished */
	bool has_rounds;   /* else its caller says when to flush */
	bool has_ended;
};

struct reader {
	const struct import_job *job;
	struct tracker *tracker;
	struct draft *draft;
	struct profile *profile; /* the draft's */
	struct perf_metadata metadata;
	struct perf_queue queue;
	struct perf_threads threads;
	struct perf_stacks *stacks;
	struct perf_deferred deferred;

	struct part main_part;
	bool has_ring_files, is_unfinished;

	uint64_t first_sample_ns, last_sample_ns;
	size_t task_records, task_records_at_forget;
	uint64_t lost_in_rings, lost_in_hardware, lost_in_all;
	uint64_t first_skipped_offset;
	bool has_trace;
};

static void count_sample(void *context, uint32_t event, struct perf_record *record)
{
	struct reader *reader = context;
	const struct perf_event_attr *attr = &reader->metadata.attrs.items[event];

	if (!(attr->sample_type & PERF_SAMPLE_TID))
		record->pid = record->tid = UINT32_MAX;
	if (record->time_ns < reader->first_sample_ns)
		reader->first_sample_ns = record->time_ns;
	if (record->time_ns > reader->last_sample_ns)
		reader->last_sample_ns = record->time_ns;
	if (!(attr->sample_type & PERF_SAMPLE_TIME))
		record->time_ns = UINT64_MAX;

	struct perf_event_sample sample = {
		.event = event,
		.stack = perf_stacks_build(reader->stacks, attr, record,
					   reader->metadata.is_foreign),
		.labels = perf_threads_labels(&reader->threads, record->pid, record->tid),
		.period = record->sample.period,
		.time_ns = record->time_ns,
		.has_time = record->time_ns != UINT64_MAX,
		.has_callchain = perf_attr_has_stacks(attr),
	};
	perf_events_count(reader->metadata.events, &sample);
}

static void reader_init(struct reader *reader, const struct import_job *job)
{
	struct tracker *tracker = tracker_new((struct tracker_options){&job->options->naming});
	struct draft *draft = draft_new(tracker);

	*reader = (struct reader){
		.job = job,
		.tracker = tracker,
		.draft = draft,
		.profile = draft_profile(draft),
		.metadata = {perf_events_new(job->options->keeps_times), tracker},
		.threads = {draft_profile(draft)},
		.stacks = perf_stacks_new(tracker, draft),
		.deferred = {count_sample, reader},
		.first_sample_ns = UINT64_MAX,
	};
}

static void reader_deinit(struct reader *reader)
{
	perf_source_deinit(&reader->main_part.source);
	perf_deferred_deinit(&reader->deferred);
	perf_stacks_free(reader->stacks);
	perf_threads_deinit(&reader->threads);
	perf_queue_deinit(&reader->queue);
	perf_events_free(reader->metadata.events);
	perf_metadata_deinit(&reader->metadata);
	draft_free(reader->draft);
	tracker_free(reader->tracker);
}

static void count_lost_samples(struct reader *reader, uint32_t event,
			       const struct perf_record *record)
{
	/* From 6.1, perf ends a recording with each event's total, which repeats the LOST records.
	 */
	bool is_total = reader->metadata.attrs.items[event].read_format & PERF_READ_FORMAT_LOST;

	if (!(record->misc & MISC_LOST_TO_FILTER))
		*(is_total ? &reader->lost_in_all : &reader->lost_in_hardware) += record->lost;
}

/* Forgetting visits every process, so it gets rarer as the recording gets longer. */
static void forget_now_and_then(struct reader *reader, uint64_t time_ns)
{
	size_t news = ++reader->task_records - reader->task_records_at_forget;

	if (news < LEAST_TASKS_TO_FORGET + reader->task_records / 64 || time_ns < HISTORY_NS)
		return;
	reader->task_records_at_forget = reader->task_records;
	tracker_forget(reader->tracker, time_ns - HISTORY_NS);
}

static void deliver(struct reader *reader, uint32_t event, struct perf_record *record)
{
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		if (!perf_deferred_hold(&reader->deferred, event, record))
			count_sample(reader, event, record);
		break;
	case PERF_RECORD_USER_CALLCHAIN:
		perf_deferred_join(&reader->deferred, record);
		break;
	case PERF_RECORD_LOST:
		reader->lost_in_rings += record->lost;
		break;
	case PERF_RECORD_LOST_SAMPLES:
		count_lost_samples(reader, event, record);
		break;
	case PERF_RECORD_THROTTLE:
		reader->profile->losses[LOSS_THROTTLED]++;
		break;
	case PERF_RECORD_EXIT:
		forget_now_and_then(reader, record->time_ns);
		/* fall through */
	default:
		perf_threads_apply(&reader->threads, record);
		tracker_apply(reader->tracker, record);
		break;
	}
}

static struct error *check_size(const struct reader *reader)
{
	if (tracker_copied_mappings(reader->tracker) > MAX_COPIED_MAPPINGS)
		return error_new("its processes have inherited more than %s mappings at once",
				 format_count(MAX_COPIED_MAPPINGS).text);
	if (reader->profile->nodes.count <= IMPORT_MAX_NODES)
		return NULL;
	return error_new("its distinct stacks have more than %s frames in all",
			 format_count(IMPORT_MAX_NODES).text);
}

/* Delivers what is queued up to a time, or until the queue is down to a size. */
static struct error *flush(struct reader *reader, uint64_t until_ns, size_t until_size)
{
	struct error *err = NULL;
	struct perf_queued queued;
	struct perf_record record;

	while (!err && reader->queue.size > until_size &&
	       perf_queue_take(&reader->queue, until_ns, &queued)) {
		err = perf_record_decode(&reader->metadata.attrs.items[queued.event], queued.bytes,
					 &record);
		if (!err)
			deliver(reader, queued.event, &record);
		err = err ?: check_size(reader);
	}
	return err;
}

/* `time_ns` is raised to the record's. */
static struct error *take_kernel_record(struct reader *reader, struct span bytes, uint64_t offset,
					uint64_t *time_ns)
{
	struct perf_record record;
	uint32_t event;
	bool is_known = perf_metadata_find_event(&reader->metadata, bytes, &event);
	const struct perf_event_attr *attr = is_known ? &reader->metadata.attrs.items[event] : NULL;
	AUTO(error_free)
	struct error *fault = attr ? perf_record_decode(attr, bytes, &record) : NULL;

	if (!attr || fault) {
		if (!reader->profile->losses[LOSS_SKIPPED_INPUT]++)
			reader->first_skipped_offset = offset;
		return NULL;
	}

	/* Unless all records have times, the order of the file is the best there is. */
	if (!attr->sample_id_all || !(attr->sample_type & PERF_SAMPLE_TIME)) {
		deliver(reader, event, &record);
		return check_size(reader);
	}

	/* perf gives some records of its own making the time -1. */
	uint64_t place_ns = record.time_ns == UINT64_MAX ? 0 : record.time_ns;
	if (place_ns > *time_ns)
		*time_ns = place_ns;
	perf_queue_add(&reader->queue, (struct perf_queued){place_ns, event, bytes});
	return reader->queue.size > MAX_QUEUE_SIZE ? flush(reader, UINT64_MAX, MAX_QUEUE_SIZE / 2)
						   : NULL;
}

static struct error *take_record(struct reader *reader, struct part *part, struct span bytes)
{
	struct cursor in = cursor_over(bytes);
	uint32_t type = cursor_u32(&in);

	if (type < PERF_USER_RECORD_FIRST)
		return take_kernel_record(reader, bytes, part->source.offset, &part->latest_ns);
	reader->has_trace |= type == PERF_USER_RECORD_AUXTRACE;

	/* Every ring has now been emptied since the round before, so nothing older can follow. */
	if (type == PERF_USER_RECORD_FINISHED_ROUND && part->has_rounds) {
		uint64_t settled_ns = part->round_ns;

		part->round_ns = part->latest_ns;
		return flush(reader, settled_ns, 0);
	}
	return error_wrap(perf_metadata_apply(&reader->metadata, bytes), "offset %" PRIu64,
			  part->source.offset);
}

/* Reads about `size` bytes of records. */
static struct error *read_part(struct reader *reader, struct part *part, size_t size)
{
	for (size_t done = 0; done < size;) {
		struct span bytes;
		struct error *err = perf_source_next(&part->source, &bytes);

		part->has_ended = !bytes.size;
		if (err || part->has_ended || (err = take_record(reader, part, bytes)))
			return err;
		done += bytes.size;
	}
	return NULL;
}

static void warn_if_cut(const struct part *part, const char *name)
{
	if (part->source.is_cut_short)
		log_warning("%s: cut short at offset %" PRIu64 "; using what it holds", name,
			    part->source.offset);
}

static struct error *read_main_file(struct reader *reader)
{
	struct stream *in = reader->job->in;
	struct perf_metadata *metadata = &reader->metadata;
	struct error *err = perf_metadata_read(metadata, in);

	if (err)
		return err;
	reader->is_unfinished = !metadata->is_pipe && !metadata->data_size;
	reader->main_part = (struct part){
		.source = {in,
			   metadata->data_size ? metadata->data_offset + metadata->data_size : 0},
		.has_rounds = !reader->has_ring_files,
	};
	if ((err = read_part(reader, &reader->main_part, SIZE_MAX)))
		return err;
	perf_metadata_read_trailer(metadata, in);
	return NULL;
}

static struct error *explain_no_samples(const struct reader *reader)
{
	const struct perf_metadata *metadata = &reader->metadata;
	const struct perf_source *source = &reader->main_part.source;

	if (reader->profile->losses[LOSS_SKIPPED_INPUT])
		return error_new("offset %" PRIu64
				 ": the record is damaged, and no sample can be read",
				 reader->first_skipped_offset);
	if (source->is_cut_short)
		return error_new("cut short at offset %" PRIu64 ", before its first sample",
				 source->offset);
	if (reader->job->options->allow_empty)
		return NULL;
	if (metadata->is_part_of_folder && !reader->has_ring_files)
		return error_new(
			"no samples: it is one file of perf record --threads; name its folder");
	if (metadata->is_from_stat)
		return error_new(
			"no samples: it holds the counts of perf stat; use perf record -g");
	if (reader->has_trace)
		return error_new("no samples, only a hardware trace; perf inject --itrace makes "
				 "samples of it");
	if (reader->is_unfinished)
		return error_new(
			"no samples: perf was killed before it wrote any, or is still running");
	return error_new(
		"no samples: the program was too brief or idle, or the event never occurred");
}

static void warn_of_losses(struct reader *reader)
{
	const char *name = reader->job->name;
	uint64_t *losses = reader->profile->losses;
	uint64_t lost = reader->lost_in_rings + reader->lost_in_hardware;
	uint64_t unsupported = perf_stacks_unsupported(reader->stacks);

	losses[LOSS_RECORDER] = lost > reader->lost_in_all ? lost : reader->lost_in_all;
	if (reader->is_unfinished)
		log_warning(
			"%s: perf did not finish it (killed, or still running); using what it holds",
			name);
	else
		warn_if_cut(&reader->main_part, name);
	if (losses[LOSS_RECORDER])
		log_warning("%s: perf lost %s record%s; a lower -F or a larger -m avoids that",
			    name, format_count(losses[LOSS_RECORDER]).text,
			    plural(losses[LOSS_RECORDER]));
	if (losses[LOSS_SKIPPED_INPUT])
		log_warning("%s: skipped %s damaged record%s, the first at offset %" PRIu64, name,
			    format_count(losses[LOSS_SKIPPED_INPUT]).text,
			    plural(losses[LOSS_SKIPPED_INPUT]), reader->first_skipped_offset);
	if (unsupported)
		log_warning(
			"%s: %s stack%s truncated, since only copies of x86-64 and arm64 stacks are unwound; run perf script where it was recorded, and convert that",
			name, format_count(unsupported).text, unsupported == 1 ? " is" : "s are");
}

static struct error *finish(struct reader *reader, struct profile **ret)
{
	struct profile *profile = reader->profile;
	struct error *err = flush(reader, UINT64_MAX, 0);

	perf_deferred_flush(&reader->deferred);
	if (err || (err = perf_events_finish(reader->metadata.events, reader->job, profile)) ||
	    (!profile->total && (err = explain_no_samples(reader))))
		return err;
	warn_of_losses(reader);

	profile->group_by = profile_intern(profile, SPAN(LABEL_THREAD));
	if (profile->total) {
		profile->duration_ns = reader->last_sample_ns - reader->first_sample_ns;
		if (reader->metadata.clock_offset_ns)
			profile->start_ns =
				reader->first_sample_ns + reader->metadata.clock_offset_ns;
	}
	*ret = draft_name(reader->draft);
	return NULL;
}

static bool detect_perf_data(struct span head)
{
	return span_starts_with(head, SPAN(PERF_MAGIC)) ||
	       span_starts_with(head, SPAN(PERF_MAGIC_SWAPPED));
}

static struct error *read_perf_data(const struct import_job *job, struct profile **ret)
{
	SCOPED(reader_deinit) struct reader reader;

	reader_init(&reader, job);
	return read_main_file(&reader) ?: finish(&reader, ret);
}

/* data.0, data.1 and so on: each holds what one ring gave, and so is in order of time. */
struct ring_file {
	char *path;
	int fd;
	struct part part;
};

typedef VEC(struct ring_file) ring_file_vec;

static void ring_files_deinit(ring_file_vec *files)
{
	vec_foreach (file, files) {
		perf_source_deinit(&file->part.source);
		stream_free(file->part.source.in);
		close(file->fd);
		free(file->path);
	}
	vec_deinit(files);
}

static struct error *open_ring_files(const char *folder, ring_file_vec *files)
{
	for (;;) {
		AUTO(free) char *path = xasprintf("%s/data.%zu", folder, files->count);
		int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

		if (fd < 0)
			return errno == ENOENT ? NULL
					       : error_system(errno, "data.%zu", files->count);
		vec_push(files,
			 (struct ring_file){TAKE(path),
					    fd,
					    {{stream_from_fd(fd, (struct stream_options){0})}}});
	}
}

/* Always reads on in the file that is furthest behind. */
static struct error *merge_ring_files(struct reader *reader, ring_file_vec *files)
{
	for (;;) {
		struct ring_file *behind = NULL;
		uint64_t settled_ns = UINT64_MAX;

		vec_foreach (file, files) {
			if (file->part.has_ended)
				continue;
			if (!behind || file->part.latest_ns < behind->part.latest_ns)
				behind = file;
			if (file->part.round_ns < settled_ns)
				settled_ns = file->part.round_ns;
		}
		if (!behind)
			return NULL;

		/* One step of slack: an interrupt can put a later record into a ring first. */
		struct part *part = &behind->part;
		part->round_ns = part->latest_ns;
		struct error *err = flush(reader, settled_ns, 0)
					    ?: read_part(reader, part, FOLDER_STEP_SIZE)
					    ?: stream_check(part->source.in);
		if (err)
			return error_wrap(err, "%s", span_basename(span_of(behind->path)).data);
		warn_if_cut(part, behind->path);
	}
}

static struct error *read_open_folder(const struct import_job *job, struct profile **ret)
{
	SCOPED(reader_deinit) struct reader reader;
	SCOPED(ring_files_deinit) ring_file_vec files = {0};

	reader_init(&reader, job);

	struct error *err = open_ring_files(job->name, &files);
	reader.has_ring_files = files.count > 0;
	if (err || (err = error_wrap(read_main_file(&reader) ?: stream_check(job->in), "data")))
		return err;
	return merge_ring_files(&reader, &files) ?: finish(&reader, ret);
}

static struct error *read_perf_folder(const char *path, const struct import_options *options,
				      struct profile **ret)
{
	AUTO(free) char *main_path = xasprintf("%s/data", path);
	AUTO(free) char *kallsyms = xasprintf("%s/kcore_dir/kallsyms", path);
	AUTO(close) int fd = open(main_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	struct import_options own_options = *options;

	*ret = NULL;
	if (fd < 0)
		return errno == EACCES ? error_system(errno, "data") : NULL;

	AUTO(stream_free) struct stream *in = stream_from_fd(fd, (struct stream_options){path});
	if (!detect_perf_data(stream_peek(in, strlen(PERF_MAGIC))))
		return NULL;

	/* perf record --kcore makes a folder too. */
	if (!options->naming.kallsyms && !access(kallsyms, R_OK))
		own_options.naming.kallsyms = kallsyms;
	return read_open_folder(&(struct import_job){in, path, &own_options}, ret);
}

const struct import_format import_format_perf_data = {
	.name = "perf-data",
	.detect = detect_perf_data,
	.read = read_perf_data,
	.read_folder = read_perf_folder,
};
