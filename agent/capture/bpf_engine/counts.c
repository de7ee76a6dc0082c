#include "agent/capture/bpf_engine/counts.h"

#include <sys/param.h>

#include "agent/capture/bpf_engine/weave.h"
#include "agent/capture/wait_frames.h"
#include "base/clock.h"
#include "base/hash.h"
#include "profile/times.h"
#include "profile/waits.h"

/* An ended wait's count comes within a few epochs, even if a scan fails. After these it is lost. */
enum { CREDIT_EPOCHS = 8 };

static void keep_stacks(struct counts *counts, const struct stack_ids *ids, uint32_t until_epoch)
{
	const uint64_t both[] = {ids->user_callers, ids->kernel_callers};

	for (size_t i = 0; i < ARRAY_SIZE(both); i++) {
		struct sent_stack *stack =
			both[i] ? sent_stacks_find(counts->stacks, both[i]) : NULL;

		if (stack)
			stack->epoch = MAX(stack->epoch, until_epoch);
	}
}

/* True if the leaf is in place too. */
static bool push_callers(struct counts *counts, const struct sent_stack *stack,
			 enum frame_role leaf_role, struct stack_builder *builder)
{
	if (stack && stack->word_count)
		return weave_push(counts->stacks, stack, leaf_role, builder);
	if (!stack || !stack->is_complete)
		builder->stack = profile_truncated_root(draft_profile(builder->draft));
	if (stack && stack->count)
		stack_builder_push_user(builder, stack->addresses + 1, stack->count - 1);
	return false;
}

static void push_user_stack(struct counts *counts, struct sent_stack *stack, uint64_t leaf,
			    struct stack_builder *builder)
{
	enum frame_role leaf_role = stack && stack->word_count
					    ? weave_leaf_role(counts->stacks, stack, leaf, builder)
					    : ROLE_NONE;
	struct pushed_callers unkept = {0};
	struct pushed_callers *pushed = stack ? &stack->pushed[leaf_role] : &unkept;
	uint32_t draft_number = counts->recorder->cut_number * KIND_COUNT + builder->kind;

	if (pushed->draft_number != draft_number ||
	    pushed->names_version != (uint32_t)draft_names_version(builder->space)) {
		pushed->has_leaf = push_callers(counts, stack, leaf_role, builder);
		pushed->draft_number = draft_number;
		pushed->names_version = (uint32_t)draft_names_version(builder->space);
		pushed->stack = builder->stack;
	}
	builder->stack = pushed->stack;
	builder->tagged_count = 0;
	if (pushed->has_leaf || !leaf)
		return;

	/* The stack's id covers the leaf's tagged words, though not its address. */
	uint32_t end = 1;
	while (stack && end < stack->count && WORD_IS_TAGGED(stack->addresses[end]))
		end++;
	if (end > 1)
		stack_builder_push_user(builder, stack->addresses + 1, end - 1);
	stack_builder_push_user(builder, &leaf, 1);
}

static void push_stacks(struct counts *counts, const struct stack_ids *ids,
			struct stack_builder *builder)
{
	struct sent_stack *kernel = sent_stacks_find(counts->stacks, ids->kernel_callers);

	if (ids->user_callers)
		push_user_stack(counts, sent_stacks_find(counts->stacks, ids->user_callers),
				ids->user_leaf, builder);
	if (kernel)
		stack_builder_push_kernel(builder, ids->kernel_leaf, kernel->addresses + 1,
					  kernel->count - 1);
}

static void push_waker(struct counts *counts, const struct count_message *count,
		       struct stack_builder *woken)
{
	const struct waker *waker = &count->key.waker;
	struct stack_builder builder = {.kind = woken->kind,
					.draft = woken->draft,
					.time_ns = count->value.woken_ns,
					.last_ns = count->value.woken_ns};
	struct task_name name = task_name_of(SPAN_OF_OBJECT(waker->name));

	/* Not recorder_space(): a bystander is never asked for a map of its code. */
	if (waker->pid && waker->stack.user_callers)
		builder.space = tracker_space_at(counts->recorder->tracker, (pid_t)waker->pid,
						 builder.time_ns);
	push_stacks(counts, &waker->stack, &builder);

	struct waker_frames frames = {waker->kind == WAKER_IDLE_CPU ? MARK_INTERRUPT : name.text,
				      builder.stack,
				      .is_hidden = waker->kind == WAKER_TASK && !waker->pid};
	if (!waker->stack.kernel_callers)
		frames = (struct waker_frames){UNKNOWN_NAME};
	woken->stack = wait_frames_push_waker(draft_profile(woken->draft), woken->stack, frames);
}

static void push_state(const struct count_key *key, struct stack_builder *builder)
{
	static const char *const marks[] = {[STATE_RUNNING] = MARK_RUNNING,
					    [STATE_BLOCKED] = MARK_BLOCKED,
					    [STATE_RUNNABLE] = MARK_RUNNABLE};

	if (key->state != STATE_RUNNING || builder->stack == EMPTY_STACK)
		builder->stack = profile_push_mark(draft_profile(builder->draft), builder->stack,
						   marks[key->state]);
}

static struct sample_origin origin_of(const struct count_key *key)
{
	return (struct sample_origin){
		.pid = (pid_t)key->pid,
		.tid = (pid_t)key->tid,
		.process = task_name_of(SPAN_OF_OBJECT(key->process_name)),
		.thread = task_name_of(SPAN_OF_OBJECT(key->thread_name)),
		.cgroup_id = key->cgroup_id,
	};
}

