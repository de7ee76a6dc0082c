/* HotSpot's codings against encoders of our own, and the look ahead against assembled code. */
#include "bpf/shared/runtimes/hotspot.h"

#include "base/cleanup.h"
#include "symbolize/runtimes/hotspot/methods.h"
#include "tests/unit/unit.h"

static void add_unsigned5(struct buffer *out, const struct jvm *jvm, uint32_t value)
{
	uint32_t excluded = jvm->release >= 20, low_count = 192 - excluded;

	for (int i = 0; i < 4 && value >= low_count; i++) {
		buffer_add_char(out, (char)(192 + (value - low_count) % 64));
		value = (value - low_count) / 64;
	}
	buffer_add_char(out, (char)(value + excluded));
}

static void numbers_survive_both_codings(void **state)
{
	uint64_t seed = 1;

	for (int i = 0; i < 20000; i++) {
		SCOPED(buffer_deinit) struct buffer bytes = {0};
		struct jvm jvm = {.release = i % 2 ? 17 : 21};
		uint32_t value = (uint32_t)random_next(&seed) >> random_below(&seed, 32);

		add_unsigned5(&bytes, &jvm, value);

		struct cursor whole = cursor_over(buffer_span(&bytes));
		struct cursor cut = cursor_over(span_slice(buffer_span(&bytes), 0, bytes.size - 1));
		assert_int_equal(jvm_unsigned5(&jvm, &whole), value);
		assert_false(whole.failed || cursor_left(&whole));
		jvm_unsigned5(&jvm, &cut);
		assert_true(cut.failed);
	}
}

static void add_line_entry(struct buffer *out, const struct jvm *jvm, int32_t bytes, int32_t lines)
{
	if (bytes > 0 && bytes < 31 && lines >= 0 && lines < 8) {
		buffer_add_char(out, (char)(bytes << 3 | lines));
		return;
	}
	buffer_add_char(out, (char)0xff);
	add_unsigned5(out, jvm, (uint32_t)(bytes < 0 ? -2 * bytes - 1 : 2 * bytes));
	add_unsigned5(out, jvm, (uint32_t)(lines < 0 ? -2 * lines - 1 : 2 * lines));
}

static void a_bytecode_has_the_line_of_the_nearest_entry_before_it(void **state)
{
	enum { CODE_SIZE = 200 };
	uint64_t seed = 2;

	for (int round = 0; round < 300; round++) {
		SCOPED(buffer_deinit) struct buffer table = {0};
		struct jvm jvm = {.release = round % 2 ? 8 : 25};
		int32_t lines[CODE_SIZE] = {0}, bci = 0, line = 0;

		for (int i = 0; i < 30; i++) {
			int32_t next_bci = (bci + (int32_t)random_below(&seed, 40)) % CODE_SIZE;
			int32_t next_line = i % 3 ? line + (int32_t)random_below(&seed, 9)
						  : 1 + (int32_t)random_below(&seed, 60000);

			if (lines[next_bci])
				continue;
			add_line_entry(&table, &jvm, next_bci - bci, next_line - line);
			lines[bci = next_bci] = line = next_line;
		}
		buffer_add_char(&table, 0);
		for (bci = line = 0; bci < CODE_SIZE; bci++) {
			line = lines[bci] ?: line;
			assert_int_equal(method_line(&jvm, buffer_span(&table), (uint32_t)bci),
					 line);
		}
	}
}

/* Each instruction comes after a byte with its length, as the assembler made it. */
#define SIZED(instruction) ".byte 2f - 1f\n1: " instruction "\n2:\n"

/* clang-format off */
__asm__(".pushsection .rodata\nsized_instructions:\n"
	SIZED("mov %eax, -0x14000(%rsp)") SIZED("movabs $0x1122334455667788, %r10")
	SIZED("movw $1, 8(%rax,%r12,8)") SIZED("cmpl $1000, 0x20(%r15)") SIZED("imul $3, %eax, %ebx")
	SIZED("test %eax, 64(%rip)") SIZED("testb $1, (%rax)") SIZED("testl $1000, (%r13)")
	SIZED("negl 4(%rbp)") SIZED("lock cmpxchg %r10, (%rsi)") SIZED("lock addl $0, -64(%rsp)")
	SIZED("nopw 0x100(%rax,%rax,1)") SIZED("mov 0x10(,%r8,8), %r9") SIZED("shr $9, %r10")
	SIZED("bt $2, %rdi") SIZED("bswap %r8") SIZED("cmovge %ecx, %edx") SIZED("popcnt %rdx, %rdx")
	SIZED("pshufd $1, %xmm0, %xmm9") SIZED("pcmpestri $12, (%rdi), %xmm0")
	SIZED("ptest %xmm1, %xmm2") SIZED("vzeroupper") SIZED("vmovdqu %ymm0, 0x200(%rsp)")
	SIZED("vextracti128 $1, %ymm0, (%r9)") SIZED("vpbroadcastb %xmm1, %ymm2")
	SIZED("vmovdqu64 %zmm20, 0x40(%rsp)") SIZED("vpternlogd $1, %zmm1, %zmm2, %zmm3")
	SIZED("kmovq %k1, %rax") SIZED("rep stosq") SIZED("cqto") SIZED("push $1000")
	SIZED("pushq 8(%rsp)") SIZED("add $1000, %eax") SIZED("jne . + 1000") SIZED("call . + 5")
	SIZED("call *0x40(%rbx)") SIZED("fldl (%rsp)") SIZED("sete %al") SIZED("leave")
	".byte 0\n.zero 16\n.popsection");
