#include <dirent.h>

#include "base/clock.h"
#include "symbolize/draft.h"
#include "symbolize/target/proc.h"
#include "tests/unit/unit.h"

enum { PID = 10, CHILD = 11, PAGE = 0x1000, A = 0x10000, UNUSED_PID = 5000000 };

static const struct naming_options naming = {.no_inline = true};

#define RECORDED(name)                                                                             \
	AUTO(tracker_free) struct tracker *name = tracker_new((struct tracker_options){&naming})
#define LIVE(name)                                                                                 \
	AUTO(tracker_free)                                                                         \
	struct tracker *name = tracker_new((struct tracker_options){&naming, true})

static void feed(struct tracker *tracker, struct perf_record record)
{
	record.tid = record.tid ?: record.pid;
	tracker_open_early(tracker, &record);
	tracker_apply(tracker, &record);
}

static void map(struct tracker *tracker, pid_t pid, uint64_t time_ns, uint64_t start, uint64_t size,
		const char *path)
{
	feed(tracker, (struct perf_record){
			      PERF_RECORD_MMAP, .pid = (uint32_t)pid, .time_ns = time_ns,
			      .mmap = {start, size, .path = span_of(path), .executable = true}});
}

static void task(struct tracker *tracker, uint32_t type, pid_t parent, pid_t pid, pid_t tid,
		 uint64_t time_ns)
{
	feed(tracker, (struct perf_record){type, 0, (uint32_t)pid, (uint32_t)tid, time_ns,
					   .task = {(uint32_t)parent}});
}

static void exec(struct tracker *tracker, pid_t pid, uint64_t time_ns)
{
	feed(tracker, (struct perf_record){PERF_RECORD_COMM, .pid = (uint32_t)pid,
					   .time_ns = time_ns, .comm.is_exec = true});
}

static const struct mapping *mapping_at(struct tracker *tracker, pid_t pid, uint64_t time_ns,
					uint64_t address)
{
	struct space *space = tracker_space_at(tracker, pid, time_ns);

	return space ? space_mapping_at(space, address, time_ns) : NULL;
}

static const char *path_at(struct tracker *tracker, pid_t pid, uint64_t time_ns, uint64_t address)
{
	const struct mapping *mapping = mapping_at(tracker, pid, time_ns, address);

	return !mapping ? "nothing" : mapping->module ? module_path(mapping->module) : "anonymous";
}

static void any_series_of_mappings_is_known_at_every_time(void **state)
{
	enum { PAGES = 40, STEPS = 300 };
	static const char *const paths[] = {"/a", "/b", "/c"};
	static struct {
		const char *path;
		uint64_t offset;
	} pages[STEPS][PAGES];
	RECORDED(tracker);
	uint64_t seed = 1;

	for (size_t step = 1; step < STEPS; step++) {
		size_t first = random_below(&seed, PAGES);
		size_t count = 1 + random_below(&seed, PAGES - first) / 2;
		const char *path = paths[random_below(&seed, ARRAY_SIZE(paths))];

		memcpy(pages[step], pages[step - 1], sizeof(pages[step]));
		for (size_t i = 0; i < count; i++) {
			pages[step][first + i].path = path;
			pages[step][first + i].offset = i * PAGE;
		}
		map(tracker, PID, step, first * PAGE, count * PAGE, path);
	}
	for (size_t step = 0; step < STEPS; step++) {
		tracker_forget(tracker, step);
		for (size_t page = 0; page < PAGES; page++) {
			const struct mapping *found = mapping_at(tracker, PID, step, page * PAGE);

			assert_string_equal(path_at(tracker, PID, step, page * PAGE),
					    pages[step][page].path ?: "nothing");
			if (found)
				assert_int_equal(page * PAGE - found->start + found->file_offset,
						 pages[step][page].offset);
		}
	}
}