/* `builder` has the value as it was added: in the profile's unit, and perhaps thinned. */
static void record_times(struct recorder *recorder, const struct count_message *count,
			 uint64_t value, const struct stack_builder *builder)
{
	/* Of a long wait, only the part after what was counted before is new. */
	if (count->key.blocked_since_ns && count->value.samples <= 1) {
		uint64_t since_ns = count->key.blocked_since_ns;
		uint64_t spread_ns = count->key.state == STATE_RUNNING ? count->value.spread_ns : 0;
		uint64_t end_ns = since_ns + (spread_ns ?: count->value.amount);
		uint64_t new_ns =
			spread_ns
				? end_ns - MIN(end_ns, MAX(since_ns, recorder->start_monotonic_ns))
				: MIN(value * kinds[count->key.kind].ns_per_value,
				      count->value.amount);

		recorder_add_time(recorder, builder, end_ns - new_ns, new_ns / NS_PER_MS,
				  builder->value);
		return;
	}

	struct sharing sharing = {builder->value, count->value.amount};
	for (const struct logged_time *time = count->times; time < count->times + count->time_count;
	     time++)
		recorder_add_time(recorder, builder, time->start_ns, time->length_ms,
				  sharing_next(&sharing, time->amount));
	if (sharing.parts < sharing.whole && !recorder->settings->no_times)
		recorder_lose(recorder, builder->kind, LOSS_TIMES,
			      count->value.samples - share_of_value(count->value.samples,
								    sharing.parts, sharing.whole));
}

/* Whether an open wait began before this profile did, and nothing has woken it. */
static bool is_idle(const struct counts *counts, const struct count_message *wait)
{
	return wait->key.state == STATE_BLOCKED && wait->value.woken_ns <= wait->value.first_ns &&
	       wait->value.first_ns <= counts->recorder->start_monotonic_ns;
}

static void record(struct counts *counts, const struct count_message *count, uint64_t value,
		   uint32_t until_epoch)
{
	const struct stack_ids *ids = &count->key.stack;
	struct sample_origin origin = origin_of(&count->key);
	struct stack_builder builder = {.time_ns = count->value.first_ns,
					.last_ns = count->value.last_ns};

	keep_stacks(counts, ids, until_epoch);
	keep_stacks(counts, &count->key.waker.stack, until_epoch);
	origin.is_idle = until_epoch > counts->epoch && is_idle(counts, count);
	if (!value)
		return;
	if (ids->user_callers)
		builder.space = recorder_space(counts->recorder, origin.pid, builder.time_ns);
	builder.thread_name = sent_stacks_name_thread(counts->stacks, count->key.pid,
						      count->key.tid, until_epoch);
	if (!recorder_admit(counts->recorder, &builder, (enum profile_kind)count->key.kind, &origin,
			    value))
		return;
	push_stacks(counts, ids, &builder);
	if (count->key.kind == KIND_WALL)
		push_state(&count->key, &builder);
	if (count->key.waker.kind)
		push_waker(counts, count, &builder);
	recorder_add(counts->recorder, &builder);
	record_times(counts->recorder, count, value, &builder);
}

/* Converts nanoseconds to the unit of the key's kind of profile. */
static uint64_t rounded(const struct count_key *key, uint64_t ns)
{
	uint64_t unit_ns = kinds[key->kind].ns_per_value;

	return (ns + unit_ns / 2) / unit_ns;
}

static uint64_t wait_id(const struct count_key *key)
{
	return key->blocked_since_ns ^ hash_u64(idmap_pair(key->tid, key->state == STATE_RUNNING));
}

/* Takes out the part of a wait that is in a profile already, or gives 0. */
static uint64_t take_credit(struct counts *counts, const struct count_key *key)
{
	uint64_t id = wait_id(key);
	struct idmap *map =
		idmap_find(&counts->credited, id) ? &counts->credited : &counts->unconfirmed;
	const uint64_t *found = idmap_find(map, id);
	uint64_t credited_ns = found ? *found : 0;

	if (found)
		idmap_remove(map, id);
	return credited_ns;
}

void counts_take(struct counts *counts, const struct count_message *count)
{
	uint64_t value = count->value.amount;

	if (kinds[count->key.kind].times_waits) {
		uint64_t credited_ns =
			count->key.blocked_since_ns ? take_credit(counts, &count->key) : 0;

		if (!credited_ns && value < counts->recorder->settings->min_block_ns)
			return;
		value = rounded(&count->key, value - MIN(value, credited_ns));
	}
	record(counts, count, value, counts->epoch);
}

void counts_take_open_wait(struct counts *counts, const struct count_message *wait)
{
	uint64_t credited_ns = take_credit(counts, &wait->key);
	uint64_t new_ns = 0;

	if (wait->value.amount >= counts->recorder->settings->min_block_ns)
		new_ns = wait->value.amount - MIN(wait->value.amount, credited_ns);
	if (credited_ns + new_ns)
		*idmap_slot(&counts->credited, wait_id(&wait->key)) = credited_ns + new_ns;

	/* Its stack will not be sent again, so it must outlive this epoch. */
	record(counts, wait, rounded(&wait->key, new_ns), counts->epoch + 1);
}

/* Keeps an epoch's stacks until the next swap: a wait that ended meanwhile still refers to them. */
void counts_take_epoch(struct counts *counts, const struct epoch_message *epoch)
{
	if (counts->oldest_epoch < epoch->counted)
		sent_stacks_forget(counts->stacks, epoch->counted);
	if (epoch->next != epoch->counted && epoch->next % CREDIT_EPOCHS == 0) {
		idmap_deinit(&counts->unconfirmed);
		counts->unconfirmed = counts->credited;
		counts->credited = (struct idmap){0};
	}
	page_mirror_clear(&counts->stacks->mirror);
	counts->oldest_epoch = epoch->counted;
	counts->epoch = epoch->next;
}

void counts_deinit(struct counts *counts)
{
	idmap_deinit(&counts->credited);
	idmap_deinit(&counts->unconfirmed);
}
