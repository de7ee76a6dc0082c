#include <asm/perf_regs.h>
#include <inttypes.h>
#include <zstd.h>

#include "import/perf/metadata.h"
#include "import/perf/queue.h"
#include "tests/unit/perf_builder.h"
#include "tests/unit/unit.h"

enum { PID = 10, A = 0x1000, B = 0x2000, C = 0x3000 };

#define KERNEL_ADDRESS 0xffffffff81000000U
#define CHAIN(...)                                                                                 \
	.chain = (const uint64_t[]){__VA_ARGS__},                                                  \
	.chain_count = sizeof((uint64_t[]){__VA_ARGS__}) / 8
#define BUILDER(name)                                                                              \
	SCOPED(perf_builder_deinit)                                                                \
	struct perf_builder name = {usual_attr(), .id = 1, .time_ns = 100}

/* No file is found, so every frame is named for its module. */
static const struct import_options plain = {.format = "perf-data", .naming.symfs = "/nonexistent"};

static struct error *read_bytes(struct span bytes, const struct import_options *options,
				struct profile **ret)
{
	AUTO(stream_free) struct stream *in = stream_from_memory(bytes);

	/* Thousands of damaged inputs would each print their warnings. */
	AUTO(fclose) FILE *quiet = fopen("/dev/null", "we");
	FILE *loud = stderr;
	stderr = quiet;
	struct error *err = import_stream(in, "input", options, ret);
	stderr = loud;
	return err;
}

static struct profile *read_pipe(const struct perf_builder *builder,
				 const struct import_options *options)
{
	SCOPED(buffer_deinit) struct buffer pipe = {0};
	struct profile *profile = NULL;

	build_pipe(builder, &pipe);
	assert_ok(read_bytes(buffer_span(&pipe), options, &profile));
	return profile;
}

/* Frees the profile. Its samples are listed in the order of their first appearance. */
static void assert_stacks(struct profile *profile, const char *expected)
{
	SCOPED(buffer_deinit) struct buffer text = {0};
	SCOPED(vec_deinit) u32_vec frames = {0};

	vec_foreach (sample, &profile->samples) {
		buffer_add(&text, profile_label_value(profile, sample->labels, SPAN(LABEL_THREAD)));
		profile_stack_frames(profile, sample->stack, &frames);
		vec_foreach (frame, &frames)
			buffer_printf(
				&text, ";%s",
				profile_string(profile, profile_frame(profile, *frame)->name).data);
		buffer_printf(&text, " %" PRIu64 "\n", sample->value);
	}
	profile_free(profile);
	assert_string_equal(buffer_text(&text), expected);
}

static void start_process(struct perf_builder *builder)
{
	build_comm(builder, PID, "app", true);
	build_mmap(builder, PID, A, "/a");
	build_mmap(builder, PID, B, "/b");
	build_mmap(builder, PID, C, "/c");
}

static void start_pipe(struct perf_builder *builder)
{
	build_attr(builder);
	start_process(builder);
}

static void sample_at(struct perf_builder *builder, uint64_t ip)
{
	build_sample(builder, (struct built_sample){PID, .ip = ip});
}

static void build_words(struct perf_builder *builder, uint32_t type, uint64_t first,
			uint64_t second)
{
	uint64_t words[] = {first, second};

	build_record(builder, type, 0, SPAN_OF_OBJECT(words));
}