static void a_fork_copies_mappings_and_an_exec_clears_them(void **state)
{
	RECORDED(tracker);

	map(tracker, PID, 1, A, PAGE, "/parent");
	task(tracker, PERF_RECORD_FORK, PID, CHILD, CHILD, 2);
	map(tracker, PID, 3, A, PAGE, "/later");
	exec(tracker, CHILD, 5);
	map(tracker, CHILD, 7, A, PAGE, "//anon");
	assert_string_equal(path_at(tracker, CHILD, 1, A), "nothing");
	assert_string_equal(path_at(tracker, CHILD, 4, A), "/parent");
	assert_string_equal(path_at(tracker, CHILD, 6, A), "nothing");
	assert_string_equal(path_at(tracker, CHILD, 7, A), "anonymous");
	assert_string_equal(path_at(tracker, PID, 7, A), "/later");
}

static void a_reused_pid_has_a_space_of_its_own(void **state)
{
	RECORDED(tracker);

	map(tracker, CHILD, 1, A, PAGE, "/first");
	task(tracker, PERF_RECORD_EXIT, PID, CHILD, CHILD, 2);
	map(tracker, PID, 3, A, PAGE, "/second");
	task(tracker, PERF_RECORD_FORK, PID, CHILD, CHILD, 4);
	assert_string_equal(path_at(tracker, CHILD, 1, A), "/first");
	assert_string_equal(path_at(tracker, CHILD, 4, A), "/second");
	assert_int_not_equal(space_serial(tracker_space_at(tracker, CHILD, 1)),
			     space_serial(tracker_space_at(tracker, CHILD, 4)));
	tracker_forget(tracker, 3);
	assert_null(tracker_space_at(tracker, CHILD, 1));
}

static void a_space_ends_with_its_last_thread(void **state)
{
	RECORDED(tracker);

	exec(tracker, PID, 1);
	task(tracker, PERF_RECORD_FORK, PID, PID, CHILD, 2);
	task(tracker, PERF_RECORD_EXIT, PID, PID, PID, 3);
	assert_false(space_has_ended(tracker_space_at(tracker, PID, 4)));
	task(tracker, PERF_RECORD_EXIT, PID, PID, CHILD, 5);
	assert_true(space_has_ended(tracker_space_at(tracker, PID, 4)));
}

static void endless_generated_code_is_bounded_and_spares_files(void **state)
{
	SCOPED(vec_deinit) mapping_vec mappings = {0};
	RECORDED(tracker);

	map(tracker, PID, 1, UINT64_C(1) << 40, PAGE, "/runtime");
	for (uint64_t i = 0; i < 100000; i++)
		map(tracker, PID, 2, i * 2 * PAGE, PAGE, "//anon");
	space_mappings(tracker_space_at(tracker, PID, 2), &mappings);
	assert_in_range(mappings.count, 30000, 65536);
	assert_string_equal(path_at(tracker, PID, 2, UINT64_C(1) << 40), "/runtime");
}

static frame_id own_frame(struct draft *draft, struct tracker *tracker, pid_t pid, uint64_t time_ns)
{
	return draft_user_frame(draft, tracker_space_at(tracker, pid, time_ns),
				(uintptr_t)own_frame, (struct time_span){time_ns, time_ns});
}

static void assert_named(struct draft *draft, frame_id id, const char *name)
{
	struct profile *unnamed = draft_profile(draft);

	profile_add(unnamed, profile_push(unnamed, EMPTY_STACK, id), NO_LABELS, 1);

	AUTO(profile_free) struct profile *named = draft_name(draft);
	const struct frame *frame =
		profile_frame(named, named->nodes.items[vec_last(&named->samples).stack].frame);
	assert_string_equal(profile_string(named, frame->name).data, name);
	if (name[0] != '[')
		assert_true(frame->module && frame->build_id);
}

