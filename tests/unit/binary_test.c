#include "symbolize/binary/binary.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/subprocess.h"
#include "symbolize/target/target_root.h"
#include "tests/unit/names_support.h"
#include "tests/unit/unit.h"

static const struct naming_options options;

/* ./program, in which f holds an inlined g. */
static void build_program(const char *flag)
{
	const char *argv[] = {"cc",	"-O2", "-g", flag,	  "-nostdlib", "-shared",
			      "-Wl,-n", "-xc", "-",  "-oprogram", NULL};
	SCOPED(subprocess_output_deinit) struct subprocess_output output = {0};

	assert_ok(subprocess_run(&(struct subprocess_options){argv},
				 SPAN("static void g(volatile int *p) { *p = 1; }\n"
				      "void f(int *p) { g(p); }\n"
				      "int h(void) { return 7; }\n"
				      "int ends_in_f;\n"),
				 0, &output));
	assert_int_equal(output.status, 0);
}

static struct binary *open_program(void)
{
	struct binary_source source = {open("program", O_RDONLY), "program", scratch_fd};
	struct binary *binary = NULL;

	error_free(binary_open(source, &options, &binary));
	return binary;
}

static uint64_t address_of(struct binary *binary, const char *name)
{
	struct binary_symbol symbol;

	assert_true(binary_find_symbol(binary, name, &symbol));
	return symbol.elf_vaddr;
}

static size_t frame_count(struct binary *binary, uint64_t elf_vaddr)
{
	SCOPED(vec_deinit) named_frame_vec frames = {0};

	binary_name_address(binary, elf_vaddr, &frames);
	return frames.count;
}

static void a_symbol_is_found_by_its_whole_name_only(void **state)
{
	build_program("-s");

	AUTO(binary_free) struct binary *binary = open_program();
	struct binary_symbol symbol;

	assert_int_not_equal(address_of(binary, "f"), address_of(binary, "ends_in_f"));
	assert_false(binary_find_symbol(binary, "in_f", &symbol));
	assert_false(binary_find_symbol(binary, "ends_in", &symbol));
}

static void a_known_address_needs_no_reloading(void **state)
{
	build_program("-gz");

	AUTO(binary_free) struct binary *binary = open_program();
	uint64_t address = address_of(binary, "f");

	assert_int_equal(frame_count(binary, address), 2);
	assert_int_not_equal(binary_names_size(binary), 0);
	binary_drop_names(binary);
	assert_int_equal(frame_count(binary, address), 2);
	assert_int_equal(binary_names_size(binary), 0);
	assert_int_equal(frame_count(binary, address + 1), 2);
}

static void a_new_address_in_a_known_unit_has_its_names_after_a_rest(void **state)
{
	build_program("-gz");

	AUTO(binary_free) struct binary *binary = open_program();
	SCOPED(vec_deinit) named_frame_vec frames = {0};
	uint64_t address = address_of(binary, "f");

	assert_int_equal(frame_count(binary, address), 2);
	binary_release_pages(binary);
	binary_name_address(binary, address + 1, &frames);
	assert_int_equal(frames.count, 2);
	assert_true(span_equal(frames.items[1].name, SPAN("g")));
	assert_true(span_contains(frames.items[1].file, SPAN("<stdin>")));
	assert_int_equal(frames.items[1].line, 1);
}

static void a_file_truncated_under_us_costs_only_its_names(void **state)
{
	build_program("-gz=none");

	AUTO(binary_free) struct binary *binary = open_program();
	uint64_t address = address_of(binary, "f");
	uint64_t unread_address = address_of(binary, "h");

	assert_int_equal(frame_count(binary, address), 2);
	assert_int_equal(truncate("program", 0), 0);
	assert_int_equal(frame_count(binary, unread_address), 0);
}

static void random_damage_never_hurts(void **state)
{
	enum { ROUNDS = 1000, LIMIT = 1 << 20 };
	uint64_t seed = 1;
	size_t named = 0;

	for (int compressed = 0; compressed < 2; compressed++) {
		SCOPED(buffer_deinit) struct buffer whole = {0};

		build_program(compressed ? "-gz" : "-gdwarf-4");
		assert_ok(buffer_read_file(&whole, "program", LIMIT));

		AUTO(binary_free) struct binary *intact = open_program();
		uint64_t address = address_of(intact, "f");

		for (int round = 0; round < ROUNDS; round++) {
			AUTO(free) char *bytes = xmemdup(whole.data, whole.size);

			for (size_t left = random_below(&seed, 32); left; left--)
				bytes[random_below(&seed, whole.size)] = (char)random_next(&seed);
			put_file("program", "r+", (struct span){bytes, whole.size});

			AUTO(binary_free) struct binary *binary = open_program();

			named += binary && frame_count(binary, address);
		}
	}
	assert_in_range(named, ROUNDS, 2 * ROUNDS - 1);
}

static void the_vdso_has_names_though_it_has_no_file(void **state)
{
	AUTO(binary_free) struct binary *binary = NULL;
	SCOPED(vec_deinit) named_frame_vec frames = {0};

	assert_ok(binary_open_vdso(&options, &binary));
	binary_name_address(binary, address_of(binary, "clock_gettime"), &frames);
	assert_span(frames.count ? frames.items[0].name : SPAN(""), "__vdso_clock_gettime");
}

static bool opens_in_root(const char *path)
{
	AUTO(close) int fd = target_root_open(scratch_fd, path);

	return fd >= 0;
}

static void paths_stay_inside_the_root_and_lead_to_regular_files(void **state)
{
	put_file("tmp/file", "w", SPAN("x"));
	assert_int_equal(symlink("/tmp/file", "inside") | symlink("/etc/passwd", "absolute") |
				 symlink("../../etc/passwd", "relative") | mkfifo("fifo", 0600),
			 0);
	assert_true(opens_in_root("/inside"));
	assert_false(opens_in_root("/absolute"));
	assert_false(opens_in_root("/relative"));
	assert_false(opens_in_root("/../../etc/passwd"));
	assert_false(opens_in_root("/fifo"));
	assert_false(opens_in_root("/tmp"));
	assert_int_equal(target_root_open(-1, "/dev/null"), -1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		in_scratch_folder(a_symbol_is_found_by_its_whole_name_only),
		in_scratch_folder(a_known_address_needs_no_reloading),
		in_scratch_folder(a_new_address_in_a_known_unit_has_its_names_after_a_rest),
		in_scratch_folder(a_file_truncated_under_us_costs_only_its_names),
		in_scratch_folder(random_damage_never_hurts),
		cmocka_unit_test(the_vdso_has_names_though_it_has_no_file),
		in_scratch_folder(paths_stay_inside_the_root_and_lead_to_regular_files),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