static void any_set_of_sample_fields_decodes(void **state)
{
	const struct perf_branch_entry branches[2] = {{.from = 1}, {.from = 2}};
	uint64_t seed = 1;

	for (int i = 0; i < 5000; i++) {
		BUILDER(builder);
		struct perf_event_attr *attr = &builder.attr;
		struct perf_record record;
		struct unwind_registers registers;

		attr->sample_type = random_next(&seed) & (2 * PERF_SAMPLE_IDENTIFIER - 1);
		attr->read_format = random_below(&seed, 32);
		attr->branch_sample_type = random_next(&seed);
		attr->sample_regs_user = perf_unwind_register_mask() | random_below(&seed, 1 << 24);
		build_sample(&builder,
			     (struct built_sample){PID, PID + 1, A, 7, CHAIN(A, B), branches, 2});

		uint64_t fields = attr->sample_type;
		assert_ok(perf_record_decode(attr, buffer_span(&builder.records), &record));
		assert_int_equal(record.sample.ip, fields & PERF_SAMPLE_IP ? A : 0);
		assert_int_equal(record.tid, fields & PERF_SAMPLE_TID ? PID + 1 : 0);
		assert_int_equal(record.time_ns, fields & PERF_SAMPLE_TIME ? 100 : 0);
		assert_int_equal(record.sample.period, fields & PERF_SAMPLE_PERIOD ? 7 : 1000);
		assert_int_equal(record.sample.callchain.size,
				 fields & PERF_SAMPLE_CALLCHAIN ? 16 : 0);
		assert_true(span_equal(record.sample.user_stack,
				       span_of(fields & PERF_SAMPLE_STACK_USER ? "8 bytes!" : "")));
		assert_int_equal(perf_sample_registers(attr, &record.sample, &registers),
				 !!(fields & PERF_SAMPLE_REGS_USER));
		if (fields & PERF_SAMPLE_REGS_USER) {
			assert_int_equal(registers.pc, PERF_REG_X86_IP);
			assert_int_equal(registers.general[REGISTER_R15], PERF_REG_X86_R15);
		}

		uint64_t id = !!(fields & (PERF_SAMPLE_ID | PERF_SAMPLE_IDENTIFIER));
		assert_int_equal(perf_record_event_id(attr, buffer_span(&builder.records)), id);
		builder.records.size = 0;
		build_comm(&builder, PID, "name", false);
		assert_ok(perf_record_decode(attr, buffer_span(&builder.records), &record));
		assert_int_equal(record.time_ns, fields & PERF_SAMPLE_TIME ? 101 : 0);
		assert_int_equal(perf_record_event_id(attr, buffer_span(&builder.records)), id);
	}
}

static void queue_sorts_by_time_and_keeps_ties_in_order(void **state)
{
	SCOPED(perf_queue_deinit) struct perf_queue queue = {0};
	struct perf_queued last = {0}, next;
	uint64_t seed = 2;
	uint32_t taken = 0;

	for (uint32_t i = 1; i <= 20000; i++)
		perf_queue_add(&queue, (struct perf_queued){i % 5000 / 4 + random_below(&seed, 2),
							    i, SPAN_OF_OBJECT(i)});
	for (uint64_t until_ns = 0; until_ns < 1400; until_ns += 100) {
		for (; perf_queue_take(&queue, until_ns, &next); last = next, taken++) {
			assert_in_range(next.time_ns, last.time_ns, until_ns);
			assert_true(next.time_ns > last.time_ns || next.event > last.event);
			assert_memory_equal(next.bytes.data, &next.event, sizeof(next.event));
		}
	}
	assert_int_equal(taken, 20000);
	assert_int_equal(queue.size, 0);
}

static void attrs_of_any_size_are_read(void **state)
{
	for (size_t size = PERF_ATTR_SIZE_VER0; size < 400; size += 8) {
		BUILDER(builder);
		SCOPED(buffer_deinit) struct buffer file = {0};
		struct profile *profile = NULL;

		start_process(&builder);
		sample_at(&builder, A);
		build_file(&builder, size, &file);
		assert_ok(read_bytes(buffer_span(&file), &plain, &profile));
		assert_stacks(profile, "app;[a] 1\n");
	}
}