static void a_dead_child_of_an_older_process_is_named_through_its_parent(void **state)
{
	LIVE(tracker);
	AUTO(draft_free) struct draft *draft = draft_new(tracker);
	uint64_t now_ns = monotonic_ns();

	task(tracker, PERF_RECORD_FORK, getpid(), UNUSED_PID, UNUSED_PID, now_ns);
	task(tracker, PERF_RECORD_FORK, UNUSED_PID, UNUSED_PID + 1, UNUSED_PID + 1, now_ns + 1);
	task(tracker, PERF_RECORD_EXIT, 0, UNUSED_PID, UNUSED_PID, now_ns + 2);
	exec(tracker, UNUSED_PID + 1, now_ns + 9);
	frame_id frame = own_frame(draft, tracker, UNUSED_PID + 1, now_ns + 5);
	tracker_forget(tracker, now_ns + 1000 * NS_PER_SECOND);
	assert_named(draft, frame, "own_frame");
}

static void after_a_loss_proc_overrules_the_records(void **state)
{
	LIVE(tracker);
	AUTO(draft_free) struct draft *draft = draft_new(tracker);
	uint64_t now_ns = monotonic_ns();

	exec(tracker, getpid(), now_ns);
	map(tracker, getpid(), now_ns, 0, UINT64_C(1) << 47, "/outdated");
	assert_named(draft, own_frame(draft, tracker, getpid(), now_ns + 1), "[outdated]");
	tracker_distrust(tracker);

	AUTO(draft_free) struct draft *later = draft_new(tracker);
	assert_named(later, own_frame(later, tracker, getpid(), now_ns + 2), "own_frame");
}

static void count_pause(void *count)
{
	++*(unsigned *)count;
}

static void a_large_draft_keeps_every_stack_and_pauses_while_it_is_named(void **state)
{
	enum { DEPTH = 100000, STEP = 7 };
	LIVE(tracker);
	AUTO(draft_free) struct draft *draft = draft_new(tracker);
	struct profile *unnamed = draft_profile(draft);
	frame_id site = own_frame(draft, tracker, getpid(), monotonic_ns());
	frame_id plain = profile_named_frame(unnamed, SPAN("plain"), FRAME_NATIVE);
	stack_id stack = EMPTY_STACK;
	unsigned pauses = 0;

	for (uint32_t depth = 1; depth <= DEPTH; depth++) {
		profile_push(unnamed, stack, depth % STEP ? site : plain); /* never sampled */
		stack = profile_push(unnamed, stack, depth % STEP ? plain : site);
		profile_add(unnamed, stack, NO_LABELS, depth);
	}

	AUTO(profile_free)
	struct profile *named =
		draft_name_with_pauses(draft, (struct draft_pause){count_pause, &pauses});
	assert_int_equal(named->samples.count, DEPTH);
	assert_int_equal(named->nodes.count, DEPTH + 1);
	vec_foreach (sample, &named->samples) {
		const struct stack_node *node = &named->nodes.items[sample->stack];

		assert_int_equal(node->depth, sample->value);
		assert_string_equal(
			profile_string(named, profile_frame(named, node->frame)->name).data,
			node->depth % STEP ? "plain" : "own_frame");
	}
	assert_true(pauses >= 10);
}

static void a_file_with_another_inode_is_not_used(void **state)
{
	LIVE(tracker);
	uint64_t now_ns = monotonic_ns();

	feed(tracker, (struct perf_record){PERF_RECORD_MMAP, .pid = UNUSED_PID, .time_ns = now_ns,
					   .mmap = {A, PAGE, .inode = 1, .path = SPAN("/bin/sh"),
						    .executable = true}});
	map(tracker, UNUSED_PID, now_ns, A + PAGE, PAGE, "/bin/sh");
	assert_null(module_binary(mapping_at(tracker, UNUSED_PID, now_ns, A)->module));
	assert_non_null(module_binary(mapping_at(tracker, UNUSED_PID, now_ns, A + PAGE)->module));
}

static size_t open_descriptors(void)
{
	DIR *folder = opendir("/proc/self/fd");
	size_t count = 0;

	assert_non_null(folder);
	while (readdir(folder))
		count++;
	closedir(folder);
	return count;
}

