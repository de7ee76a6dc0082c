/*
 * Walks of real processes, held by ptrace. Some are stopped at chance moments and compared with
 * eu-stack. Others are single-stepped from their first instruction to their last, and at each the
 * walk must equal the calls that we watched them make.
 */
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>

#include "base/clock.h"
#include "base/subprocess.h"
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

	if (geteuid())
		skip(); /* Yama lets only root trace a sibling, as eu-stack does here. */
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
	if (signal != SIGTRAP || effect == X86_CALL || effect == X86_INDIRECT_CALL)
		vec_push(calls, (struct call){sp, (uint64_t)ptrace(PTRACE_PEEKDATA, pid, sp, 0)});
	if (is_syscall && before.rax == SYS_mmap && before.rdx & PROT_EXEC)
		look_again(target);
	return true;
}

static void every_instruction_unwinds(void **state)
{
	SCOPED(target_deinit) struct target target;
	SCOPED(vec_deinit) call_vec calls = {0};
	size_t steps = 0, misses = 0;

	build_traps(*state);
	target_init(&target, (const char *[]){"./traps", "signal", "0", NULL});
	assert_int_equal(ptrace(PTRACE_SEIZE, target.process.pid, 0, PTRACE_O_TRACEEXEC), 0);
	assert_ok(subprocess_release(&target.process));
	wait_for(&target, 0);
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

static int make_folder(void **state)
{
	return !mkdtemp(folder);
}

static int remove_folder(void **state)
{
	AUTO(free) char *program = xasprintf("%s/traps", folder);

	unlink(program);
	return rmdir(folder);
}

#define STEPPED(compiler)                                                                          \
	{                                                                                          \
		"every_instruction_unwinds with " compiler, every_instruction_unwinds, NULL, NULL, \
			(void *)(compiler)                                                         \
	}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(walks_of_stopped_processes_equal_eu_stack),
		STEPPED("clang -fuse-ld=lld"),
		STEPPED("gcc -static"),
		STEPPED("musl-gcc"),
		STEPPED("musl-gcc -static -Os -fno-asynchronous-unwind-tables"),
	};

	return cmocka_run_group_tests(tests, make_folder, remove_folder);
}
