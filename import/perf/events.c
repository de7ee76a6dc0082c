#include "import/perf/events.h"

#include <sys/param.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/quantity.h"

enum {
	MAX_LISTED_EVENTS = 12,
	SHORTEST_CLOCK_PERIOD_NS = 10000, /* the kernel raises any shorter one to this */
};

struct tally {
	stack_id stack;
	labels_id labels;
	uint64_t samples, period;
};

struct tick {
	uint64_t time_ns, period;
	uint32_t tally;
};

struct event {
	char *name;
	VEC(struct tick) ticks; /* if times are kept */
	VEC(struct tally) tallies;
	struct idmap tally_numbers; /* by labels and stack: the number plus one */
	uint64_t samples, least_period, greatest_period;
	bool has_callchains;
	uint32_t choice; /* the number of the choice that it is part of */
};

struct perf_events {
	VEC(struct event) all;
	struct interner names; /* those given to perf_events_by_name() */
	u32_vec named_events;
	bool keeps_times;
	uint64_t first_ns;
};

/* What a user can choose: one event, or its parts on the different cores of a hybrid CPU. */
struct choice {
	char *name;
	struct event sum; /* only its numbers */
};

typedef VEC(struct choice) choice_vec;

struct perf_events *perf_events_new(bool keeps_times)
{
	struct perf_events *events = xcalloc(1, sizeof(*events));

	events->keeps_times = keeps_times;
	events->first_ns = UINT64_MAX;
	return events;
}

void perf_events_free(struct perf_events *events)
{
	if (!events)
		return;
	vec_foreach (event, &events->all) {
		free(event->name);
		vec_deinit(&event->tallies);
		vec_deinit(&event->ticks);
		idmap_deinit(&event->tally_numbers);
	}
	vec_deinit(&events->all);
	vec_deinit(&events->named_events);
	interner_deinit(&events->names);
	free(events);
}

uint32_t perf_events_add(struct perf_events *events, struct span name)
{
	uint32_t number = (uint32_t)events->all.count;

	vec_push(&events->all, (struct event){.least_period = UINT64_MAX});
	perf_events_rename(events, number, name);
	return number;
}

uint32_t perf_events_by_name(struct perf_events *events, struct span name)
{
	uint32_t id = interner_add(&events->names, name);

	if (id == events->named_events.count)
		vec_push(&events->named_events, perf_events_add(events, name));
	return events->named_events.items[id];
}

void perf_events_rename(struct perf_events *events, uint32_t event, struct span name)
{
	free(events->all.items[event].name);
	events->all.items[event].name = xasprintf("%.*s", SPAN_ARG(name));
}

static void add_numbers(struct event *sum, const struct event *part)
{
	sum->samples += part->samples;
	sum->has_callchains |= part->has_callchains;
	if (part->least_period < sum->least_period)
		sum->least_period = part->least_period;
	if (part->greatest_period > sum->greatest_period)
		sum->greatest_period = part->greatest_period;
}

void perf_events_count(struct perf_events *events, const struct perf_event_sample *sample)
{
	struct event *event = &events->all.items[sample->event];
	uint64_t *number =
		idmap_slot(&event->tally_numbers, idmap_pair(sample->labels, sample->stack));

	if (!*number) {
		vec_push(&event->tallies, (struct tally){sample->stack, sample->labels});
		*number = event->tallies.count;
	}

	struct tally *tally = &event->tallies.items[*number - 1];
	tally->samples++;
	if (events->keeps_times && sample->has_time) {
		vec_push(&event->ticks,
			 (struct tick){sample->time_ns, sample->period, (uint32_t)*number - 1});
		events->first_ns = MIN(events->first_ns, sample->time_ns);
	}
	if (__builtin_add_overflow(tally->period, sample->period, &tally->period))
		tally->period = UINT64_MAX;
	add_numbers(event, &(struct event){
				   .samples = 1,
				   .least_period = sample->period,
				   .greatest_period = sample->period,
				   .has_callchains = sample->has_callchain,
			   });
}

/* For the like of cpu_core/cycles/u and cpu_atom/cycles:u/, "cycles:u"; else NULL. */
static char *hybrid_name(struct span name)
{
	if (!span_drop_prefix(&name, SPAN("cpu_core/")) &&
	    !span_drop_prefix(&name, SPAN("cpu_atom/")) &&
	    !span_drop_prefix(&name, SPAN("cpu_lowpower/")))
		return NULL;

	struct span inner = span_cut(&name, '/');
	span_drop_prefix(&name, SPAN(":"));
	return xasprintf("%.*s%s%.*s", SPAN_ARG(inner), name.size ? ":" : "", SPAN_ARG(name));
}

/* Less its modifiers and terms: "cycles" for cycles:ppp and for cycles/period=1000/u. */
static struct span plain_name(const char *name)
{
	const char *slash = strchr(name, '/');
	const char *colon = strrchr(name, ':');
	struct span whole = span_of(name);

	if (slash) {
		struct span first = span_slice(whole, 0, (size_t)(slash - name));
		bool is_pmu = !strchr(slash, '=') || strstr(slash, "event=") ||
			      strstr(slash, "config=") || span_equal(first, SPAN("cpu"));

		if (!is_pmu)
			return first;
	}
	if (colon && !colon[1 + strspn(colon + 1, "ukhIGHpPSDWebR")])
		whole.size = (size_t)(colon - name);
	return whole;
}

static void choices_deinit(choice_vec *choices)
{
	vec_foreach (choice, choices)
		free(choice->name);
	vec_deinit(choices);
}

