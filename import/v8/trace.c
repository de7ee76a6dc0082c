/*
 * The CPU profiles inside a Chrome or node trace. A "Profile" event opens one, on the thread that
 * it samples, and "ProfileChunk" events with the same pid and id add to it from another thread.
 * A trace that has none may hold samples in the format's own way: see trace_samples.h.
 */
#include <inttypes.h>
#include <math.h>

#include "base/log.h"
#include "base/quantity.h"
#include "import/v8/trace_samples.h"

enum { MAX_RECORDINGS = 1 << 16 };

enum event_kind { EVENT_OTHER, EVENT_PROFILE, EVENT_CHUNK, EVENT_THREAD_NAME, EVENT_PROCESS_NAME };

/* Members come in any order, so an event is read whole before we know what it is. */
struct event {
	enum event_kind kind;
	int64_t pid, tid;
	struct buffer id, name_argument;
	struct v8_tree tree;

	bool is_sample; /* its phase is P */
	bool has_time;
	struct buffer name;
	uint32_t stack_entry;
	double time_us;
};

struct recording {
	int64_t pid, tid;
	bool has_tid;
	struct v8_tree tree;
};

struct trace_reader {
	struct v8_reader v8;
	struct interner recording_keys; /* the pid, then the id */
	VEC(struct recording) recordings;
	struct idmap thread_names, process_names; /* to string ids */
	struct idmap thread_pids;		  /* of the named threads, by tid */
	struct trace_samples samples;
};

static void event_deinit(struct event *event)
{
	buffer_deinit(&event->id);
	buffer_deinit(&event->name);
	buffer_deinit(&event->name_argument);
	v8_tree_deinit(&event->tree);
}

static void trace_reader_deinit(struct trace_reader *reader)
{
	v8_reader_deinit(&reader->v8);
	interner_deinit(&reader->recording_keys);
	vec_foreach (recording, &reader->recordings)
		v8_tree_deinit(&recording->tree);
	vec_deinit(&reader->recordings);
	idmap_deinit(&reader->thread_names);
	idmap_deinit(&reader->process_names);
	idmap_deinit(&reader->thread_pids);
	trace_samples_deinit(&reader->samples);
}

static bool detect(struct span head)
{
	static const char *const document_keys[] = {"traceEvents", "stackFrames", NULL};
	static const char *const sample_keys[] = {"samples", NULL};
	static const char *const devtools_keys[] = {"metadata", NULL};
	static const char *const event_keys[] = {"ph", "cat", "args", NULL};

	head = span_trim(head);
	if (span_drop_prefix(&head, SPAN("[")))
		return json_head_has_key(head, event_keys);

	/* DevTools puts its metadata first, and that may fill the head. */
	return json_head_has_key(head, document_keys) ||
	       (json_head_has_key(head, sample_keys) && span_contains(head, SPAN("\"sf\":"))) ||
	       (json_head_has_key(head, devtools_keys) && !import_format_cpuprofile.detect(head));
}

static uint64_t thread_key(int64_t pid, int64_t tid)
{
	return idmap_pair((uint32_t)pid, (uint32_t)tid);
}

static enum event_kind kind_of(struct span name)
{
	/* Before there were chunks, one "CpuProfile" event held a whole profile. */
	if (span_equal(name, SPAN("Profile")) || span_equal(name, SPAN("CpuProfile")))
		return EVENT_PROFILE;
	if (span_equal(name, SPAN("ProfileChunk")))
		return EVENT_CHUNK;
	if (span_equal(name, SPAN("thread_name")))
		return EVENT_THREAD_NAME;
	return span_equal(name, SPAN("process_name")) ? EVENT_PROCESS_NAME : EVENT_OTHER;
}

static void read_profile_member(struct v8_reader *v8, struct v8_tree *tree, struct span key)
{
	if (span_equal(key, SPAN("startTime")))
		json_number(&v8->json, &tree->start_us);
	else if (!v8_tree_read_member(tree, v8, key))
		json_skip(&v8->json);
}

static void read_event_data(struct v8_reader *v8, struct event *event)
{
	struct json *json = &v8->json;
	struct span key;

	if (!json_enter_object(json))
		return;
	while (json_next_key(json, &key)) {
		if (!span_equal(key, SPAN("cpuProfile")))
			read_profile_member(v8, &event->tree, key);
		else if (json_enter_object(json))
			while (json_next_key(json, &key))
				read_profile_member(v8, &event->tree, key);
	}
}

static void read_arguments(struct v8_reader *v8, struct event *event)
{
	struct json *json = &v8->json;
	struct span key;

	if (!json_enter_object(json))
		return;
	while (json_next_key(json, &key)) {
		if (span_equal(key, SPAN("data")))
			read_event_data(v8, event);
		else if (span_equal(key, SPAN("name")) && !event->name_argument.size)
			buffer_add(&event->name_argument, json_text(json));
		else
			json_skip(json);
	}
}

