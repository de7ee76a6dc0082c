#include "import/pprof/pprof.h"

#include "base/clock.h"
#include "base/protobuf.h"
#include "import/format.h"
#include "profile/copier.h"
#include "profile/pprof_fields.h"
#include "render/pprof.h"
#include "tests/unit/unit.h"

static string_id random_word(struct profile *profile, uint64_t *seed, size_t first)
{
	static const char *const words[] = {"", "main", "a;b\n", "_ZN3foo3barEv", "x_[k]", "é中"};

	return profile_intern(
		profile, span_of(words[first + random_below(seed, ARRAY_SIZE(words) - first)]));
}

static frame_id random_frame(struct profile *profile, uint64_t *seed)
{
	struct frame frame = {.name = random_word(profile, seed, 1), .kind = FRAME_INLINED};

	if (random_below(seed, 2))
		frame.kind = (enum frame_kind)random_below(seed, FRAME_KIND_COUNT);
	if (!random_below(seed, 3)) {
		frame.module = random_word(profile, seed, 0);
		frame.build_id = random_word(profile, seed, 0);
	}
	frame.file = random_word(profile, seed, 0);
	frame.line = (uint32_t)random_below(seed, 3);
	return profile_intern_frame(profile, frame);
}

static struct profile *random_profile(uint64_t seed)
{
	struct profile *profile = profile_new();

	profile->start_ns = random_next(&seed) >> 2;
	profile->duration_ns = random_next(&seed) >> 20;
	profile->group_by = random_word(profile, &seed, 0);
	profile->losses[random_below(&seed, LOSS_COUNT)] = random_next(&seed);
	for (size_t count = 1 + random_below(&seed, 40); count; count--) {
		stack_id stack = (stack_id)random_below(&seed, profile->nodes.count);
		struct label labels[2];

		for (size_t depth = random_below(&seed, 6); depth; depth--)
			stack = profile_push(profile, stack, random_frame(profile, &seed));
		for (size_t i = 0; i < ARRAY_SIZE(labels); i++) {
			labels[i].key = random_word(profile, &seed, 1);
			labels[i].value = random_word(profile, &seed, 0);
		}
		profile_add(profile, stack,
			    profile_intern_labels(profile, labels, ARRAY_SIZE(labels)),
			    1 + random_below(&seed, 1000));
	}
	return profile;
}

static struct error *decode(struct span bytes, struct import_options options, struct profile **ret)
{
	AUTO(stream_free) struct stream *in = stream_from_memory(bytes);

	return pprof_read_whole(in, &options, ret);
}

#define assert_same_string(a, b, field)                                                            \
	assert_span(profile_string(a, (a)->field), profile_string(b, (b)->field).data)

/* Copied into `expected`, each sample of `got` must land on one with the same value. */
static void assert_same(struct profile *expected, const struct profile *got)
{
	SCOPED(copier_deinit) struct copier copier;

	assert_same_string(expected, got, metric.type);
	assert_same_string(expected, got, metric.unit);
	assert_same_string(expected, got, metric.event);
	assert_same_string(expected, got, group_by);
	assert_int_equal(expected->metric.period, got->metric.period);
	assert_memory_equal(expected->losses, got->losses, sizeof(got->losses));
	assert_int_equal(expected->samples.count, got->samples.count);
	copier_init(&copier, got, expected);
	vec_foreach (sample, &got->samples) {
		stack_id stack = copier_stack(&copier, sample->stack);
		labels_id labels = copier_labels(&copier, sample->labels);
		uint64_t value = 0;

		vec_foreach (candidate, &expected->samples)
			if (candidate->stack == stack && candidate->labels == labels)
				value = candidate->value;
		assert_int_equal(value, sample->value);
	}
}

static void assert_reads_back(struct profile *profile)
{
	SCOPED(buffer_deinit) struct buffer file = {0};
	AUTO(profile_free) struct profile *read = NULL;

	pprof_encode_gzipped((const struct profile *[]){profile}, 1, &file);
	assert_ok(decode(buffer_span(&file), (struct import_options){0}, &read));
	assert_same(profile, read);
	assert_int_equal(profile->start_ns, read->start_ns);
	assert_int_equal(profile->duration_ns, read->duration_ns);
}

