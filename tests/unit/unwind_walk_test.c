/*
 * Walks of real processes, held by ptrace. Some are stopped at chance moments and compared with
 * eu-stack. Others are single-stepped from their first instruction to their last, and at each the
 * walk must equal the calls that we watched them make.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <linux/capability.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "agent/capture/host.h"
#include "base/clock.h"
#include "base/subprocess.h"
#include "symbolize/elf/elf_file.h"
#include "symbolize/unwind/unwinder.h"
#include "symbolize/unwind/x86_64/x86_decode.h"
#include "tests/unit/unit.h"
#include "tests/unit/unwind_support.h"

enum { MAX_STACK_COPY = 4 << 20, MAX_FRAMES = 256 };

struct target {
	struct subprocess process;
	int memory_fd;
	struct user_regs_struct registers;
	struct tracker *tracker;
	struct unwinder *unwinder;
	char *stack;
	u64_vec frames;
};

static char folder[] = "/tmp/flameagent-walk-XXXXXX";

static void target_deinit(struct target *target)
{
	subprocess_deinit(&target->process);
	close(target->memory_fd);
	tracker_free(target->tracker);
	unwinder_free(target->unwinder);
	free(target->stack);
	vec_deinit(&target->frames);
}

/* Reads the process's mappings anew. */
static void look_again(struct target *target)
{
	static const struct naming_options naming;
	AUTO(free) char *path = xasprintf("/proc/%d/mem", target->process.pid);

	if (target->tracker)
		close(target->memory_fd);
	target->memory_fd = open(path, O_RDONLY | O_CLOEXEC);
	tracker_free(target->tracker);
	target->tracker = tracker_new((struct tracker_options){&naming, .live = true});
}

static int wait_for(const struct target *target, int flags)
{
	int status;

	assert_int_equal(waitpid(target->process.pid, &status, flags), target->process.pid);
	return status;
}

/* The process waits before its exec. */
static void target_init(struct target *target, const char *const *argv)
{
	const int nowhere[] = {-1, -1, -1};
	const struct subprocess_options options = {argv, .stdio = nowhere, .folder = folder,
						   .dies_with_us = true, .held = true};

	*target = (struct target){.unwinder = unwinder_new(16 << 20),
				  .stack = xmalloc(MAX_STACK_COPY)};
	assert_ok(subprocess_start(&options, &target->process));
}

static enum walk_end walk(struct target *target)
{
	const struct user_regs_struct *from = &target->registers;

	assert_int_equal(ptrace(PTRACE_GETREGS, target->process.pid, 0, from), 0);

	struct stack_piece piece = {from->rsp - ARCH_RED_ZONE, {target->stack}};
	ssize_t size =
		pread(target->memory_fd, target->stack, MAX_STACK_COPY, (off_t)piece.address);
	piece.bytes.size = size > 0 ? (size_t)size : 0;

	/* Cut in the middle of a word, as pieces may be. */
	size_t cut = piece.bytes.size / 2 | 3;
	const struct stack_piece pieces[] = {{piece.address, span_slice(piece.bytes, 0, cut)},
					     {piece.address + cut, span_skip(piece.bytes, cut)}};
	struct walk_request request = {
		.time_ns = monotonic_ns(),
		.registers = {{from->rax, from->rdx, from->rcx, from->rbx, from->rsi, from->rdi,
			       from->rbp, from->rsp, from->r8, from->r9, from->r10, from->r11,
			       from->r12, from->r13, from->r14, from->r15},
			      from->rip,
			      .exact = 1},
		.pieces = pieces,
		.piece_count = size > 3 ? ARRAY_SIZE(pieces) : 0,
		.max_frames = MAX_FRAMES,
	};
	request.space = tracker_space_at(target->tracker, target->process.pid, request.time_ns);
	target->frames.count = 0;
	return unwinder_walk(target->unwinder, &request, &target->frames);
}

static void build_traps(const char *compiler)
{
	AUTO(free)
	char *command =
		xasprintf("%s -D_GNU_SOURCE -O2 -pthread -o %s/traps tests/workloads/traps.c",
			  compiler, folder);

	free(shell_output(command, "").data);
}

/* Ours name a caller by its return address less one. */
static bool is_frame(uint64_t ours, uint64_t pc)
{
	return ours == pc || ours == pc - 1;
}