static void read_id(struct json *json, struct event *event)
{
	event->id.size = 0;
	buffer_add(&event->id, json_text(json));
}

static void read_name(struct json *json, struct event *event)
{
	event->name.size = 0;
	buffer_add(&event->name, json_text(json));
	event->kind = kind_of(buffer_span(&event->name));
}

static void read_event_member(struct trace_reader *reader, struct event *event, struct span key)
{
	struct v8_reader *v8 = &reader->v8;
	struct json *json = &v8->json;

	if (span_equal(key, SPAN("name")))
		read_name(json, event);
	else if (span_equal(key, SPAN("ph")))
		event->is_sample = span_equal(json_text(json), SPAN("P"));
	else if (span_equal(key, SPAN("sf")))
		event->stack_entry = trace_samples_read_id(&reader->samples, json);
	else if (span_equal(key, SPAN("ts")) && v8->text.job->options->keeps_times)
		event->has_time = json_number(json, &event->time_us);
	else if (span_equal(key, SPAN("pid")))
		json_integer(json, &event->pid);
	else if (span_equal(key, SPAN("tid")))
		json_integer(json, &event->tid);
	else if (span_equal(key, SPAN("id")))
		read_id(json, event);
	else if (span_equal(key, SPAN("args")))
		read_arguments(v8, event);
	else if (!span_equal(key, SPAN("id2")))
		json_skip(json);
	else if (json_enter_object(json)) /* {"local": ID} or {"global": ID} */
		while (json_next_key(json, &key))
			read_id(json, event);
}

static void add_to_recording(struct trace_reader *reader, const struct event *event)
{
	SCOPED(buffer_deinit) struct buffer key = {0};

	buffer_add(&key, SPAN_OF_OBJECT(event->pid));
	buffer_add(&key, event->id.size ? buffer_span(&event->id) : SPAN_OF_OBJECT(event->tid));

	uint32_t number = interner_add(&reader->recording_keys, buffer_span(&key));
	if (number == reader->recordings.count)
		vec_push(&reader->recordings, (struct recording){.pid = event->pid});

	struct recording *recording = &reader->recordings.items[number];
	if (event->kind == EVENT_PROFILE) {
		recording->tid = event->tid;
		recording->has_tid = true;
	}
	v8_tree_append(&recording->tree, &event->tree);
	v8_tree_check_size(&recording->tree, &reader->v8.json);
	if (reader->recordings.count > MAX_RECORDINGS)
		json_fail(&reader->v8.json, "more profiles than the limit of %s",
			  format_count(MAX_RECORDINGS).text);
}

static void add_as_sample(struct trace_reader *reader, const struct event *event)
{
	string_id name = profile_intern(reader->v8.text.profile, buffer_span(&event->name));
	struct trace_sample sample = {{event->pid, event->tid, name, event->stack_entry},
				      .weight = 1,
				      .time_us = event->has_time ? event->time_us : NAN};

	trace_samples_add(&reader->samples, &reader->v8, sample);
}

static void read_event(struct trace_reader *reader)
{
	SCOPED(event_deinit) struct event event = {0};
	struct profile *profile = reader->v8.text.profile;
	struct span key;

	if (!json_enter_object(&reader->v8.json))
		return;
	while (json_next_key(&reader->v8.json, &key))
		read_event_member(reader, &event, key);

	if (event.kind == EVENT_THREAD_NAME)
		*idmap_slot(&reader->thread_pids, (uint64_t)event.tid) = (uint64_t)event.pid;
	if (event.kind == EVENT_PROFILE || event.kind == EVENT_CHUNK)
		add_to_recording(reader, &event);
	else if (event.is_sample && event.stack_entry && !reader->v8.json.is_cut_short)
		add_as_sample(reader, &event);
	else if (event.kind == EVENT_THREAD_NAME)
		*idmap_slot(&reader->thread_names, thread_key(event.pid, event.tid)) =
			profile_intern(profile, buffer_span(&event.name_argument));
	else if (event.kind == EVENT_PROCESS_NAME)
		*idmap_slot(&reader->process_names, (uint64_t)event.pid) =
			profile_intern(profile, buffer_span(&event.name_argument));
}

static void read_events(struct trace_reader *reader)
{
	if (json_enter_array(&reader->v8.json))
		while (json_next_item(&reader->v8.json))
			read_event(reader);
}

