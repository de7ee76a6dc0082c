#include "agent/gather/facts.h"

#include "base/quantity.h"
#include "base/utf8.h"
#include "profile/summary.h"

enum { SHOWN_THREADS = 20 };

struct thread {
	struct span description; /* its line, from the pid on */
	uint64_t value;
};

static void add_lines(struct buffer *out, struct span text)
{
	while (text.size) {
		utf8_add_printable(out, span_trim(span_cut(&text, '\n')));
		buffer_add_char(out, '\n');
	}
}

static void describe_thread(const struct profile *profile, labels_id labels, struct buffer *out)
{
	static const struct {
		const char *key;
		int width; /* as printf takes it */
	} columns[] = {{LABEL_PID, 8}, {LABEL_TID, 8}, {LABEL_PROCESS, -16}, {LABEL_THREAD, 0}};

	for (size_t i = 0; i < ARRAY_SIZE(columns); i++) {
		struct span value = profile_label_value(profile, labels, span_of(columns[i].key));

		buffer_printf(out, "  %*s", columns[i].width, value.size ? value.data : "-");
	}
}

static int compare_threads(const void *left, const void *right)
{
	const struct thread *a = left;
	const struct thread *b = right;

	return a->value != b->value ? COMPARE(b->value, a->value)
				    : span_compare(a->description, b->description);
}

static void add_thread(const struct profile *profile, const struct thread *thread,
		       struct buffer *out)
{
	double cpu_ns = (double)thread->value * (double)profile_cpu_ns_per_value(profile);

	buffer_printf(out, "%6.1f%%", 100 * (double)thread->value / (double)profile->total);
	if (cpu_ns > 0 && profile->duration_ns)
		buffer_printf(out, " %6.1f%%", 100 * cpu_ns / (double)profile->duration_ns);
	else
		buffer_printf(out, " %7s", "-");
	utf8_add_printable(out, thread->description);
	buffer_add_char(out, '\n');
}

static void add_busiest_threads(const struct profile *profile, struct buffer *out)
{
	uint32_t set_count = interner_count(&profile->label_sets);
	AUTO(free) uint64_t *totals = xcalloc(set_count, sizeof(*totals));
	SCOPED(interner_deinit) struct interner descriptions = {0};
	SCOPED(vec_deinit) VEC(struct thread) threads = {0};
	SCOPED(buffer_deinit) struct buffer text = {0};

	vec_foreach (sample, &profile->samples)
		totals[sample->labels] += sample->value;
	for (labels_id labels = 0; labels < set_count; labels++) {
		if (!totals[labels])
			continue;
		text.size = 0;
		describe_thread(profile, labels, &text);

		uint32_t id = interner_add(&descriptions, buffer_span(&text));
		if (id >= threads.count)
			vec_push(&threads, (struct thread){interner_get(&descriptions, id)});
		threads.items[id].value += totals[labels];
	}
	vec_sort(&threads, compare_threads);

	buffer_printf(out, "\nBusiest threads, of %s sampled:\n", format_count(threads.count).text);
	buffer_printf(out, "%7s %7s  %8s  %8s  %-16s  %s\n", "Share", "CPU", "PID", "TID",
		      "Process", "Thread");
	for (size_t i = 0; i < threads.count && i < SHOWN_THREADS; i++)
		add_thread(profile, &threads.items[i], out);
}

void facts_write(const char *host, const struct reply *reply, const struct profile *profile,
		 struct buffer *out)
{
	SCOPED(buffer_deinit) struct buffer summary = {0};

	buffer_printf(out, "Node: %s\n", host);
	add_lines(out, reply_facts(reply));
	buffer_add(&summary, SPAN("Profile: "));
	profile_describe(profile, &summary);
	add_lines(out, buffer_span(&summary));
	add_busiest_threads(profile, out);
	if (reply_messages(reply).size) {
		buffer_add(out, SPAN("\nMessages:\n"));
		add_lines(out, reply_messages(reply));
	}
}