static void compare_with_eu_stack(struct target *target)
{
	pid_t pid = target->process.pid;

	kill(pid, SIGSTOP);
	wait_for(target, WUNTRACED);
	assert_int_equal(ptrace(PTRACE_SEIZE, pid, 0, 0), 0);
	wait_for(target, 0);
	look_again(target);
	assert_int_equal(walk(target), WALK_COMPLETE);
	assert_int_equal(ptrace(PTRACE_DETACH, pid, 0, 0), 0);

	AUTO(free) char *command = xasprintf("eu-stack -q -1 -p %d | awk '/^#/ { print $2 }'", pid);
	SCOPED(buffer_deinit) struct buffer printed = shell_output(command, "");
	char *at = (char *)buffer_text(&printed);
	vec_foreach (frame, &target->frames)
		assert_true(is_frame(*frame, strtoull(at, &at, 16)));
	assert_string_equal(at, "\n");
	kill(pid, SIGCONT);
}

/* Start-up has code without CFI, where eu-stack goes astray. */
static void wait_until_busy(pid_t pid, uint64_t cpu_ns)
{
	clockid_t clock;

	assert_int_equal(clock_getcpuclockid(pid, &clock), 0);
	while (clock_ns(clock) < cpu_ns)
		usleep(2000);
}

static void walks_of_stopped_processes_equal_eu_stack(void **state)
{
	const char *const commands[][5] = {
		{"/usr/bin/python3", "-Sc",
		 "while 1: sorted(map(repr, range(999)), key=lambda s: s)"},
		{"perl", "-e", "while (1) { @a = sort { $a cmp $b } map { qq(x$_) } 1..999 }"},
		{"gzip", "-cf", "/dev/urandom"},
		{"./traps", "signal", "60"},
		{"./traps", "realigned", "60"},
		{"./traps", "huge", "60"},
		{"./traps", "noreturn", "60"},
		{"./traps", "vdso", "60"},
	};

	/* Yama asks it of whoever traces a sibling, as eu-stack does here. */
	if (!host_has_capability(CAP_SYS_PTRACE))
		skip_because("needs CAP_SYS_PTRACE");
	build_traps("gcc");
	for (size_t i = 0; i < ARRAY_SIZE(commands); i++) {
		SCOPED(target_deinit) struct target target;

		target_init(&target, commands[i]);
		assert_ok(subprocess_release(&target.process));
		for (uint64_t round = 0; round < 4; round++) {
			wait_until_busy(target.process.pid, (80 + 5 * round) * NS_PER_MS);
			compare_with_eu_stack(&target);
		}
	}
}

/* A frame lasts while the stack pointer is at or below `slot`. */
struct call {
	uint64_t slot, pc;
};

typedef VEC(struct call) call_vec;

static bool walk_equals_calls(struct target *target, enum walk_end end, const call_vec *calls)
{
	if (end != WALK_COMPLETE || target->frames.count != calls->count + 1)
		return false;
	for (size_t i = 0; i < calls->count; i++)
		if (!is_frame(target->frames.items[calls->count - i], calls->items[i].pc))
			return false;
	return true;
}

static void print_miss(struct target *target, enum walk_end end)
{
	uint64_t now_ns = monotonic_ns();
	struct space *space = tracker_space_at(target->tracker, target->process.pid, now_ns);

	print_message("# %s walk:", end == WALK_COMPLETE ? "wrong" : "truncated");
	vec_foreach (frame, &target->frames) {
		const struct mapping *mapping = space_mapping_at(space, *frame, now_ns);

		if (mapping && mapping->module)
			print_message(
				" %.*s+%#" PRIx64,
				SPAN_ARG(span_basename(span_of(module_path(mapping->module)))),
				*frame - mapping->start + mapping->file_offset);
	}
	print_message("\n");
}

static bool code_is(const struct target *target, uint64_t address, struct span expected)
{
	char code[8] = {0};

	return pread(target->memory_fd, code, sizeof(code), (off_t)address) > 0 &&
	       span_starts_with((struct span){code, sizeof(code)}, expected);
}

/* `mov %r11, (%rsp); ret`: the call that leads here is a jump. */
static bool is_in_retpoline(const struct target *target)
{
	const struct span thunk = SPAN("\x4c\x89\x1c\x24\xc3");

	return code_is(target, target->registers.rip, thunk) ||
	       code_is(target, target->registers.rip - 4, thunk);
}

