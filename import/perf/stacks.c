#include "import/perf/stacks.h"

#include "symbolize/unwind/unwinder.h"

enum { UNWIND_TABLES_BUDGET = 256 << 20, RECENT_THREADS = 64 };

/* The user part of a thread's last stack, root first. The next mostly differs near the leaf only.
 */
struct recent_stack {
	uint64_t space_version;
	stack_id root;
	u64_vec addresses;
	u32_vec stacks;
};

struct perf_stacks {
	struct tracker *tracker;
	struct draft *draft;
	struct unwinder *unwinder;
	uint64_t unsupported;
	struct recent_stack recent[RECENT_THREADS];

	/* The sample at hand. The addresses are those that name its frames, leaf first. */
	u64_vec kernel, user;
	u64_vec elsewhere; /* in a guest or a hypervisor */
	bool is_truncated;
};

struct perf_stacks *perf_stacks_new(struct tracker *tracker, struct draft *draft)
{
	struct perf_stacks *stacks = xcalloc(1, sizeof(*stacks));

	stacks->tracker = tracker;
	stacks->draft = draft;
	stacks->unwinder = unwinder_new(UNWIND_TABLES_BUDGET);
	return stacks;
}

void perf_stacks_free(struct perf_stacks *stacks)
{
	if (!stacks)
		return;
	for (size_t i = 0; i < RECENT_THREADS; i++) {
		vec_deinit(&stacks->recent[i].addresses);
		vec_deinit(&stacks->recent[i].stacks);
	}
	vec_deinit(&stacks->kernel);
	vec_deinit(&stacks->user);
	vec_deinit(&stacks->elsewhere);
	unwinder_free(stacks->unwinder);
	free(stacks);
}

uint64_t perf_stacks_unsupported(const struct perf_stacks *stacks)
{
	return stacks->unsupported;
}

static bool has_call_stack_in_branches(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
	       attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK;
}

bool perf_attr_has_stacks(const struct perf_event_attr *attr)
{
	return attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER) ||
	       has_call_stack_in_branches(attr);
}

/* The list that the sampled address itself belongs to. */
static u64_vec *list_of_mode(struct perf_stacks *stacks, const struct perf_record *record)
{
	switch (record->misc & PERF_RECORD_MISC_CPUMODE_MASK) {
	case PERF_RECORD_MISC_KERNEL:
		return &stacks->kernel;
	case PERF_RECORD_MISC_USER:
		return &stacks->user;
	case PERF_RECORD_MISC_CPUMODE_UNKNOWN:
		return record->sample.ip >> 63 ? &stacks->kernel : &stacks->user;
	default:
		return &stacks->elsewhere;
	}
}

static void read_callchain(struct perf_stacks *stacks, const struct perf_record *record)
{
	struct span chain = record->sample.callchain;
	u64_vec *list = list_of_mode(stacks, record);

	for (size_t at = 0; at < chain.size; at += sizeof(uint64_t)) {
		uint64_t address;

		memcpy(&address, chain.data + at, sizeof(address));
		if (address < (uint64_t)PERF_CONTEXT_MAX) {
			/* All but the first of each context are return addresses. */
			vec_push(list, address - (list->count && address));
		} else if (address == PERF_DEFERRED_USER_CONTEXT) {
			stacks->is_truncated = true;
			return;
		} else if (address == (uint64_t)PERF_CONTEXT_KERNEL) {
			list = &stacks->kernel;
		} else {
			list = address == (uint64_t)PERF_CONTEXT_USER ? &stacks->user
								      : &stacks->elsewhere;
		}
	}
}

/* --call-graph lbr: the processor has kept the calls that have not returned. */
static void read_branches(struct perf_stacks *stacks, struct span branches)
{
	if (stacks->user.count > 1)
		stacks->user.count = 1;
	for (struct cursor in = cursor_over(branches); cursor_left(&in);) {
		struct cursor entry = cursor_part(&in, sizeof(struct perf_branch_entry));
		uint64_t from = cursor_u64(&entry);

		if (!stacks->user.count)
			vec_push(&stacks->user, cursor_u64(&entry));
		vec_push(&stacks->user, from);
	}
}