static void context_markers_are_honoured(void **state)
{
	BUILDER(builder);

	start_pipe(&builder);
	build_mmap(&builder, UINT32_MAX, KERNEL_ADDRESS + B, "/lib/modules/ext4.ko");
	build_sample(&builder, (struct built_sample){PID, .mode = PERF_RECORD_MISC_KERNEL,
						     CHAIN(PERF_CONTEXT_KERNEL, KERNEL_ADDRESS + B,
							   KERNEL_ADDRESS + 9, PERF_CONTEXT_USER, B,
							   C + 9, 7)});
	build_sample(&builder, (struct built_sample){PID, .mode = PERF_RECORD_MISC_GUEST_USER,
						     CHAIN(PERF_CONTEXT_GUEST_USER, A)});
	assert_stacks(read_pipe(&builder, &plain),
		      "app;[unknown];[c];[b];[kernel];[ext4.ko] 1\napp;[unknown] 1\n");
}

static void a_caller_is_looked_up_before_its_return_address(void **state)
{
	BUILDER(builder);

	start_pipe(&builder);
	build_sample(&builder, (struct built_sample){PID, CHAIN(PERF_CONTEXT_USER, B, B)});
	assert_stacks(read_pipe(&builder, &plain), "app;[a];[b] 1\n");
}

static void a_call_stack_from_the_branch_recorder_is_used(void **state)
{
	const struct perf_branch_entry calls[] = {{.from = B, .to = C}, {.from = A, .to = B}};
	BUILDER(builder);

	builder.attr.sample_type |= PERF_SAMPLE_BRANCH_STACK;
	builder.attr.branch_sample_type = PERF_SAMPLE_BRANCH_CALL_STACK;
	start_pipe(&builder);
	build_sample(&builder,
		     (struct built_sample){PID, .ip = C, .branches = calls, .branch_count = 2});
	assert_stacks(read_pipe(&builder, &plain), "app;[a];[b];[c] 1\n");
}

static void another_architectures_stack_copy_is_not_walked(void **state)
{
	const struct {
		uint64_t feature;
		uint32_t size;
		char name[12];
	} arch = {6, sizeof(arch.name), "riscv64"};
	BUILDER(builder);

	builder.attr.sample_type |= PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	builder.attr.sample_regs_user = UINT32_MAX;
	start_pipe(&builder);
	build_record(&builder, PERF_USER_RECORD_FEATURE, 0, SPAN_OF_OBJECT(arch));
	sample_at(&builder, B);
	assert_stacks(read_pipe(&builder, &plain), "app;[truncated];[b] 1\n");
}

static void deferred_user_chains_are_joined_to_their_samples(void **state)
{
	const uint64_t user_part[] = {77, 2, B, A + 9};
	BUILDER(builder);

	start_pipe(&builder);
	builder.tid = PID;
	for (uint64_t cookie = 76; cookie < 79; cookie++) {
		for (int i = 0; i < 2; i++)
			build_sample(&builder, (struct built_sample){
						       PID, .mode = PERF_RECORD_MISC_KERNEL,
						       CHAIN(PERF_CONTEXT_KERNEL, KERNEL_ADDRESS,
							     PERF_DEFERRED_USER_CONTEXT, cookie)});
		if (cookie == user_part[0])
			build_record(&builder, PERF_RECORD_USER_CALLCHAIN, PERF_RECORD_MISC_USER,
				     SPAN_OF_OBJECT(user_part));
	}
	assert_stacks(read_pipe(&builder, &plain),
		      "app;[truncated];[kernel] 4\napp;[a];[b];[kernel] 2\n");
}

static void a_record_of_the_next_round_may_come_first_in_time(void **state)
{
	BUILDER(builder);

	start_pipe(&builder);
	build_record(&builder, PERF_USER_RECORD_FINISHED_ROUND, 0, SPAN(""));
	builder.time_ns = 300;
	sample_at(&builder, A);
	build_record(&builder, PERF_USER_RECORD_FINISHED_ROUND, 0, SPAN(""));
	builder.time_ns = 200;
	sample_at(&builder, A);
	build_comm(&builder, PID, "next", true);
	build_mmap(&builder, PID, A, "/z");
	assert_stacks(read_pipe(&builder, &plain), "app;[a] 1\nnext;[z] 1\n");
}