/* Runs one instruction, and notes what that did to the calls. False once the process exits. */
static bool step(struct target *target, call_vec *calls)
{
	const struct user_regs_struct before = target->registers;
	pid_t pid = target->process.pid;
	char code[16] = {0};

	assert_true(pread(target->memory_fd, code, sizeof(code), (off_t)before.rip) > 0);

	bool is_syscall = span_starts_with((struct span){code, 2}, SPAN("\x0f\x05"));
	if (is_syscall && before.rax == SYS_exit_group)
		return false;

	ptrace(PTRACE_SINGLESTEP, pid, 0, 0);

	int signal = WSTOPSIG(wait_for(target, 0));
	if (signal != SIGTRAP) {
		ptrace(PTRACE_SINGLESTEP, pid, 0, signal);
		wait_for(target, 0);
	}
	assert_int_equal(ptrace(PTRACE_GETREGS, pid, 0, &target->registers), 0);

	uint64_t sp = target->registers.rsp;
	enum x86_effect effect = x86_decode((struct span){code, sizeof(code)}).effect;
	while (calls->count && sp > vec_last(calls).slot)
		calls->count--;
	if (signal != SIGTRAP)
		vec_push(calls, (struct call){before.rsp - 1, before.rip});
	if (signal != SIGTRAP ||
	    ((effect == X86_CALL || effect == X86_INDIRECT_CALL) && !is_in_retpoline(target)))
		vec_push(calls, (struct call){sp, (uint64_t)ptrace(PTRACE_PEEKDATA, pid, sp, 0)});
	if (is_syscall && before.rax == SYS_mmap && before.rdx & PROT_EXEC)
		look_again(target);
	return true;
}

static void trace_from_exec(struct target *target, const char *const *argv)
{
	target_init(target, argv);
	assert_int_equal(ptrace(PTRACE_SEIZE, target->process.pid, 0, PTRACE_O_TRACEEXEC), 0);
	assert_ok(subprocess_release(&target->process));
	wait_for(target, 0);
}

static void every_instruction_unwinds(void **state)
{
	SCOPED(target_deinit) struct target target;
	SCOPED(vec_deinit) call_vec calls = {0};
	size_t steps = 0, misses = 0;

	build_traps(*state);
	trace_from_exec(&target, (const char *[]){"./traps", "signal", "0", NULL});
	look_again(&target);
	do {
		enum walk_end end = walk(&target);

		if (!walk_equals_calls(&target, end, &calls) && misses++ < 10)
			print_miss(&target, end);
		steps++;
	} while (step(&target, &calls));
	print_message("# %zu instructions, %zu missed\n", steps, misses);
	assert_true(steps > 1000);

	/* musl's loader resets rsp, and so has no callers for one instruction before it jumps. */
	assert_int_equal(misses, strcmp(*state, "musl-gcc") == 0);
}

/* Adds the leaf's name to the list, if it lies in a PLT and has a name that is not the last one. */
static void note_stub_name(struct target *target, struct binary *program, struct buffer *names)
{
	uint64_t now_ns = monotonic_ns(), pc = target->registers.rip, elf_vaddr;
	const struct mapping *mapping = space_mapping_at(
		tracker_space_at(target->tracker, target->process.pid, now_ns), pc, now_ns);
	SCOPED(vec_deinit) named_frame_vec frames = {0};

	if (!span_ends_with(span_of(module_path(mapping->module)), SPAN("/stubs")))
		return;
	assert_true(binary_vaddr_of_offset(program, pc - mapping->start + mapping->file_offset,
					   &elf_vaddr));
	vec_foreach (section, &binary_file(program)->sections)
		if (strstr(section->name, "plt") &&
		    elf_vaddr - section->header.sh_addr < section->header.sh_size)
			binary_name_address(program, elf_vaddr, &frames);
	if (frames.count && !span_ends_with(buffer_span(names), frames.items[0].name))
		buffer_printf(names, " %.*s", SPAN_ARG(frames.items[0].name));
}

/* Steps stubs.c from one breakpoint to the other. `expected_names` are those of the stubs run. */
static void step_through_stubs(const char *expected_names, size_t lazy_retpolines)
{
	AUTO(free) char *find = xasprintf("echo %s/stubs", folder);
	AUTO(binary_free) struct binary *program = open_binary_found_by(find);
	SCOPED(target_deinit) struct target target;
	SCOPED(vec_deinit) call_vec calls = {0};
	SCOPED(buffer_deinit) struct buffer names = {0};
	size_t misses = 0, truncated_retpolines = 0;

	trace_from_exec(&target, (const char *[]){"./stubs", NULL});
	ptrace(PTRACE_CONT, target.process.pid, 0, 0);
	assert_int_equal(WSTOPSIG(wait_for(&target, 0)), SIGTRAP);
	look_again(&target);
	assert_int_equal(walk(&target), WALK_COMPLETE);
	for (size_t i = target.frames.count; --i;)
		vec_push(&calls, (struct call){UINT64_MAX, target.frames.items[i]});

	while (!code_is(&target, target.registers.rip, SPAN("\xcc"))) {
		assert_true(step(&target, &calls));

		enum walk_end end = walk(&target);
		if (end == WALK_TRUNCATED && target.frames.count == 1 && is_in_retpoline(&target))
			truncated_retpolines++;
		else if (!walk_equals_calls(&target, end, &calls) && misses++ < 10)
			print_miss(&target, end);
		note_stub_name(&target, program, &names);
	}
	assert_int_equal(misses, 0);
	assert_int_equal(truncated_retpolines, 2 * lazy_retpolines);
	assert_string_equal(buffer_text(&names), expected_names);
}

