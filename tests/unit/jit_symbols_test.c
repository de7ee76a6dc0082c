#include "symbolize/jit/jit_symbols.h"

#include <malloc.h>
#include <sys/stat.h>

#include "base/buffer.h"
#include "base/clock.h"
#include "base/range_map.h"
#include "tests/unit/names_support.h"
#include "tests/unit/unit.h"

#define MAP "tmp/perf-7.map"

static const struct naming_options options;

static struct jit_symbols *open_symbols(uid_t owner, uint64_t started_ns)
{
	return jit_symbols_new((struct jit_process){scratch_fd, 7, owner, started_ns}, &options);
}

static void check_name(struct jit_symbols *symbols, uint64_t address, const char *wanted)
{
	struct named_frame frame;

	jit_symbols_refresh(symbols);
	assert_span(jit_symbols_name_address(symbols, address, LATEST_TIME, &frame) ? frame.name
										    : SPAN(""),
		    wanted);
}

static void a_map_may_come_late_grow_and_end_mid_line(void **state)
{
	AUTO(jit_symbols_free) struct jit_symbols *symbols = open_symbols(geteuid(), 0);

	check_name(symbols, 0x100, "");
	put_file(MAP, "w", SPAN("100 10 first\n200 10 sec"));
	check_name(symbols, 0x10f, "first");
	check_name(symbols, 0x110, "");
	check_name(symbols, 0x200, "");
	put_file(MAP, "a", SPAN("ond one\n104 4 later\n"));
	check_name(symbols, 0x200, "second one");
	check_name(symbols, 0x104, "later");
	check_name(symbols, 0x108, "first");
}

static void a_bad_line_costs_only_itself(void **state)
{
	AUTO(jit_symbols_free) struct jit_symbols *symbols = open_symbols(geteuid(), 0);
	SCOPED(buffer_deinit) struct buffer map = {0};

	buffer_add(&map, SPAN("\xef\xbb\xbf"
			      "0x100 0x10 a\r\nnonsense\n10 ffffffffffffffff wraps\n"));
	buffer_printf(&map, "%200000s\n200\t10\tb\n", "long");
	put_file(MAP, "w", buffer_span(&map));
	check_name(symbols, 0x100, "a");
	check_name(symbols, 0x200, "b");
	check_name(symbols, 0x300, "");
}

static void bytecode_is_not_kept(void **state)
{
	AUTO(jit_symbols_free) struct jit_symbols *symbols = open_symbols(geteuid(), 0);

	put_file(MAP, "w", SPAN("136 1d JS:~f a.js:1\n240 100 JS:~f a.js:1\n403 9 odd :~\n"));
	check_name(symbols, 0x136, "");
	check_name(symbols, 0x240, "f a.js:1");
	check_name(symbols, 0x403, "odd :~");
}

static void a_map_that_is_written_anew_is_read_anew(void **state)
{
	AUTO(jit_symbols_free) struct jit_symbols *symbols = open_symbols(geteuid(), 0);

	put_file(MAP, "w", SPAN("100 10 old\n200 10 gone\n"));
	check_name(symbols, 0x100, "old");
	put_file(MAP, "w", SPAN("100 10 new\n300 10 another one\n"));
	check_name(symbols, 0x100, "new");
	check_name(symbols, 0x200, "gone"); /* samples from before may still be unnamed */
}

static void a_map_older_than_its_process_is_stale(void **state)
{
	put_file(MAP, "w", SPAN("100 10 earlier\n"));

	AUTO(jit_symbols_free)
	struct jit_symbols *symbols = open_symbols(geteuid(), realtime_ns() + NS_PER_SECOND);

	check_name(symbols, 0x100, "");
}

static void a_map_of_another_user_is_ignored(void **state)
{
	uid_t owner = geteuid() ?: 1000;
	AUTO(jit_symbols_free) struct jit_symbols *own = open_symbols(owner, 0);
	AUTO(jit_symbols_free) struct jit_symbols *other = open_symbols(owner + 1, 0);

	put_file(MAP, "w", SPAN("100 10 f\n"));
	assert_int_equal(chown(MAP, owner, (gid_t)-1), 0);
	check_name(own, 0x100, "f");
	check_name(other, 0x100, "");
}

static void a_fifo_or_a_link_is_no_map(void **state)
{
	AUTO(jit_symbols_free) struct jit_symbols *symbols = open_symbols(geteuid(), 0);

	assert_int_equal(mkfifo(MAP, 0600), 0);
	check_name(symbols, 0x100, "");
	put_file("tmp/secret", "w", SPAN("100 10 secret\n"));
	assert_int_equal(unlink(MAP) | symlink("secret", MAP), 0);
	check_name(symbols, 0x100, "");
}

static void add_code_load(struct buffer *dump, uint64_t address, uint32_t size, const char *name)
{
	uint64_t total = 7 * sizeof(uint64_t) + strlen(name) + 1 + size;
	uint64_t fields[] = {total << 32, 0, 0, address, address, size, 0};

	buffer_add(dump, SPAN_OF_OBJECT(fields));
	buffer_printf(dump, "%s%c%*s", name, 0, (int)size, "");
}

