#include "import/perf/threads.h"

/* It lasts until the next call. */
static struct perf_thread *thread_of(struct perf_threads *threads, uint32_t tid)
{
	uint64_t *number = idmap_slot(&threads->numbers, tid);

	if (!*number) {
		vec_push(&threads->all, (struct perf_thread){0});
		*number = threads->all.count;
	}
	return &threads->all.items[*number - 1];
}

void perf_threads_apply(struct perf_threads *threads, const struct perf_record *record)
{
	string_id name;

	if (record->type == PERF_RECORD_COMM)
		name = profile_intern(threads->profile, record->comm.name);
	else if (record->type == PERF_RECORD_FORK)
		name = thread_of(threads, record->task.parent_tid)->name;
	else
		return;
	*thread_of(threads, record->tid) = (struct perf_thread){.name = name};
}

static string_id number_text(struct profile *profile, const char *prefix, uint32_t id)
{
	char text[16];

	snprintf(text, sizeof(text), "%s%d", prefix, (int32_t)id);
	return profile_intern(profile, span_of(text));
}

/* The stand-ins for a name are perf's own. */
static string_id shown_name(struct profile *profile, string_id name, uint32_t tid)
{
	if (name)
		return name;
	return tid ? number_text(profile, ":", tid) : profile_intern(profile, SPAN("swapper"));
}

labels_id perf_threads_labels(struct perf_threads *threads, uint32_t pid, uint32_t tid)
{
	struct profile *profile = threads->profile;
	string_id process_name = thread_of(threads, pid)->name;
	struct perf_thread *thread = thread_of(threads, tid);

	if (thread->labels && thread->pid == pid && thread->process_name == process_name)
		return thread->labels;

	struct label labels[] = {
		{profile_intern(profile, SPAN(LABEL_THREAD)),
		 shown_name(profile, thread->name, tid)},
		{profile_intern(profile, SPAN(LABEL_PROCESS)),
		 shown_name(profile, process_name ?: thread->name, pid)},
		{profile_intern(profile, SPAN(LABEL_PID)), number_text(profile, "", pid)},
		{profile_intern(profile, SPAN(LABEL_TID)), number_text(profile, "", tid)},
	};
	thread->pid = pid;
	thread->process_name = process_name;
	thread->labels = profile_intern_labels(profile, labels, ARRAY_SIZE(labels));
	return thread->labels;
}

void perf_threads_deinit(struct perf_threads *threads)
{
	vec_deinit(&threads->all);
	idmap_deinit(&threads->numbers);
}
