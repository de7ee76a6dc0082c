/* Recordings of the JDK Flight Recorder: which events make the profile, and what each weighs. */
#include <inttypes.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/log.h"
#include "base/quantity.h"
#include "import/java/jfr_stacks.h"
#include "profile/summary.h"

struct event_kind {
	const char *name; /* for --event, which also takes the type */
	const char *type;
	enum jfr_name weight; /* JFR_UNUSED if they can only be counted */
	const char *metric, *unit;
	const char *stands_in_for; /* in a recording that has no such events */
};

#define ALLOCATED "alloc_space", "bytes"
#define DELAY JFR_DURATION, "delay", UNIT_NANOSECONDS

static const struct event_kind known_kinds[] = {
	{"cpu", "jdk.ExecutionSample"},
	{"cpu-time", "jdk.CPUTimeSample", JFR_SAMPLING_PERIOD, METRIC_CPU, UNIT_NANOSECONDS, "cpu"},
	{"native", "jdk.NativeMethodSample"},
	{"alloc", "jdk.ObjectAllocationSample", JFR_WEIGHT, ALLOCATED},
	{"tlab", "jdk.ObjectAllocationInNewTLAB", JFR_TLAB_SIZE, ALLOCATED, "alloc"},
	{"tlab", "jdk.ObjectAllocationOutsideTLAB", JFR_ALLOCATION_SIZE, ALLOCATED, "alloc"},
	{"monitor", "jdk.JavaMonitorEnter", DELAY},
	{"wait", "jdk.JavaMonitorWait", DELAY},
	{"park", "jdk.ThreadPark", DELAY},
};

enum { KNOWN_COUNT = ARRAY_SIZE(known_kinds) };

enum match { NO_MATCH, STANDS_IN, MATCHES };

struct timed_event {
	uint64_t start_ns, duration_ns, value;
	uint32_t sample;
};

struct jfr_reader {
	struct jfr_stacks stacks;
	const char *wanted;
	struct event_kind other;	/* any other type that --event may name */
	const struct event_kind *shown; /* the best match so far, or NULL */
	uint64_t counts[KNOWN_COUNT];

	VEC(struct timed_event) times;
	uint64_t start_ns, end_ns, recorded_ns;
	uint64_t incomplete_count, lost_bytes, cpu_time_losses;
	uint64_t cut_chunk; /* its offset plus one */
};

static void jfr_reader_deinit(struct jfr_reader *reader)
{
	jfr_stacks_deinit(&reader->stacks);
	vec_deinit(&reader->times);
}

static bool detect(struct span head)
{
	return span_starts_with(head, JFR_MAGIC);
}

static const struct event_kind *kind_of(const struct jfr_reader *reader,
					const struct jfr_type *type)
{
	for (size_t i = 0; i < KNOWN_COUNT; i++)
		if (span_equal(type->name, span_of(known_kinds[i].type)))
			return &known_kinds[i];
	return span_equal(type->name, span_of(reader->wanted)) ? &reader->other : NULL;
}

static enum match match_of(const struct jfr_reader *reader, const struct event_kind *kind)
{
	if (!kind)
		return NO_MATCH;
	if (!strcmp(kind->name, reader->wanted) || !strcmp(kind->type, reader->wanted))
		return MATCHES;
	return kind->stands_in_for && !strcmp(kind->stands_in_for, reader->wanted) ? STANDS_IN
										   : NO_MATCH;
}

static bool is_weighed(const struct jfr_reader *reader, const struct event_kind *kind)
{
	enum import_weight weight = reader->stacks.text.job->options->weight;

	return kind->weight && (kind->weight == JFR_SAMPLING_PERIOD ? weight == WEIGHT_PERIOD
								    : weight != WEIGHT_SAMPLES);
}

/* The chunks before held no events of this kind, so what stood in for it is all that there is. */
static void start_showing(struct jfr_reader *reader, const struct event_kind *kind)
{
	struct text_reader *text = &reader->stacks.text;

	profile_free(text->profile);
	text->profile = profile_new();
	if (is_weighed(reader, kind))
		profile_set_metric(text->profile, kind->metric, kind->unit);
	reader->shown = kind;
	reader->times.count = reader->incomplete_count = 0;
}