static void list_choices(struct perf_events *events, choice_vec *choices)
{
	SCOPED(interner_deinit) struct interner hybrid_names = {0};
	AUTO(free) uint32_t *hybrid_choices = xcalloc(events->all.count, sizeof(uint32_t));

	vec_foreach (event, &events->all) {
		AUTO(free) char *hybrid = hybrid_name(span_of(event->name));

		event->choice = (uint32_t)choices->count;
		if (hybrid) {
			uint32_t known = interner_count(&hybrid_names);
			uint32_t id = interner_add(&hybrid_names, span_of(hybrid));

			if (id == known)
				hybrid_choices[id] = event->choice;
			event->choice = hybrid_choices[id];
		}
		if (event->choice == choices->count)
			vec_push(choices, (struct choice){xstrdup(hybrid ?: event->name),
							  {.least_period = UINT64_MAX}});
		add_numbers(&choices->items[event->choice].sum, event);
	}
}

/* The one with most samples among those of that name, if one is given; NULL if none has any. */
static const struct choice *fullest(const choice_vec *choices, const char *name, bool is_exact)
{
	const struct choice *best = NULL;

	vec_foreach (choice, choices) {
		struct span own = is_exact ? span_of(choice->name) : plain_name(choice->name);

		if ((!name || span_equal(own, span_of(name))) &&
		    choice->sum.samples > (best ? best->sum.samples : 0))
			best = choice;
	}
	return best;
}

/* The choices with samples, but for `except`. The caller frees it. */
static char *describe_choices(const choice_vec *choices, const struct choice *except)
{
	struct buffer text = {0};
	size_t listed = 0;

	vec_foreach (choice, choices) {
		if (choice == except || !choice->sum.samples || ++listed > MAX_LISTED_EVENTS)
			continue;
		buffer_printf(&text, "%s%s (%s sample%s)", listed > 1 ? ", " : "",
			      choice->name[0] ? choice->name : "an unnamed event",
			      format_count(choice->sum.samples).text, plural(choice->sum.samples));
	}
	if (listed > MAX_LISTED_EVENTS)
		buffer_printf(&text, " and %zu more", listed - MAX_LISTED_EVENTS);
	return buffer_take_text(&text);
}

/* Returns whether values are periods. */
static bool set_metric(const struct choice *choice, const struct import_job *job,
		       struct profile *profile)
{
	enum import_weight weight = job->options->weight;
	AUTO(free) char *name = xasprintf("%.*s", SPAN_ARG(plain_name(choice->name)));
	bool is_time = !strcmp(name, "cpu-clock") || !strcmp(name, "task-clock");
	const char *event = is_time ? METRIC_CPU : name[0] ? name : "events";
	uint64_t least = choice->sum.least_period;

	/* A clock's sample spans several ticks when its timer was late. The rate is still fixed. */
	bool periods_vary = is_time && least >= SHORTEST_CLOCK_PERIOD_NS
				    ? choice->sum.greatest_period % least != 0
				    : choice->sum.greatest_period != least;

	if (choice->sum.greatest_period &&
	    (weight == WEIGHT_PERIOD || (weight == WEIGHT_AUTO && periods_vary))) {
		profile_set_metric(profile, event, is_time ? UNIT_NANOSECONDS : UNIT_COUNT);
		return true;
	}
	if (weight == WEIGHT_PERIOD)
		log_warning("%s: it gives no periods, so samples are counted", job->name);
	profile_set_metric(profile, METRIC_SAMPLES, UNIT_COUNT);
	if (!periods_vary && choice->sum.greatest_period)
		profile_set_period(profile, event, least);
	return false;
}

static void add_event(struct profile *profile, struct event *event, bool by_period,
		      uint64_t first_ns)
{
	AUTO(free) uint32_t *samples = xcalloc(event->tallies.count, sizeof(*samples));

	vec_foreach (tally, &event->tallies)
		samples[tally - event->tallies.items] =
			profile_add(profile, tally->stack, tally->labels,
				    by_period ? tally->period : tally->samples);
	vec_foreach (tick, &event->ticks)
		profile_add_time(profile, samples[tick->tally],
				 (tick->time_ns - first_ns) / NS_PER_MS, 0,
				 by_period ? tick->period : 1);
	vec_deinit(&event->ticks);
}

struct error *perf_events_finish(struct perf_events *events, const struct import_job *job,
				 struct profile *profile)
{
	SCOPED(choices_deinit) choice_vec choices = {0};
	AUTO(free) char *hybrid = hybrid_name(span_of(job->options->event));
	const char *wanted = hybrid ?: job->options->event;

	list_choices(events, &choices);
	const struct choice *chosen =
		fullest(&choices, wanted, true) ?: fullest(&choices, wanted, false);
	AUTO(free) char *others = describe_choices(&choices, chosen);
	if (!chosen)
		return others[0] ? error_new("no samples of the event %s; it has %s",
					     job->options->event, others)
				 : NULL;
	if (others[0] && !wanted)
		log_warning("%s: showing %s, and leaving out %s; -e NAME chooses another",
			    job->name, chosen->name, others);
	if (!chosen->sum.has_callchains)
		log_warning(
			"%s: it has no call chains, so only the running functions show; record with perf record -g",
			job->name);

	bool by_period = set_metric(chosen, job, profile);
	vec_foreach (event, &events->all)
		if (&choices.items[event->choice] == chosen)
			add_event(profile, event, by_period, events->first_ns);
	return NULL;
}