static void whatever_we_write_reads_back_the_same(void **state)
{
	for (uint64_t seed = 0; seed < 300; seed++) {
		AUTO(profile_free) struct profile *profile = random_profile(seed);

		if (seed % 6 == 1)
			profile_set_period(profile, METRIC_CPU, 10101010);
		if (seed % 6 == 2)
			profile_set_period(profile, "cycles", seed % 4 * 1000);
		if (seed % 6 == 3)
			profile_set_metric(profile, METRIC_CPU, UNIT_NANOSECONDS);
		if (seed % 6 == 4)
			profile_set_metric(profile, METRIC_OFF_CPU, UNIT_MICROSECONDS);
		assert_reads_back(profile);
	}
}

/* Some of each sample's value gets times: ticks, or with `has_spans` also waits. */
static void add_random_times(struct profile *profile, uint64_t seed, bool has_spans)
{
	for (uint32_t sample = 0; sample < profile->samples.count; sample++) {
		uint64_t left = profile->samples.items[sample].value;

		for (size_t count = random_below(&seed, 6); count && left; count--) {
			uint64_t value = has_spans ? 1 + random_below(&seed, left) : 1;

			profile_add_time(profile, sample, random_below(&seed, 5000),
					 has_spans ? random_below(&seed, 900) : 0, value);
			left -= value;
		}
	}
}

static void slices_are_the_same_after_reading_back_and_add_up(void **state)
{
	for (uint64_t seed = 0; seed < 200; seed++) {
		AUTO(profile_free) struct profile *profile = random_profile(seed);
		AUTO(profile_free) struct profile *read = NULL;
		AUTO(profile_free) struct profile *weighed = NULL;
		SCOPED(buffer_deinit) struct buffer file = {0};
		uint64_t sum = 0;

		profile_set_period(profile, METRIC_CPU, 1000);
		add_random_times(profile, seed, seed % 2);
		pprof_encode((const struct profile *[]){profile}, 1, &file);
		assert_ok(decode(buffer_span(&file), (struct import_options){.keeps_times = true},
				 &read));
		assert_ok(decode(
			buffer_span(&file),
			(struct import_options){.weight = WEIGHT_PERIOD, .keeps_times = true},
			&weighed));
		assert_int_equal(profile_untimed(weighed), 1000 * profile_untimed(profile));
		for (uint64_t ns = 0; ns < 6000 * NS_PER_MS; ns += 700 * NS_PER_MS) {
			struct slice slice = {true, ns, ns + 700 * NS_PER_MS};
			AUTO(profile_free)
			struct profile *expected = profile_sliced(profile, slice);
			AUTO(profile_free) struct profile *got = profile_sliced(read, slice);

			sum += got->total;
			assert_same(expected, got);
		}
		assert_int_equal(sum, profile->total - profile_untimed(profile));
	}
}

static void damaged_times_are_refused_or_stay_within_their_samples(void **state)
{
	AUTO(profile_free) struct profile *profile = random_profile(7);
	SCOPED(buffer_deinit) struct buffer file = {0};
	size_t refusals = 0;

	add_random_times(profile, 7, true);
	pprof_encode((const struct profile *[]){profile}, 1, &file);
	for (uint64_t seed = 0, round = 0; round < 3000; round++) {
		AUTO(profile_free) struct profile *read = NULL;
		size_t at = file.size - 1 - random_below(&seed, 200);
		char sound = file.data[at];

		file.data[at] = (char)random_next(&seed);
		AUTO(error_free)
		struct error *err = decode(buffer_span(&file),
					   (struct import_options){.keeps_times = true}, &read);
		file.data[at] = sound;
		refusals += err && strstr(err->text, "sample times are damaged");
		for (size_t i = 0; read && i < read->times.count; i++) {
			struct sample *sample = &read->samples.items[read->times.items[i].sample];

			assert_true(sample->value >= read->times.items[i].value);
			sample->value -= read->times.items[i].value;
		}
	}
	assert_true(refusals > 100);
}