static void drop_section_headers(const char *path)
{
	int fd = open(path, O_RDWR | O_CLOEXEC);
	Elf64_Ehdr header;

	assert_int_equal(pread(fd, &header, sizeof(header), 0), sizeof(header));
	header.e_shoff = header.e_shnum = header.e_shstrndx = 0;
	assert_int_equal(pwrite(fd, &header, sizeof(header), 0), sizeof(header));
	close(fd);
}

#define IFUNC_STUBS " first_ifunc@plt second_ifunc@plt"
#define ALL_STUBS " getpid@plt getppid@plt getuid@plt" IFUNC_STUBS

static void every_instruction_of_a_plt_unwinds_and_is_named(void **state)
{
	const char *linker = *state;
	AUTO(free) char *path = xasprintf("%s/stubs", folder);
	const struct {
		const char *flags, *names;
		const char *linkers;	/* that have these flags; NULL for all */
		size_t lazy_retpolines; /* the header's jumps to the loader */
	} layouts[] = {
		{"-Wl,-z,lazy", ALL_STUBS},
		{"-Wl,-z,now", ALL_STUBS},
		{"-no-pie -Wl,-z,lazy", ALL_STUBS},
		{"-no-pie -Wl,-z,now", ALL_STUBS},
		{"-fno-plt", ""},
		{"-static", IFUNC_STUBS},
		{"-static-pie", IFUNC_STUBS, "bfd lld mold"},
		{"-Wl,--no-ld-generated-unwind-info", ALL_STUBS, "bfd gold"},
		{"-Wl,-z,ibtplt,-z,lazy", ALL_STUBS, "bfd mold"},
		{"-Wl,-z,ibtplt,-z,now", ALL_STUBS, "bfd mold"},
		{"-Wl,-z,ibtplt,--no-ld-generated-unwind-info", ALL_STUBS, "bfd"},
		{"-static -Wl,-z,ibtplt", IFUNC_STUBS, "bfd mold"},
		{"-Wl,-z,force-ibt,-z,lazy", ALL_STUBS, "lld"},
		{"-Wl,-z,force-ibt,-z,now", ALL_STUBS, "lld"},
		{"-Wl,-z,retpolineplt,-z,lazy", ALL_STUBS, "lld", 3},
		{"-Wl,-z,retpolineplt,-z,now", ALL_STUBS, "lld"},
		{"-static -Wl,-z,retpolineplt", IFUNC_STUBS, "lld"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(layouts); i++) {
		if (layouts[i].linkers && !strstr(layouts[i].linkers, linker))
			continue;

		AUTO(free)
		char *link = xasprintf(
			"gcc -O2 -fuse-ld=%s -Wl,--eh-frame-hdr %s -o %s tests/workloads/stubs.c",
			linker, layouts[i].flags, path);

		print_message("# %s\n", layouts[i].flags);
		free(shell_output(link, "").data);
		step_through_stubs(layouts[i].names, layouts[i].lazy_retpolines);
		drop_section_headers(path);
		step_through_stubs("", layouts[i].lazy_retpolines);
	}
}

static int make_folder(void **state)
{
	return !mkdtemp(folder);
}

static int remove_folder(void **state)
{
	AUTO(free) char *traps = xasprintf("%s/traps", folder);
	AUTO(free) char *stubs = xasprintf("%s/stubs", folder);

	unlink(traps);
	unlink(stubs);
	return rmdir(folder);
}

#define STEPPED(compiler)                                                                          \
	{                                                                                          \
		"every_instruction_unwinds with " compiler, every_instruction_unwinds, NULL, NULL, \
			(void *)(compiler)                                                         \
	}

#define LINKED_BY(linker)                                                                          \
	{                                                                                          \
		"every_instruction_of_a_plt_unwinds_and_is_named with " linker,                    \
			every_instruction_of_a_plt_unwinds_and_is_named, NULL, NULL,               \
			(void *)(linker)                                                           \
	}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(walks_of_stopped_processes_equal_eu_stack),
		STEPPED("clang -fuse-ld=lld"),
		STEPPED("gcc -static"),
		STEPPED("musl-gcc"),
		STEPPED("musl-gcc -static -Os -fno-asynchronous-unwind-tables"),
		LINKED_BY("bfd"),
		LINKED_BY("gold"),
		LINKED_BY("lld"),
		LINKED_BY("mold"),
	};

	return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