static void without_times_the_order_of_the_file_holds(void **state)
{
	BUILDER(builder);

	builder.attr.sample_id_all = 0;
	start_pipe(&builder);
	sample_at(&builder, A);
	build_mmap(&builder, PID, A, "/z");
	sample_at(&builder, A);
	assert_stacks(read_pipe(&builder, &plain), "app;[a] 1\napp;[z] 1\n");
}

static void unknown_records_and_payloads_are_skipped(void **state)
{
	BUILDER(builder);

	start_pipe(&builder);
	build_words(&builder, 60, 1, 2);
	build_words(&builder, 200, 1, 2);
	build_words(&builder, PERF_USER_RECORD_FEATURE, 999, 2);
	build_words(&builder, PERF_USER_RECORD_FEATURE, 12, UINT64_MAX);
	build_words(&builder, PERF_USER_RECORD_AUXTRACE, 8, 0);
	put_word(&builder.records, UINT64_MAX);
	build_words(&builder, PERF_USER_RECORD_TRACING_DATA, 8, 0);
	put_word(&builder.records, UINT64_MAX);
	buffer_add(&builder.records, SPAN("[ perf record: Woken up 1 times to write data ]\n"));
	sample_at(&builder, A);
	buffer_add(&builder.records, SPAN("[ perf record: Captured"));
	assert_stacks(read_pipe(&builder, &plain), "app;[a] 1\n");
}

static void a_compressed_stream_may_be_split_anywhere(void **state)
{
	BUILDER(inner);
	char packed[4096];
	uint64_t seed = 3;

	start_process(&inner);
	for (int i = 0; i < 50; i++)
		sample_at(&inner, B);
	size_t size =
		ZSTD_compress(packed, sizeof(packed), inner.records.data, inner.records.size, 1);
	assert_false(ZSTD_isError(size));

	for (int i = 0; i < 50; i++) {
		BUILDER(builder);

		build_attr(&builder);
		for (struct cursor in = cursor_over((struct span){packed, size});
		     cursor_left(&in);) {
			SCOPED(buffer_deinit) struct buffer body = {0};
			struct span piece =
				cursor_bytes(&in, 1 + random_below(&seed, cursor_left(&in)));

			if (i % 2)
				put_word(&body, piece.size);
			buffer_add(&body, piece);
			while (i % 2 && body.size % 8)
				buffer_add_char(&body, '\0');
			build_record(&builder,
				     i % 2 ? PERF_USER_RECORD_COMPRESSED2
					   : PERF_USER_RECORD_COMPRESSED,
				     0, buffer_span(&body));
		}
		assert_stacks(read_pipe(&builder, &plain), "app;[b] 50\n");
	}
}

static void add_named_event(struct perf_builder *builder, const char *name, int samples,
			    uint64_t ip)
{
	SCOPED(buffer_deinit) struct buffer update = {0};

	builder->id++;
	build_attr(builder);
	put_word(&update, 2); /* an update of the name */
	put_word(&update, builder->id);
	buffer_add(&update, span_of(name));
	build_record(builder, PERF_USER_RECORD_EVENT_UPDATE, 0, buffer_span(&update));
	while (samples--)
		sample_at(builder, ip);
}

static void the_fullest_event_is_chosen_and_unlike_ones_are_never_added(void **state)
{
	struct import_options options = plain;
	BUILDER(builder);

	start_pipe(&builder);
	add_named_event(&builder, "cycles:k", 1, C);
	add_named_event(&builder, "cpu_core/cycles/u", 2, A);
	add_named_event(&builder, "instructions", 4, B);
	add_named_event(&builder, "cpu_atom/cycles:u/", 2, A);
	assert_stacks(read_pipe(&builder, &options), "app;[a] 4\n");
	options.event = "instructions";
	assert_stacks(read_pipe(&builder, &options), "app;[b] 4\n");
	options.event = "cycles:k";
	assert_stacks(read_pipe(&builder, &options), "app;[c] 1\n");
	options.event = "cycles";
	assert_stacks(read_pipe(&builder, &options), "app;[a] 4\n");
}