static void the_deepest_stacks_and_largest_values_read_back(void **state)
{
	AUTO(profile_free) struct profile *profile = profile_new();
	frame_id inlined = profile_named_frame(profile, SPAN("again"), FRAME_INLINED);
	stack_id stack = profile_truncated_root(profile);

	for (size_t depth = 1; depth < IMPORT_MAX_DEPTH; depth++)
		stack = profile_push(profile, stack, inlined);
	profile_set_period(profile, METRIC_CPU, 1000);
	profile_add(profile, stack, NO_LABELS, UINT64_MAX);
	assert_reads_back(profile);

	SCOPED(buffer_deinit) struct buffer file = {0};
	profile->samples.items[0].stack = profile_push(profile, stack, inlined);
	pprof_encode((const struct profile *[]){profile}, 1, &file);
	assert_fails(decode(buffer_span(&file), (struct import_options){0}, &profile),
		     "sample 1: its stack is deeper than our limit");
}

static void one_file_holds_cpu_beside_off_cpu(void **state)
{
	AUTO(profile_free) struct profile *cpu = random_profile(1);
	AUTO(profile_free) struct profile *off_cpu = random_profile(2);
	AUTO(profile_free) struct profile *first = NULL;
	AUTO(profile_free) struct profile *second = NULL;
	AUTO(profile_free) struct profile *timed = NULL;
	SCOPED(buffer_deinit) struct buffer file = {0};

	profile_set_period(cpu, METRIC_CPU, 1000);
	profile_set_metric(off_cpu, METRIC_OFF_CPU, UNIT_MICROSECONDS);
	pprof_encode((const struct profile *[]){cpu, off_cpu}, 2, &file);

	struct span bytes = buffer_span(&file);
	assert_ok(decode(bytes, (struct import_options){0}, &first));
	assert_same(cpu, first);
	assert_ok(decode(bytes, (struct import_options){.event = METRIC_OFF_CPU}, &second));
	assert_same(off_cpu, second);
	assert_ok(decode(bytes, (struct import_options){.weight = WEIGHT_PERIOD}, &timed));
	assert_int_equal(timed->total, cpu->total * 1000);
	assert_fails(decode(bytes, (struct import_options){.event = "heap"}, &timed),
		     "no sample type 'heap', only samples, cpu, off_cpu");
}

static void names_become_valid_utf8(void **state)
{
	AUTO(profile_free) struct profile *profile = profile_new();
	SCOPED(buffer_deinit) struct buffer file = {0};
	frame_id frame = profile_named_frame(profile, SPAN("caf\xe9"), FRAME_KERNEL);

	profile_add(profile, profile_push(profile, EMPTY_STACK, frame), NO_LABELS, 1);
	pprof_encode((const struct profile *[]){profile}, 1, &file);
	assert_true(span_contains(buffer_span(&file), SPAN("caf\ufffd")));
	assert_false(span_contains(buffer_span(&file), SPAN("\xe9")));
}

static void damage_never_crashes_and_a_cut_never_adds(void **state)
{
	AUTO(profile_free) struct profile *profile = random_profile(3);
	SCOPED(buffer_deinit) struct buffer file = {0};
	uint64_t seed = 3;
	size_t refused = 0;

	pprof_encode((const struct profile *[]){profile}, 1, &file);
	assert_true(import_format_pprof.detect(buffer_span(&file)));
	for (size_t size = 0; size < file.size; size++) {
		AUTO(profile_free) struct profile *cut = NULL;
		AUTO(profile_free) struct profile *damaged = NULL;
		char kept = file.data[size];

		error_free(
			decode((struct span){file.data, size}, (struct import_options){0}, &cut));
		assert_true(!cut || cut->total < profile->total);
		file.data[size] = (char)random_next(&seed);
		error_free(decode(buffer_span(&file), (struct import_options){0}, &damaged));
		file.data[size] = kept;
		refused += !damaged;
	}
	assert_true(refused > file.size / 2);
}