/* clang-format on */
extern const uint8_t sized_instructions[];

static void instructions_have_the_assemblers_lengths(void **state)
{
	for (const uint8_t *at = sized_instructions; *at; at += 1 + *at) {
		struct hotspot_instruction instruction = {0};

		memcpy(instruction.bytes, at + 1, LONGEST_INSTRUCTION + 1);
		assert_true(hotspot_decode(&instruction));
		assert_int_equal(instruction.length, *at);
	}
}

enum { CODE = 0x100000, STACK = 0x200000, FRAME_SIZE = 48, CALLER_PC = 0x100800, CALLER_BP = 0xb9 };

/* An instruction, the bytes on the stack before it, and whether rbp's slot is then in use. */
struct moment {
	struct span code;
	uint64_t depth;
	bool has_saved_bp;
};

static void check_each_instruction(const struct moment *moments, size_t count,
				   size_t prologue_count)
{
	SCOPED(buffer_deinit) struct buffer code = {0};
	AUTO(free) struct hotspot_state *scratch = xcalloc(1, sizeof(*scratch));
	struct hotspot_layout jvm = {0};

	scratch->blob = (struct hotspot_blob){.start = CODE,
					      .end = CODE + 256,
					      .kind = BLOB_NMETHOD,
					      .frame_size = FRAME_SIZE,
					      .verified_entry = CODE};
	for (size_t i = 0; i < count; i++) {
		if (i == prologue_count)
			scratch->blob.frame_complete = CODE + code.size;
		buffer_add(&code, moments[i].code);
	}
	while (code.size < 256)
		buffer_add(&code, SPAN("\xf4")); /* hlt */

	AUTO(target_memory_free)
	struct target_memory *live = target_memory_of_image(CODE, buffer_span(&code));
	for (uint64_t i = 0, pc = CODE; i < count; pc += moments[i++].code.size) {
		bool is_saved = moments[i].has_saved_bp;
		uint64_t words[32] = {[30] = is_saved ? CALLER_BP : 1, [31] = CALLER_PC};
		struct stack_piece piece = {STACK - sizeof(words), SPAN_OF_OBJECT(words)};
		struct unwind_memory memory = {&piece, 1, live};
		struct unwind_registers registers = {.pc = pc, .exact = 1};
		struct runtime_frame frame = {pc};

		registers.general[REGISTER_SP] = STACK - moments[i].depth;
		registers.general[REGISTER_BP] = is_saved ? 2 : CALLER_BP;
		scratch->ahead_end =
			hotspot_look_ahead(&scratch->ahead, &scratch->blob, &registers, &memory);
		assert_true(hotspot_leave_compiled(&jvm, scratch, &registers, &memory, &frame));
		assert_int_equal(scratch->caller.pc, CALLER_PC);
		assert_int_equal(scratch->caller.sp, STACK);
		assert_int_equal(scratch->caller.bp, CALLER_BP);
	}
}

static void a_compiled_method_has_its_caller_at_every_instruction(void **state)
{
	const struct moment pushing[] = {
		{SPAN("\x89\x84\x24\x00\xc0\xfe\xff"), 8}, /* mov %eax, -0x14000(%rsp) */
		{SPAN("\x55"), 8},			   /* push %rbp */
		{SPAN("\x48\x83\xec\x20"), 16, true},	   /* sub $32, %rsp */
		{SPAN("\x56"), 48, true},		   /* push %rsi */
		{SPAN("\x48\x83\xec\x10"), 56, true},	   /* sub $16, %rsp */
		{SPAN("\xe8\x00\x10\x00\x00"), 72, true},  /* call */
		{SPAN("\x48\x8d\x64\x24\x10"), 72, true},  /* lea 16(%rsp), %rsp */
		{SPAN("\x5e"), 56, true},		   /* pop %rsi */
		{SPAN("\x74\x02"), 48, true},		   /* je past the next */
		{SPAN("\xeb\xfc"), 48, true},		   /* jmp to the last */
		{SPAN("\x48\x83\xc4\x20"), 48, true},	   /* add $32, %rsp */
		{SPAN("\x5d"), 16, true},		   /* pop %rbp */
		{SPAN("\x49\x3b\xa7\x40\x03\x00\x00"), 8}, /* cmp 0x340(%r15), %rsp */
		{SPAN("\x0f\x87\x01\x00\x00\x00"), 8},	   /* ja */
		{SPAN("\xc3"), 8},			   /* ret */
	};
	const struct moment storing[] = {
		{SPAN("\x48\x81\xec\x28\x00\x00\x00"), 8}, /* sub $40, %rsp */
		{SPAN("\x48\x89\x6c\x24\x20"), 48},	   /* mov %rbp, 32(%rsp) */
		{SPAN("\x50"), 48, true},		   /* push %rax */
		{SPAN("\x58"), 56, true},		   /* pop %rax */
		{SPAN("\xff\xe0"), 48, true},		   /* jmp *%rax */
	};

	check_each_instruction(pushing, ARRAY_SIZE(pushing), 3);
	check_each_instruction(storing, ARRAY_SIZE(storing), 2);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(numbers_survive_both_codings),
		cmocka_unit_test(a_bytecode_has_the_line_of_the_nearest_entry_before_it),
		cmocka_unit_test(instructions_have_the_assemblers_lengths),
		cmocka_unit_test(a_compiled_method_has_its_caller_at_every_instruction),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
