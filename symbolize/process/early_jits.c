#include "symbolize/process/early_jits.h"

#include "base/idmap.h"
#include "base/locked.h"

struct early_jit {
	struct jit_source *source;
	uint64_t since_ns;
	bool is_outdated;
};

struct early_jits {
	pthread_mutex_t lock;
	struct idmap by_pid;
};

struct early_jits *early_jits_new(void)
{
	struct early_jits *jits = xcalloc(1, sizeof(*jits));

	pthread_mutex_init(&jits->lock, NULL);
	return jits;
}

void early_jits_free(struct early_jits *jits)
{
	early_jits_forget(jits, UINT64_MAX);
	idmap_deinit(&jits->by_pid);
	pthread_mutex_destroy(&jits->lock);
	free(jits);
}

static void early_jit_free(struct early_jit *early)
{
	if (early)
		jit_source_release(early->source);
	free(early);
}

static bool has_current(struct early_jits *jits, uint32_t pid)
{
	LOCKED(&jits->lock);
	const struct early_jit *early = idmap_get_pointer(&jits->by_pid, pid);

	return early && !early->is_outdated;
}

/* Returns the one that it replaces, or NULL. */
static struct early_jit *put(struct early_jits *jits, uint32_t pid, struct early_jit *early)
{
	LOCKED(&jits->lock);
	struct early_jit *outdated = idmap_get_pointer(&jits->by_pid, pid);

	idmap_put_pointer(&jits->by_pid, pid, early);
	return outdated;
}

void early_jits_open(struct early_jits *jits, const struct perf_record *record,
		     const struct naming_options *naming)
{
	if (has_current(jits, record->pid))
		return;

	struct early_jit early = {
		jit_source_of_live((pid_t)record->pid, (pid_t)record->tid, naming),
		record->time_ns};
	early_jit_free(put(jits, record->pid, xmemdup(&early, sizeof(early))));
}

void early_jits_outdate(struct early_jits *jits, const struct perf_record *record)
{
	LOCKED(&jits->lock);
	struct early_jit *early = idmap_get_pointer(&jits->by_pid, record->pid);

	if (early && early->since_ns < record->time_ns)
		early->is_outdated = true;
}

struct jit_source *early_jits_find(struct early_jits *jits, const struct space *space,
				   uint64_t time_ns)
{
	LOCKED(&jits->lock);
	struct early_jit *early = idmap_get_pointer(&jits->by_pid, (uint32_t)space->pid);

	if (early && space->start_ns <= early->since_ns && early->since_ns <= time_ns)
		return jit_source_hold(early->source);
	return NULL;
}

void early_jits_forget(struct early_jits *jits, uint64_t time_ns)
{
	SCOPED(vec_deinit) VEC(struct idmap_entry) old = {0};

	{
		LOCKED(&jits->lock);
		idmap_foreach (entry, &jits->by_pid)
			if (((struct early_jit *)idmap_pointer(entry))->since_ns <= time_ns)
				vec_push(&old, *entry);
		vec_foreach (entry, &old)
			idmap_remove(&jits->by_pid, entry->key);
	}
	vec_foreach (entry, &old)
		early_jit_free(idmap_pointer(entry));
}