static size_t own_mappings_of(const char *path)
{
	SCOPED(process_maps_deinit) struct process_maps maps = {0};
	size_t count = 0;

	assert_true(process_maps_read(&maps, getpid()));
	vec_foreach (mmap, &maps.mmaps)
		count += span_starts_with(mmap->path, span_of(path));
	return count;
}

static void run_briefly(struct tracker *tracker, pid_t pid, uint64_t time_ns, const char *path)
{
	task(tracker, PERF_RECORD_FORK, getpid(), pid, pid, time_ns);
	exec(tracker, pid, time_ns + 1);
	map(tracker, pid, time_ns + 2, A, PAGE, path);
	map(tracker, pid, time_ns + 2, A + PAGE, PAGE, "//anon");
	task(tracker, PERF_RECORD_EXIT, 0, pid, pid, time_ns + 3);
}

static void brief_processes_share_one_mapping_and_hold_no_descriptor(void **state)
{
	LIVE(tracker);
	AUTO(free) char *shell = realpath("/bin/sh", NULL);
	size_t before = open_descriptors();
	uint64_t time_ns = monotonic_ns();

	for (pid_t i = 0; i < 2000; i++, time_ns += 10) {
		run_briefly(tracker, UNUSED_PID + i, time_ns, "/bin/sh");
		assert_non_null(
			module_binary(mapping_at(tracker, UNUSED_PID + i, time_ns + 2, A)->module));
	}
	assert_int_equal(open_descriptors(), before);
	assert_int_equal(own_mappings_of(shell), 1);
	tracker_forget(tracker, time_ns);
	assert_null(tracker_space_at(tracker, UNUSED_PID, time_ns));
	tracker_forget(tracker, time_ns + 1000 * NS_PER_SECOND);
	assert_int_equal(own_mappings_of(shell), 0);
}

static void a_deleted_file_is_let_go_once_nothing_maps_it(void **state)
{
	char path[] = "/tmp/flameagent-test-XXXXXX";
	LIVE(tracker);
	AUTO(close) int fd = mkstemp(path);
	assert_int_equal(write(fd, "x", 1), 1);

	uint64_t now_ns = monotonic_ns();
	run_briefly(tracker, UNUSED_PID, now_ns, path);
	unlink(path);
	tracker_forget(tracker, now_ns + 1);
	assert_int_equal(own_mappings_of(path), 1);
	tracker_forget(tracker, now_ns + 5 * NS_PER_SECOND);
	tracker_forget(tracker, now_ns + 6 * NS_PER_SECOND);
	assert_int_equal(own_mappings_of(path), 0);
}

static void a_process_whose_exit_was_missed_is_found_to_be_gone(void **state)
{
	LIVE(tracker);
	uint64_t now_ns = monotonic_ns();

	exec(tracker, UNUSED_PID, now_ns);
	tracker_forget(tracker, now_ns + 1000 * NS_PER_SECOND);
	assert_null(tracker_space_at(tracker, UNUSED_PID, now_ns));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(any_series_of_mappings_is_known_at_every_time),
		cmocka_unit_test(a_fork_copies_mappings_and_an_exec_clears_them),
		cmocka_unit_test(a_reused_pid_has_a_space_of_its_own),
		cmocka_unit_test(a_space_ends_with_its_last_thread),
		cmocka_unit_test(endless_generated_code_is_bounded_and_spares_files),
		cmocka_unit_test(a_dead_child_of_an_older_process_is_named_through_its_parent),
		cmocka_unit_test(after_a_loss_proc_overrules_the_records),
		cmocka_unit_test(a_large_draft_keeps_every_stack_and_pauses_while_it_is_named),
		cmocka_unit_test(a_file_with_another_inode_is_not_used),
		cmocka_unit_test(brief_processes_share_one_mapping_and_hold_no_descriptor),
		cmocka_unit_test(a_deleted_file_is_let_go_once_nothing_maps_it),
		cmocka_unit_test(a_process_whose_exit_was_missed_is_found_to_be_gone),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