static void read_document(struct trace_reader *reader)
{
	struct json *json = &reader->v8.json;
	struct span key;

	if (json_peek(json) == JSON_ARRAY) {
		read_events(reader);
		return;
	}
	if (!json_enter_object(json))
		return;
	while (json_next_key(json, &key)) {
		if (span_equal(key, SPAN("traceEvents")))
			read_events(reader);
		else if (span_equal(key, SPAN("samples")))
			trace_samples_read_list(&reader->samples, &reader->v8);
		else if (span_equal(key, SPAN("stackFrames")))
			trace_samples_read_frames(&reader->samples, &reader->v8);
		else
			json_skip(json);
	}
}

static struct label number_label(struct profile *profile, const char *key, int64_t number)
{
	AUTO(free) char *text = xasprintf("%" PRId64, number);
	string_id value = profile_intern(profile, span_of(text));

	return (struct label){profile_intern(profile, span_of(key)), value};
}

static struct label name_label(struct profile *profile, const char *key, const uint64_t *name)
{
	return (struct label){profile_intern(profile, span_of(key)), name ? (string_id)*name : 0};
}

static labels_id labels_of(struct trace_reader *reader, const struct recording *recording)
{
	struct profile *profile = reader->v8.text.profile;
	uint64_t thread = thread_key(recording->pid, recording->tid);
	struct label labels[4];
	size_t count = 0;

	if (recording->pid != TRACE_NO_PID)
		labels[count++] = number_label(profile, LABEL_PID, recording->pid);
	labels[count++] = name_label(profile, LABEL_PROCESS,
				     idmap_find(&reader->process_names, (uint64_t)recording->pid));
	if (recording->has_tid) {
		labels[count++] = number_label(profile, LABEL_TID, recording->tid);
		labels[count++] = name_label(profile, LABEL_THREAD,
					     idmap_find(&reader->thread_names, thread));
	}
	return profile_intern_labels(profile, labels, count);
}

/* A sample need not say which process its thread belongs to. */
static labels_id labels_of_sample(void *context, int64_t pid, int64_t tid)
{
	struct trace_reader *reader = context;
	const uint64_t *known = idmap_find(&reader->thread_pids, (uint64_t)tid);

	if (pid == TRACE_NO_PID && known)
		pid = (int64_t)*known;
	return labels_of(reader, &(struct recording){pid, tid, .has_tid = true});
}

/* Two profilers on one thread saw the same work, so only the fuller one counts. */
static void add_recordings(struct trace_reader *reader)
{
	SCOPED(idmap_deinit) struct idmap fullest = {0};
	uint64_t left_out = 0;
	double zero_us = INFINITY;

	vec_foreach (recording, &reader->recordings) {
		uint64_t key = thread_key(recording->pid, recording->tid);
		const struct recording *rival = idmap_get_pointer(&fullest, key);

		if (recording->tree.start_us > 0)
			zero_us = fmin(zero_us, recording->tree.start_us);
		if (recording->has_tid &&
		    (!rival || recording->tree.sample_count > rival->tree.sample_count))
			idmap_put_pointer(&fullest, key, recording);
	}
	vec_foreach (recording, &reader->recordings) {
		uint64_t key = thread_key(recording->pid, recording->tid);

		if (recording->has_tid && idmap_get_pointer(&fullest, key) != recording)
			left_out += recording->tree.sample_count;
		else
			v8_tree_add_to_profile(&recording->tree, &reader->v8,
					       labels_of(reader, recording),
					       fmin(zero_us, recording->tree.start_us));
	}
	if (left_out && !reader->v8.json.failure)
		log_warning("%s: a thread has several profiles; using its fullest, and leaving out "
			    "the %s sample%s of the others",
			    reader->v8.text.job->name, format_count(left_out).text,
			    plural(left_out));
}

static struct error *read_trace(const struct import_job *job, struct profile **ret)
{
	SCOPED(trace_reader_deinit) struct trace_reader reader = {0};
	const struct json *json = &reader.v8.json;

	v8_reader_init(&reader.v8, job);
	read_document(&reader);
	if (!reader.recordings.count && !json->failure && reader.samples.count)
		return trace_samples_add_to_profile(&reader.samples, &reader.v8, labels_of_sample,
						    &reader)
			       ?: json_finish_profile(&reader.v8.json, &reader.v8.text,
						      "stack frame", ret);
	if (!reader.recordings.count && !json->failure && !json->is_cut_short)
		return error_new(
			"the trace holds no CPU profile, so no samples; it needs the category "
			"disabled-by-default-v8.cpu_profiler, and in node also --cpu-prof");
	import_ignore_event(job);
	if (reader.samples.count && !json->failure)
		log_warning(
			"%s: using V8's CPU profiles, and leaving out the trace's %s other sample%s",
			job->name, format_count(reader.samples.count).text,
			plural(reader.samples.count));
	add_recordings(&reader);
	return v8_reader_finish(&reader.v8, ret);
}

const struct import_format import_format_trace = {
	.name = "trace",
	.detect = detect,
	.read = read_trace,
};