static void samples_are_counted_unless_periods_vary(void **state)
{
	struct import_options options = plain;
	BUILDER(builder);

	start_pipe(&builder);
	sample_at(&builder, A);
	struct profile *profile = read_pipe(&builder, &options);
	assert_int_equal(profile_cpu_ns_per_value(profile), 1000);
	assert_stacks(profile, "app;[a] 1\n");

	build_sample(&builder, (struct built_sample){PID, .ip = A, .period = 5});
	profile = read_pipe(&builder, &options);
	assert_int_equal(profile_cpu_ns_per_value(profile), 1);
	assert_stacks(profile, "app;[a] 1005\n");
	options.weight = WEIGHT_SAMPLES;
	assert_stacks(read_pipe(&builder, &options), "app;[a] 2\n");
}

static void losses_and_damaged_records_are_counted(void **state)
{
	BUILDER(builder);

	builder.attr.read_format = PERF_READ_FORMAT_LOST;
	start_pipe(&builder);
	sample_at(&builder, A);
	build_words(&builder, PERF_RECORD_LOST, 1, 30);
	build_words(&builder, PERF_RECORD_LOST_SAMPLES, 32, 0);
	build_words(&builder, PERF_RECORD_THROTTLE, 0, 0);
	build_words(&builder, PERF_RECORD_SAMPLE, 0, 0);

	AUTO(profile_free) struct profile *profile = read_pipe(&builder, &plain);
	assert_int_equal(profile->losses[LOSS_RECORDER], 32);
	assert_int_equal(profile->losses[LOSS_THROTTLED], 1);
	assert_int_equal(profile->losses[LOSS_SKIPPED_INPUT], 1);
}

static void damage_is_reported_with_its_offset(void **state)
{
	SCOPED(buffer_deinit) struct buffer file = {0};
	struct profile *profile = NULL;
	BUILDER(builder);

	sample_at(&builder, A);
	put_word(&builder.records, PERF_RECORD_SAMPLE);
	build_file(&builder, PERF_ATTR_SIZE_VER0, &file);
	assert_fails(read_bytes(buffer_span(&file), &plain, &profile),
		     "offset 240: the record is damaged");
	assert_fails(read_bytes((struct span){file.data, 50}, &plain, &profile),
		     "offset 48: the header is cut short");
	assert_fails(read_bytes(SPAN(PERF_MAGIC_SWAPPED "........"), &plain, &profile),
		     "big-endian");
}

static void forks_cannot_multiply_mappings_without_bound(void **state)
{
	SCOPED(buffer_deinit) struct buffer pipe = {0};
	struct profile *profile = NULL;
	BUILDER(builder);

	start_pipe(&builder);
	for (uint64_t i = 0; i < 50000; i++)
		build_mmap(&builder, PID, i * B, "/a");
	for (uint32_t child = PID + 1; child < 10000; child++) {
		build_words(&builder, PERF_RECORD_FORK, idmap_pair(PID, child),
			    idmap_pair(PID, child));
		build_mmap(&builder, child, 0, "/b");
	}
	build_pipe(&builder, &pipe);
	assert_fails(read_bytes(buffer_span(&pipe), &plain, &profile), "inherited more than");
}

static const char *const recordings[] = {"file.data", "pipe.data", "packed.data"};

static void load_recording(const char *name, struct buffer *ret)
{
	AUTO(free) char *path = xasprintf("tests/data/perf_data/%s", name);

	assert_ok(buffer_read_file(ret, path, SIZE_MAX));
}

