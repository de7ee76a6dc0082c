#include "symbolize/kernel/kallsyms.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <zlib.h>

#include "tests/unit/names_support.h"
#include "tests/unit/unit.h"

static void check_name(struct kallsyms *symbols, uint64_t address, const char *name,
		       const char *module)
{
	struct named_frame frame;

	assert_int_equal(kallsyms_name_address(symbols, address, &frame), name != NULL);
	if (name) {
		assert_span(frame.name, name);
		assert_span(frame.module, module);
	}
}

static void functions_of_kernel_and_modules_are_named_and_gaps_are_not(void **state)
{
	AUTO(kallsyms_free) struct kallsyms *symbols = NULL;
	uint64_t address;

	put_file("kallsyms", "w",
		 SPAN("0000000000000000 A fixed_percpu_data\n"
		      "ffffffff81000000 T startup_64\n"
		      "ffffffff81000000 T _stext\n"
		      "ffffffff81000100 t __do_sys_getpid\r\n"
		      "ffffffff81000100 T __x64_sys_getpid\n"
		      "ffffffff81000108 t \0damaged\n"
		      "ffffffff81000200 T _etext\n"
		      "ffffffff81000300 D jiffies\n"
		      "ffffffffc0002000 t ext4_write\t[ext4]\n"
		      "ffffffffc0001000 t ext4_read\t[ext4]"));
	assert_ok(kallsyms_load("kallsyms", &symbols));
	check_name(symbols, 0xffffffff81000010, "startup_64", "[kernel]");
	check_name(symbols, 0xffffffff81000110, "__x64_sys_getpid", "[kernel]");
	check_name(symbols, 0xffffffff81000210, NULL, NULL);
	check_name(symbols, 0xffffffff81000310, NULL, NULL);
	check_name(symbols, 0xffffffffc0001fff, "ext4_read", "[ext4]");
	check_name(symbols, 0xffffffffc0002000, "ext4_write", "[ext4]");
	check_name(symbols, 0xffffffffc0102000, NULL, NULL);
	assert_true(kallsyms_find_symbol(symbols, "_stext", &address));
	assert_int_equal(address, 0xffffffff81000000);
}

static void a_copy_may_be_compressed_and_start_with_a_bom(void **state)
{
	AUTO(kallsyms_free) struct kallsyms *symbols = NULL;
	gzFile copy = gzopen("kallsyms.gz", "w");

	gzputs(copy, "\357\273\277ffffffff81000000 T first\nffffffff81000100 T second\n");
	gzclose(copy);
	assert_ok(kallsyms_load("kallsyms.gz", &symbols));
	check_name(symbols, 0xffffffff81000010, "first", "[kernel]");
}

static void hidden_addresses_and_other_files_are_refused(void **state)
{
	struct kallsyms *symbols;

	put_file("hidden", "w", SPAN("0000000000000000 T a\n0000000000000000 T b\n"));
	assert_fails(kallsyms_load("hidden", &symbols), "CAP_SYSLOG");
	put_file("prose", "w", SPAN("hello\n"));
	assert_fails(kallsyms_load("prose", &symbols), "prose: it lists no kernel symbols");
	assert_fails(kallsyms_load("/dev/zero", &symbols), "too large");
}

static void a_bpf_program_that_comes_later_is_named_after_a_refresh(void **state)
{
	const struct bpf_insn return_zero[] = {{BPF_ALU64 | BPF_MOV}, {BPF_JMP | BPF_EXIT}};
	AUTO(kallsyms_free) struct kallsyms *symbols = NULL;
	uint64_t address = 0;
	struct bpf_prog_info info = {.nr_jited_ksyms = 1, .jited_ksyms = (uintptr_t)&address};
	uint32_t size = sizeof(info);
	struct named_frame frame;

	AUTO(close) int probe = bpf_map_create(BPF_MAP_TYPE_QUEUE, NULL, 0, 4, 1, NULL);
	if (geteuid() || probe == -EPERM)
		skip_because("needs root and BPF");
	assert_ok(kallsyms_load("/proc/kallsyms", &symbols));

	AUTO(close)
	int fd = bpf_prog_load(BPF_PROG_TYPE_SOCKET_FILTER, "latecomer", "GPL", return_zero, 2,
			       NULL);

	assert_int_equal(bpf_obj_get_info_by_fd(fd, &info, &size), 0);
	if (!address)
		skip_because("needs the BPF JIT");
	kallsyms_refresh(symbols);
	assert_true(kallsyms_name_address(symbols, address + 1, &frame));
	assert_true(span_ends_with(frame.name, SPAN("_latecomer")));
	assert_span(frame.module, "[bpf]");
	assert_false(kallsyms_name_address(symbols, address + info.jited_prog_len, &frame));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		in_scratch_folder(functions_of_kernel_and_modules_are_named_and_gaps_are_not),
		in_scratch_folder(a_copy_may_be_compressed_and_start_with_a_bom),
		in_scratch_folder(hidden_addresses_and_other_files_are_refused),
		cmocka_unit_test(a_bpf_program_that_comes_later_is_named_after_a_refresh),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