static void a_few_bytes_cannot_ask_for_endless_work(void **state)
{
	SCOPED(buffer_deinit) struct buffer location = {0};
	SCOPED(buffer_deinit) struct buffer file = {0};
	struct profile *profile = NULL;

	protobuf_add_bytes(&file, PPROF_SAMPLE_TYPE, SPAN("\x08\x00"));
	protobuf_add_bytes(&file, PPROF_STRING, SPAN(""));
	protobuf_add_number(&location, PPROF_ID, 1);
	for (int i = 0; i < 50000; i++)
		protobuf_add_bytes(&location, PPROF_LOCATION_LINE, SPAN(""));
	protobuf_add_bytes(&file, PPROF_LOCATION, buffer_span(&location));
	/* A sample there, then one with no stack, so that the next cannot reuse it. */
	for (int i = 0; i < 2000; i++)
		buffer_add(&file, SPAN("\x12\x04\x08\x01\x10\x01\x12\x02\x10\x01"));
	assert_fails(decode(buffer_span(&file), (struct import_options){0}, &profile),
		     "more frames than our limit");
}

/* The reader skips labels that repeat those of the sample before. */
static void labels_are_right_wherever_they_stand_in_a_sample(void **state)
{
#define ONE "\x10\x01"
#define KEY_A "\x1a\x04\x08\x01\x10\x02"
#define KEY_B "\x1a\x04\x08\x01\x10\x03"
	const struct span samples[] = {
		SPAN(ONE KEY_A), SPAN(ONE KEY_A),	SPAN(ONE),	 SPAN(ONE KEY_A),
		SPAN(KEY_B ONE), SPAN(KEY_B ONE),	SPAN(ONE KEY_A), SPAN("\x10\x00" KEY_B),
		SPAN(ONE KEY_B), SPAN(KEY_A ONE KEY_B), SPAN(ONE KEY_A),
	};
	const char *const strings[] = {"", "key", "a", "b"};
	SCOPED(buffer_deinit) struct buffer file = {0};
	AUTO(profile_free) struct profile *profile = NULL;
	uint64_t counts[3] = {0};

	protobuf_add_bytes(&file, PPROF_SAMPLE_TYPE, SPAN("\x08\x00"));
	for (size_t i = 0; i < ARRAY_SIZE(strings); i++)
		protobuf_add_bytes(&file, PPROF_STRING, span_of(strings[i]));
	for (size_t i = 0; i < ARRAY_SIZE(samples); i++)
		protobuf_add_bytes(&file, PPROF_SAMPLE, samples[i]);
	assert_ok(decode(buffer_span(&file), (struct import_options){0}, &profile));
	vec_foreach (sample, &profile->samples) {
		struct span value = profile_label_value(profile, sample->labels, SPAN("key"));

		counts[value.size ? 1 + value.data[0] - 'a' : 0] += sample->value;
	}
	assert_memory_equal(counts, ((uint64_t[]){1, 5, 4}), sizeof(counts));
}

static void text_is_not_taken_for_pprof(void **state)
{
	static const char *const texts[] = {
		"",	 "\n\n",	 "main;work 12\n",
		"2 2\n", "Hi HP HP 1\n", "\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n\n"};

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++)
		assert_false(import_format_pprof.detect(span_of(texts[i])));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(whatever_we_write_reads_back_the_same),
		cmocka_unit_test(slices_are_the_same_after_reading_back_and_add_up),
		cmocka_unit_test(damaged_times_are_refused_or_stay_within_their_samples),
		cmocka_unit_test(the_deepest_stacks_and_largest_values_read_back),
		cmocka_unit_test(one_file_holds_cpu_beside_off_cpu),
		cmocka_unit_test(names_become_valid_utf8),
		cmocka_unit_test(damage_never_crashes_and_a_cut_never_adds),
		cmocka_unit_test(a_few_bytes_cannot_ask_for_endless_work),
		cmocka_unit_test(labels_are_right_wherever_they_stand_in_a_sample),
		cmocka_unit_test(text_is_not_taken_for_pprof),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
