#include <fcntl.h>

#include "base/subprocess.h"
#include "import/import.h"
#include "symbolize/binary/binary.h"
#include "symbolize/frame_names.h"
#include "tests/unit/names_support.h"
#include "tests/unit/unit.h"

static void build(const char *script)
{
	const char *argv[] = {"sh", "-ec", script, NULL};
	SCOPED(subprocess_output_deinit) struct subprocess_output output = {0};

	assert_ok(subprocess_run(&(struct subprocess_options){argv}, SPAN(""), 0, &output));
	if (output.status == 127)
		skip();
	assert_int_equal(output.status, 0);
}

/* The start lines of the longest chain in a function of ./program, after both caches. */
static void assert_start_lines(const char *function, const char *wanted)
{
	static const struct naming_options options;
	struct binary_source source = {open("program", O_RDONLY), "program", -1};
	AUTO(binary_free) struct binary *binary = NULL;
	SCOPED(frame_names_deinit) struct frame_names names = {0};
	SCOPED(vec_deinit) named_frame_vec frames = {0};
	SCOPED(buffer_deinit) struct buffer lines = {0};
	struct binary_symbol symbol;
	size_t longest = 0;

	assert_ok(binary_open(source, &options, &binary));
	assert_true(binary_find_symbol(binary, function, &symbol));
	for (uint64_t i = 0; i < symbol.size; i++) {
		binary_name_address(binary, symbol.elf_vaddr + i, &frames);
		if (frames.count > longest) {
			longest = frames.count;
			frame_names_add(&names, 0, &frames);
		}
	}
	assert_true(frame_names_find(&names, 0, &frames));
	vec_foreach (frame, &frames)
		buffer_printf(&lines, "%s%u", lines.size ? " " : "", frame->start_line);
	assert_span(buffer_span(&lines), wanted);
}

static void check_cxx(const char *command)
{
	put_file("a.cc", "w",
		 SPAN("struct S { void f(); void g(); volatile int n; };\n"
		      "static void h(volatile int *p);\n"
		      "static void h(volatile int *p) {\n"
		      "  *p = 1; }\n"
		      "inline void S::g() {\n"
		      "  h(&n); }\n"
		      "void S::f() {\n"
		      "  g(); }\n"));
	build(command);
	assert_start_lines("_ZN1S1fEv", "7 5 3");
}

static void gcc_gives_the_definition_and_not_the_prototype(void **state)
{
	check_cxx("g++ -O2 -g -shared -nostdlib a.cc -o program");
}

static void clang_gives_the_definition_and_not_the_prototype(void **state)
{
	check_cxx("clang++ -O2 -g -shared -nostdlib a.cc -o program");
}

static void go_gives_the_line_of_func_or_none(void **state)
{
	put_file("a.go", "w",
		 SPAN("package main\n"
		      "var n int\n"
		      "//go:noinline\n"
		      "func leaf() {\n"
		      "  n++ }\n"
		      "func inlined() {\n"
		      "  leaf() }\n"
		      "func main() {\n"
		      "  inlined() }\n"));
	build("go build -ldflags='-s -w' -o program a.go\n"
	      "case $(go version) in *go1.1[89]*) touch old;; esac");

	bool is_old = access("old", F_OK) == 0;

	assert_start_lines("main.main", is_old ? "8 0" : "8 6");
	assert_start_lines("main.leaf", is_old ? "0" : "4");
}

static void a_firefox_profile_keeps_them(void **state)
{
	AUTO(profile_free) struct profile *profile = NULL;

	put_file("in.json", "w",
		 SPAN("{\"meta\": {\"preprocessedProfileVersion\": 49}, \"libs\": [],"
		      "\"threads\": [{\"stringArray\": [\"main\"],"
		      "\"funcTable\": {\"name\": [0], \"lineNumber\": [7]},"
		      "\"frameTable\": {\"func\": [0], \"line\": [9]},"
		      "\"stackTable\": {\"prefix\": [null], \"frame\": [0]},"
		      "\"samples\": {\"stack\": [0]}}]}"));
	assert_ok(import_file("in.json", &(struct import_options){0}, &profile));
	assert_int_equal(profile_frame(profile, vec_last(&profile->nodes).frame)->start_line, 7);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		in_scratch_folder(a_firefox_profile_keeps_them),
		in_scratch_folder(gcc_gives_the_definition_and_not_the_prototype),
		in_scratch_folder(clang_gives_the_definition_and_not_the_prototype),
		in_scratch_folder(go_gives_the_line_of_func_or_none),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