static void add_event(struct jfr_reader *reader, const struct event_kind *kind,
		      const struct jfr_record *event)
{
	struct jfr_stacks *stacks = &reader->stacks;
	struct profile *profile = stacks->text.profile;
	struct timed_event timed = {.value = 1};
	stack_id stack = EMPTY_STACK;

	if (!jfr_event_stack(stacks, event, &stack)) {
		if (stacks->chunk.is_cut_short) {
			profile->losses[LOSS_SKIPPED_INPUT]++;
			return;
		}
		reader->incomplete_count++;
	}
	if (is_weighed(reader, kind)) {
		timed.value = (uint64_t)MAX((int64_t)jfr_get(event, kind->weight).number, 0);
		if (!strcmp(kind->unit, UNIT_NANOSECONDS))
			timed.value = jfr_ticks_to_ns(&stacks->chunk, timed.value);
		if (kind->weight == JFR_DURATION)
			timed.duration_ns = timed.value;
	}
	timed.sample = profile_add(profile, stack, jfr_event_labels(stacks, event), timed.value);
	if (stacks->text.job->options->keeps_times) {
		timed.start_ns = jfr_time_ns(&stacks->chunk, jfr_get(event, JFR_START_TIME).number);
		vec_push(&reader->times, timed);
	}
}

static void count_events(struct jfr_reader *reader)
{
	const struct jfr_chunk *chunk = &reader->stacks.chunk;

	vec_foreach (type, &chunk->types.all) {
		uint64_t count = chunk->pools.items[type->number].event_count;
		const struct event_kind *kind = count ? kind_of(reader, type) : NULL;

		if (kind && kind != &reader->other)
			reader->counts[kind - known_kinds] += count;
		if (match_of(reader, kind) > match_of(reader, reader->shown))
			start_showing(reader, kind);
	}
}

/* What to do with the events of one type. */
struct event_use {
	const struct event_kind *kind; /* if they are shown */
	uint64_t *sum;		       /* if they tell of a loss */
	enum jfr_name summed;
};

static struct event_use use_of(struct jfr_reader *reader, const struct jfr_type *type)
{
	const struct event_kind *kind = kind_of(reader, type);

	if (reader->shown && match_of(reader, kind) == match_of(reader, reader->shown))
		return (struct event_use){kind};
	if (span_equal(type->name, SPAN("jdk.DataLoss")))
		return (struct event_use){NULL, &reader->lost_bytes, JFR_AMOUNT};
	if (span_equal(type->name, SPAN("jdk.CPUTimeSamplesLost")))
		return (struct event_use){NULL, &reader->cpu_time_losses, JFR_LOST_SAMPLES};
	return (struct event_use){0};
}

static struct error *read_events(struct jfr_reader *reader)
{
	struct jfr_chunk *chunk = &reader->stacks.chunk;
	struct text_reader *text = &reader->stacks.text;
	AUTO(free) struct event_use *uses = xcalloc(chunk->types.all.count, sizeof(*uses));
	struct cursor events = jfr_events(chunk), in;
	struct jfr_record event;

	count_events(reader);
	vec_foreach (type, &chunk->types.all)
		if (chunk->pools.items[type->number].event_count)
			uses[type->number] = use_of(reader, type);
	for (const struct jfr_type *type; jfr_next_event(chunk, &events, &type, &in);) {
		const struct event_use *use = &uses[type->number];

		if (use->kind || use->sum)
			jfr_read(chunk, type, &in, &event);
		if (use->kind)
			add_event(reader, use->kind, &event);
		else if (use->sum)
			*use->sum += jfr_get(&event, use->summed).number;
		if (text->failure)
			return error_wrap(TAKE(text->failure), "offset %" PRIu64, in.origin);
	}
	return TAKE(chunk->failure);
}

static struct error *read_chunks(struct jfr_reader *reader)
{
	struct jfr_chunk *chunk = &reader->stacks.chunk;

	for (;;) {
		struct error *err =
			jfr_chunk_next(chunk, reader->stacks.text.job->in) ?: read_events(reader);
		if (err || !chunk->bytes.size)
			return err;
		if (chunk->is_cut_short && !reader->cut_chunk)
			reader->cut_chunk = chunk->origin + 1;
		if (!chunk->types.all.count)
			continue;
		reader->start_ns = MIN(reader->start_ns, chunk->start_ns);
		reader->end_ns = MAX(reader->end_ns, chunk->start_ns + chunk->duration_ns);
		reader->recorded_ns += chunk->duration_ns;
	}
}

/* A wait that began before the recording is spread over its part within it. */
static void add_times(const struct jfr_reader *reader, struct profile *profile)
{
	uint64_t origin = reader->start_ns;

	if (origin > reader->end_ns)
		return;
	profile->start_ns = origin;
	profile->duration_ns = reader->end_ns - origin;
	profile->unrecorded_ns =
		profile->duration_ns - MIN(reader->recorded_ns, profile->duration_ns);
	vec_foreach (event, &reader->times) {
		uint64_t ms = (MAX(event->start_ns, origin) - origin) / NS_PER_MS;
		uint64_t last_ms =
			(MAX(event->start_ns + event->duration_ns, origin) - origin) / NS_PER_MS;

		profile_add_time(profile, event->sample, ms, last_ms - ms, event->value);
	}
}