static void walk_copy(struct perf_stacks *stacks, const struct perf_event_attr *attr,
		      const struct perf_record *record, struct space *space, bool is_foreign)
{
	const struct perf_sample *sample = &record->sample;
	struct stack_piece copy = {.bytes = sample->user_stack};
	struct walk_request request = {space, record->time_ns, .pieces = &copy, .piece_count = 1,
				       .max_frames = MAX_SAMPLED_DEPTH};

	/* A kernel thread, or a process within exec or exit. */
	if (!copy.bytes.size && stacks->kernel.count)
		return;
	if (is_foreign || !perf_sample_registers(attr, sample, &request.registers)) {
		stacks->is_truncated = true;
		stacks->unsupported++;
		return;
	}
	copy.address = request.registers.general[REGISTER_SP];
	stacks->is_truncated =
		unwinder_walk(stacks->unwinder, &request, &stacks->user) != WALK_COMPLETE;
}

/* On arm64, frame pointers skip the caller of a leaf that has no frame. So perf records x30 too. */
static void add_caller_of_leaf(struct perf_stacks *stacks, const struct perf_event_attr *attr,
			       const struct perf_record *record, struct space *space)
{
	struct walk_request request = {space, record->time_ns, .max_frames = 2};
	SCOPED(vec_deinit) u64_vec found = {0};
	u64_vec *user = &stacks->user;

	perf_sample_registers(attr, &record->sample, &request.registers);
	if (request.registers.arch != ARCH_ARM64)
		return;
	request.registers.pc = user->items[0];

	/* With no stack to read, a walk finds a caller only if that is in x30. */
	unwinder_walk(stacks->unwinder, &request, &found);
	if (found.count < 2 || (user->count > 1 && user->items[1] == found.items[1]))
		return;
	vec_push(user, 0);
	memmove(user->items + 2, user->items + 1, (user->count - 2) * sizeof(*user->items));
	user->items[1] = found.items[1];
}

static stack_id push_user_part(struct perf_stacks *stacks, const struct perf_record *record,
			       struct space *space, stack_id root)
{
	struct profile *profile = draft_profile(stacks->draft);
	struct recent_stack *recent = &stacks->recent[record->tid % RECENT_THREADS];
	uint64_t version = space_version_at(space, record->time_ns);
	const u64_vec *user = &stacks->user;
	size_t shared = 0;

	if (version && recent->space_version == version && recent->root == root)
		while (shared < user->count && shared < recent->addresses.count &&
		       recent->addresses.items[shared] == user->items[user->count - 1 - shared])
			shared++;
	recent->space_version = version;
	recent->root = root;
	recent->addresses.count = recent->stacks.count = shared;

	stack_id stack = shared ? vec_last(&recent->stacks) : root;
	for (size_t i = user->count - shared; i--;) {
		stack = profile_push(
			profile, stack,
			draft_user_frame(stacks->draft, space, user->items[i],
					 (struct time_span){record->time_ns, record->time_ns}));
		vec_push(&recent->addresses, user->items[i]);
		vec_push(&recent->stacks, stack);
	}
	return stack;
}

stack_id perf_stacks_build(struct perf_stacks *stacks, const struct perf_event_attr *attr,
			   const struct perf_record *record, bool is_foreign)
{
	struct profile *profile = draft_profile(stacks->draft);
	struct space *space =
		tracker_space_at(stacks->tracker, (pid_t)record->pid, record->time_ns);
	u64_vec *sampled = list_of_mode(stacks, record);

	stacks->kernel.count = stacks->user.count = stacks->elsewhere.count = 0;
	stacks->is_truncated = false;
	read_callchain(stacks, record);
	if (!sampled->count && sampled != &stacks->user && !attr->exclude_callchain_kernel)
		vec_push(sampled, record->sample.ip);

	if (has_call_stack_in_branches(attr) && record->sample.branches.size)
		read_branches(stacks, record->sample.branches);
	else if (attr->sample_type & PERF_SAMPLE_STACK_USER && !stacks->user.count)
		walk_copy(stacks, attr, record, space, is_foreign);
	else if (attr->sample_type & PERF_SAMPLE_REGS_USER && stacks->user.count && !is_foreign)
		add_caller_of_leaf(stacks, attr, record, space);
	if (!sampled->count && sampled == &stacks->user)
		vec_push(sampled, record->sample.ip);

	stack_id stack = stacks->is_truncated ? profile_truncated_root(profile) : EMPTY_STACK;
	if (stacks->user.count)
		stack = push_user_part(stacks, record, space, stack);
	for (size_t i = stacks->kernel.count; i--;)
		stack = profile_push(profile, stack,
				     draft_kernel_frame(stacks->draft, stacks->kernel.items[i]));
	if (stacks->elsewhere.count)
		stack = profile_push(profile, stack,
				     draft_user_frame(stacks->draft, NULL, 0, LATEST_TIME));
	return stack;
}