/* 0 if they are refused. */
static uint64_t samples_in(struct span bytes)
{
	struct import_options options = plain;
	AUTO(profile_free) struct profile *profile = NULL;

	options.weight = WEIGHT_SAMPLES;
	error_free(read_bytes(bytes, &options, &profile));
	return profile ? profile->total : 0;
}

static void a_longer_prefix_never_gives_fewer_samples(void **state)
{
	for (size_t i = 0; i < ARRAY_SIZE(recordings); i++) {
		SCOPED(buffer_deinit) struct buffer file = {0};
		uint64_t before = 0;

		load_recording(recordings[i], &file);
		uint64_t all = samples_in(buffer_span(&file));
		for (size_t size = 0; size < file.size; size += 23) {
			uint64_t now = samples_in((struct span){file.data, size});

			assert_in_range(now, before, all);
			before = now;
		}
		assert_true(before > 10);
	}
}

static void changed_bytes_never_crash_the_reader(void **state)
{
	uint64_t seed = 4;
	size_t readable = 0;

	for (size_t i = 0; i < 1500; i++) {
		SCOPED(buffer_deinit) struct buffer file = {0};

		load_recording(recordings[i % ARRAY_SIZE(recordings)], &file);
		for (int changes = 0; changes < 8; changes++)
			file.data[random_below(&seed, file.size)] = (char)random_next(&seed);
		readable += samples_in(buffer_span(&file)) > 0;
	}
	assert_in_range(readable, 100, 1499);
}

static void a_build_id_flag_that_leaked_from_another_event_is_ignored(void **state)
{
	BUILDER(builder);
	SCOPED(buffer_deinit) struct buffer body = {0};
	const uint64_t words[] = {idmap_pair(PID, PID), A, 0x1000, 0,	  /* device */ 8,
				  /* inode */ 77,	1, 0,	   0x612f};
	struct perf_record record;

	buffer_add(&body, SPAN_OF_OBJECT(words));
	build_record(&builder, PERF_RECORD_MMAP2,
		     PERF_RECORD_MISC_USER | PERF_RECORD_MISC_MMAP_BUILD_ID, buffer_span(&body));
	assert_ok(perf_record_decode(&builder.attr, buffer_span(&builder.records), &record));
	assert_true(record.mmap.inode == 77 && !record.mmap.build_id.size);

	builder.attr.build_id = true;
	assert_ok(perf_record_decode(&builder.attr, buffer_span(&builder.records), &record));
	assert_true(!record.mmap.inode && record.mmap.build_id.size == 8);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_build_id_flag_that_leaked_from_another_event_is_ignored),
		cmocka_unit_test(any_set_of_sample_fields_decodes),
		cmocka_unit_test(queue_sorts_by_time_and_keeps_ties_in_order),
		cmocka_unit_test(attrs_of_any_size_are_read),
		cmocka_unit_test(context_markers_are_honoured),
		cmocka_unit_test(a_caller_is_looked_up_before_its_return_address),
		cmocka_unit_test(a_call_stack_from_the_branch_recorder_is_used),
		cmocka_unit_test(another_architectures_stack_copy_is_not_walked),
		cmocka_unit_test(deferred_user_chains_are_joined_to_their_samples),
		cmocka_unit_test(a_record_of_the_next_round_may_come_first_in_time),
		cmocka_unit_test(without_times_the_order_of_the_file_holds),
		cmocka_unit_test(unknown_records_and_payloads_are_skipped),
		cmocka_unit_test(a_compressed_stream_may_be_split_anywhere),
		cmocka_unit_test(the_fullest_event_is_chosen_and_unlike_ones_are_never_added),
		cmocka_unit_test(samples_are_counted_unless_periods_vary),
		cmocka_unit_test(losses_and_damaged_records_are_counted),
		cmocka_unit_test(damage_is_reported_with_its_offset),
		cmocka_unit_test(forks_cannot_multiply_mappings_without_bound),
		cmocka_unit_test(a_longer_prefix_never_gives_fewer_samples),
		cmocka_unit_test(changed_bytes_never_crash_the_reader),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
