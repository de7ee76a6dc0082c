#include "agent/push/series.h"

#include <sys/utsname.h>

#include "base/utf8.h"
#include "base/words.h"

enum { LONGEST_CHARACTER = 4, CONTAINER_ID_SIZE = 64 };

static struct span service_of(const struct profile *profile, labels_id labels)
{
	struct span workload = profile_label_value(profile, labels, SPAN(LABEL_WORKLOAD));
	if (workload.size)
		return workload;

	/*
	 * A scope, such as session-7.scope, is one login or launch and would be a series each. A
	 * pod's service is that of its runtime, which all pods share.
	 */
	bool is_pod = profile_label_value(profile, labels, SPAN(LABEL_POD)).size;
	struct span unit = profile_label_value(profile, labels, SPAN(LABEL_UNIT));
	if (unit.size && !is_pod && !span_ends_with(unit, SPAN(".scope")))
		return unit;

	struct span container = profile_label_value(profile, labels, SPAN(LABEL_CONTAINER));
	bool is_id =
		container.size == CONTAINER_ID_SIZE && consists_of(container, "0123456789abcdef");
	if (container.size && !is_id)
		return container;

	struct span name = profile_label_value(profile, labels, SPAN(LABEL_PROCESS));
	if (!name.size)
		name = profile_label_value(profile, labels, SPAN(LABEL_THREAD));

	/* Kernel threads are numbered behind a slash: kworker/3:1. */
	struct span rest = name;
	struct span family = span_cut(&rest, '/');
	return family.size ? family : name;
}

/* Names are made valid first: two that the server cannot tell apart must be one series. */
static uint32_t intern_value(struct series_list *list, const char *given, struct span found,
			     const char *fallback)
{
	SCOPED(buffer_deinit) struct buffer valid = {0};
	struct span rest = found.size ? found : span_of(fallback);

	buffer_add(&valid, span_of(given));
	while (!given && rest.size && valid.size + LONGEST_CHARACTER <= MAX_LABEL_VALUE)
		utf8_add_char(&valid, utf8_next(&rest));
	return interner_add(&list->names, buffer_span(&valid));
}

static int compare_series(const void *left, const void *right)
{
	const struct series *a = left;
	const struct series *b = right;
	int order = span_compare(a->host, b->host);

	if (!order)
		order = COMPARE(b->total, a->total);
	if (!order)
		order = span_compare(a->service, b->service);
	return order ? order : span_compare(a->namespace, b->namespace);
}

static void absorb(struct series *into, struct series *from)
{
	vec_foreach (sample, &from->samples)
		vec_push(&into->samples, *sample);
	into->total += from->total;
	vec_deinit(&from->samples);
}

/* A host that starts many programs must not use up the server's active series. */
static void limit_services(struct series_list *list)
{
	struct series *all = list->all.items;
	size_t kept = 0;

	for (size_t at = 0; at < list->all.count;) {
		struct series other = {.host = all[at].host, .service = SPAN(OTHER_SERVICES)};

		for (size_t rank = 0; at < list->all.count && span_equal(all[at].host, other.host);
		     at++, rank++) {
			if (rank < MAX_SERVICES &&
			    (all[at].namespace.size || !span_equal(all[at].service, other.service)))
				all[kept++] = all[at];
			else
				absorb(&other, &all[at]);
		}
		if (other.samples.count)
			all[kept++] = other;
	}
	list->all.count = kept;
}

void series_list_init(struct series_list *list, const struct profile *profile,
		      const struct push_settings *settings, const char *default_service)
{
	const char *given_host = push_settings_label(settings, SERIES_HOST);
	const char *given_service = push_settings_label(settings, SERIES_SERVICE);
	const char *given_namespace = push_settings_label(settings, LABEL_NAMESPACE);
	SCOPED(interner_deinit) struct interner keys = {0};
	SCOPED(idmap_deinit) struct idmap by_labels = {0}; /* the series' index plus one */
	struct utsname system = {0};

	uname(&system);
	*list = (struct series_list){0};
	for (uint32_t i = 0; i < profile->samples.count; i++) {
		const struct sample *sample = &profile->samples.items[i];
		uint64_t *known = idmap_slot(&by_labels, sample->labels);

		if (!*known) {
			struct span host =
				profile_label_value(profile, sample->labels, SPAN(LABEL_HOST));
			struct span namespace =
				profile_label_value(profile, sample->labels, SPAN(LABEL_NAMESPACE));
			uint32_t key[3];

			key[0] = intern_value(list, given_host, host, system.nodename);
			key[1] = intern_value(list, given_service,
					      service_of(profile, sample->labels), default_service);
			key[2] = intern_value(list, given_namespace ? "" : NULL, namespace, "");
			*known = interner_add(&keys, SPAN_OF_OBJECT(key)) + 1;
			if (*known > list->all.count)
				vec_push(&list->all,
					 (struct series){interner_get(&list->names, key[0]),
							 interner_get(&list->names, key[1]),
							 interner_get(&list->names, key[2])});
		}

		struct series *series = &list->all.items[*known - 1];
		vec_push(&series->samples, i);
		series->total += sample->value;
	}
	vec_sort(&list->all, compare_series);
	limit_services(list);
}

void series_list_deinit(struct series_list *list)
{
	vec_foreach (series, &list->all)
		vec_deinit(&series->samples);
	vec_deinit(&list->all);
	interner_deinit(&list->names);
}