/* The kinds that it has and we do not show, as in "alloc (12 events), park (1 event)". */
static void list_others(const struct jfr_reader *reader, struct buffer *out)
{
	uint64_t count = 0;

	for (size_t i = 0; i < KNOWN_COUNT; i++) {
		const char *name = known_kinds[i].name;

		count += reader->counts[i];
		if (i + 1 < KNOWN_COUNT && !strcmp(name, known_kinds[i + 1].name))
			continue;
		if (count && (!reader->shown || strcmp(name, reader->shown->name) != 0))
			buffer_printf(out, "%s%s (%s event%s)", out->size ? ", " : "", name,
				      format_count(count).text, plural(count));
		count = 0;
	}
}

static struct error *explain_no_samples(const struct jfr_reader *reader, const char *others)
{
	if (reader->cut_chunk)
		return error_new("offset %" PRIu64
				 ": the chunk is cut short, before the stacks of any "
				 "%s events",
				 reader->cut_chunk - 1, reader->wanted);
	if (others[0])
		return error_advise(
			error_new("no samples of the event %s; it has %s", reader->wanted, others),
			"-e NAME chooses one");
	return error_advise(error_new("no samples of the event %s", reader->wanted),
			    "record with settings=profile");
}

static void warn_of_cut_stacks(const struct profile *profile, const char *name)
{
	uint64_t cut = profile_summary(profile).truncated;

	if (cut > profile->total / 100)
		log_warning("%s: JFR cut off the roots of %.0f%% of the stacks; record with "
			    "-XX:FlightRecorderOptions=stackdepth=2048",
			    name, 100 * (double)cut / (double)profile->total);
}

static void warn_of_losses(const struct jfr_reader *reader, const struct profile *profile,
			   const char *name)
{
	uint64_t skipped = profile->losses[LOSS_SKIPPED_INPUT];

	if (reader->cut_chunk)
		log_warning("%s: the chunk at offset %" PRIu64
			    " is cut short; using what comes before the cut%s",
			    name, reader->cut_chunk - 1,
			    skipped ? ", less the events whose stacks come after it" : "");
	if (reader->incomplete_count)
		log_warning(
			"%s: the recording lacks the stack or a method of %s event%s, shown as " UNKNOWN_NAME,
			name, format_count(reader->incomplete_count).text,
			plural(reader->incomplete_count));
	if (reader->lost_bytes)
		log_warning("%s: JFR dropped %s of events while recording", name,
			    format_size(reader->lost_bytes).text);
	if (reader->cpu_time_losses && reader->shown &&
	    reader->shown->weight == JFR_SAMPLING_PERIOD)
		log_warning("%s: JFR lost %s sample%s while recording", name,
			    format_count(reader->cpu_time_losses).text,
			    plural(reader->cpu_time_losses));
	warn_of_cut_stacks(profile, name);
}

static struct error *read_jfr(const struct import_job *job, struct profile **ret)
{
	const char *wanted = job->options->event ?: known_kinds[0].name;
	SCOPED(buffer_deinit) struct buffer others = {0};
	SCOPED(jfr_reader_deinit)
	struct jfr_reader reader = {
		.wanted = wanted, .other = {wanted, wanted}, .start_ns = UINT64_MAX};

	text_reader_init(&reader.stacks.text, job);

	struct error *err = read_chunks(&reader);
	if (err)
		return err;

	struct profile *profile = reader.stacks.text.profile;
	const struct event_kind *shown = reader.shown;

	list_others(&reader, &others);
	if (!profile->total && !job->options->allow_empty)
		return explain_no_samples(&reader, buffer_text(&others));
	if (shown && others.size && !job->options->event)
		log_note("%s: showing %s, and leaving out %s; -e NAME chooses another", job->name,
			 shown->name, buffer_text(&others));
	if (shown && !shown->weight && job->options->weight == WEIGHT_PERIOD)
		log_warning("%s: it gives no periods, so samples are counted", job->name);
	add_times(&reader, profile);
	warn_of_losses(&reader, profile, job->name);
	return text_reader_finish(&reader.stacks.text, ret);
}

const struct import_format import_format_jfr = {
	.name = "jfr",
	.detect = detect,
	.read = read_jfr,
};