static void a_jitdump_names_code_that_is_loaded_and_moved(void **state)
{
	AUTO(jit_symbols_free) struct jit_symbols *symbols = open_symbols(geteuid(), 0);
	SCOPED(buffer_deinit) struct buffer dump = {0};
	const uint32_t header[10] = {0x4a695444, 1, sizeof(header)};
	const uint64_t move[8] = {sizeof(move) << 32 | 1, 0, 0, 0x900, 0x100, 0x900, 16};

	buffer_add(&dump, SPAN_OF_OBJECT(header));
	add_code_load(&dump, 0x100, 16, "julia_f_15");
	add_code_load(&dump, 0x100000, 200000, "large");
	buffer_add(&dump, SPAN_OF_OBJECT(move));
	jit_symbols_add_dump(symbols, "/jit-7.dump");

	size_t cut = dump.size - 10;

	put_file("jit-7.dump", "w", span_slice(buffer_span(&dump), 0, cut));
	check_name(symbols, 0x100, "f");
	check_name(symbols, 0x120000, "large");
	check_name(symbols, 0x900, "");
	put_file("jit-7.dump", "a", span_skip(buffer_span(&dump), cut));
	check_name(symbols, 0x900, "f");
}

static enum jit_answer look_up(const struct jit_table *table, uint64_t from_ns, uint64_t until_ns,
			       const char *wanted)
{
	struct span name = SPAN("");
	enum jit_answer answer =
		jit_table_lookup(table, 0x108, (struct time_span){from_ns, until_ns}, &name);

	assert_span(name, wanted);
	return answer;
}

static void an_address_has_the_name_of_its_time_or_none(void **state)
{
	SCOPED(jit_table_deinit) struct jit_table table = {.written = {10, 20}};

	jit_table_read_map(&table, SPAN("100 10 first\n"));
	assert_int_equal(look_up(&table, 0, 5, "first"), JIT_NAMED);
	table.written = (struct time_span){30, 40};
	jit_table_read_map(&table, SPAN("100 10 first\n"));
	table.written = (struct time_span){50, 60};
	jit_table_read_map(&table, SPAN("f8 20 second\n"));
	look_up(&table, 0, 49, "first");
	look_up(&table, 60, 99, "second");
	assert_int_equal(look_up(&table, 45, 55, ""), JIT_AMBIGUOUS);
	assert_int_equal(look_up(&table, 55, 65, ""), JIT_AMBIGUOUS);
}

static void large_maps_share_one_bound_and_keep_their_sampled_names(void **state)
{
	SCOPED(buffer_deinit) struct buffer map = {0};
	SCOPED(vec_deinit) u64_vec sampled = {0};
	struct jit_symbols *all[8];
	struct mallinfo2 before = mallinfo2();

	for (unsigned i = 1; i <= 20000; i++)
		buffer_printf(&map, "%x 10 f%-1000u.\n", i * 16, i);
	put_file(MAP, "w", SPAN("0 10 hot\n"));
	put_file(MAP, "a", buffer_span(&map));
	buffer_deinit(&map);
	vec_push(&sampled, 8);
	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		jit_symbols_refresh(all[i] = open_symbols(geteuid(), 0));

	struct mallinfo2 after = mallinfo2();
	assert_true(after.uordblks + after.hblkhd <= before.uordblks + before.hblkhd + (90 << 20));
	for (size_t i = 0; i < ARRAY_SIZE(all); i++) {
		jit_symbols_recover(all[i], &sampled);
		check_name(all[i], 8, "hot");
	}
	for (size_t i = 0; i < ARRAY_SIZE(all); i++)
		jit_symbols_free(all[i]);
}

static void the_latest_range_wins_in_any_order(void **state)
{
	enum { SPACE = 512 };
	uint64_t seed = 7;

	for (int round = 0; round < 200; round++) {
		SCOPED(range_map_deinit) struct range_map map = {0};
		uint64_t painted[SPACE] = {0};

		for (uint64_t value = random_below(&seed, 300); value; value--) {
			uint64_t start = random_below(&seed, SPACE);
			uint64_t end = start + random_below(&seed, value % 16 ? 8 : SPACE);

			range_map_put(&map, (struct range){start, end, value});
			for (uint64_t i = start; i < end && i < SPACE; i++)
				painted[i] = value;
		}
		for (uint64_t i = 0; i < SPACE; i++) {
			uint64_t value = 0;

			range_map_find(&map, i, &value);
			assert_int_equal(value, painted[i]);
		}
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		in_scratch_folder(a_map_may_come_late_grow_and_end_mid_line),
		in_scratch_folder(a_bad_line_costs_only_itself),
		in_scratch_folder(an_address_has_the_name_of_its_time_or_none),
		in_scratch_folder(large_maps_share_one_bound_and_keep_their_sampled_names),
		in_scratch_folder(bytecode_is_not_kept),
		in_scratch_folder(a_map_that_is_written_anew_is_read_anew),
		in_scratch_folder(a_map_older_than_its_process_is_stale),
		in_scratch_folder(a_map_of_another_user_is_ignored),
		in_scratch_folder(a_fifo_or_a_link_is_no_map),
		in_scratch_folder(a_jitdump_names_code_that_is_loaded_and_moved),
		cmocka_unit_test(the_latest_range_wins_in_any_order),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
