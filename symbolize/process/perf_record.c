/* The layouts are those of perf_event_open(2), "MMAP layout". */
#include "symbolize/process/perf_record.h"

enum { WORD_SIZE = sizeof(uint64_t), MMAP_BUILD_ID_SIZE = 20 };

#define SAMPLE_ID_FIELDS                                                                           \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID |             \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

#define FIELDS_BEFORE_CGROUP                                                                       \
	(PERF_SAMPLE_WEIGHT_TYPE | PERF_SAMPLE_DATA_SRC | PERF_SAMPLE_TRANSACTION |                \
	 PERF_SAMPLE_REGS_INTR | PERF_SAMPLE_PHYS_ADDR)

/* The bytes that fields of one word each take, given their bits. */
static size_t size_of_fields(uint64_t fields)
{
	return (size_t)__builtin_popcountll(fields) * WORD_SIZE;
}

static uint64_t optional_word(struct cursor *in, uint64_t present)
{
	return present ? cursor_u64(in) : 0;
}

static struct span read_array(struct cursor *in, uint64_t count, size_t item_size)
{
	uint64_t size;

	return cursor_bytes(in,
			    __builtin_mul_overflow(count, item_size, &size) ? UINT64_MAX : size);
}

static void skip_counter_values(struct cursor *in, uint64_t format)
{
	uint64_t count = format & PERF_FORMAT_GROUP ? cursor_u64(in) : 1;

	cursor_skip(in, size_of_fields(format & (PERF_FORMAT_TOTAL_TIME_ENABLED |
						 PERF_FORMAT_TOTAL_TIME_RUNNING)));
	read_array(in, count,
		   WORD_SIZE + size_of_fields(format & (PERF_FORMAT_ID | PERF_READ_FORMAT_LOST)));
}

static struct span read_branches(struct cursor *in, uint64_t branch_type)
{
	uint64_t count = cursor_u64(in);

	optional_word(in, branch_type & PERF_SAMPLE_BRANCH_HW_INDEX);
	struct span branches = read_array(in, count, sizeof(struct perf_branch_entry));
	if (branch_type & PERF_BRANCH_TYPE_COUNTERS)
		read_array(in, count, WORD_SIZE);
	return branches;
}

static struct span read_user_stack(struct cursor *in)
{
	struct span stack = cursor_bytes(in, cursor_u64(in));
	uint64_t filled = optional_word(in, stack.size);

	if (filled < stack.size)
		stack.size = filled;
	return stack;
}

static void read_sample(const struct perf_event_attr *attr, struct cursor *in,
			struct perf_record *record)
{
	struct perf_sample *sample = &record->sample;
	uint64_t fields = attr->sample_type;

	optional_word(in, fields & PERF_SAMPLE_IDENTIFIER);
	sample->ip = optional_word(in, fields & PERF_SAMPLE_IP);
	if (fields & PERF_SAMPLE_TID) {
		record->pid = cursor_u32(in);
		record->tid = cursor_u32(in);
	}
	record->time_ns = optional_word(in, fields & PERF_SAMPLE_TIME);
	cursor_skip(in, size_of_fields(fields & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID |
						 PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU)));
	if (fields & PERF_SAMPLE_PERIOD)
		sample->period = cursor_u64(in);
	else if (!attr->freq)
		sample->period = attr->sample_period;
	if (fields & PERF_SAMPLE_READ)
		skip_counter_values(in, attr->read_format);
	if (fields & PERF_SAMPLE_CALLCHAIN)
		sample->callchain = read_array(in, cursor_u64(in), WORD_SIZE);
	if (fields & PERF_SAMPLE_RAW)
		cursor_skip(in, cursor_u32(in));
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		sample->branches = read_branches(in, attr->branch_sample_type);
	sample->user_abi = optional_word(in, fields & PERF_SAMPLE_REGS_USER);
	if (sample->user_abi != PERF_SAMPLE_REGS_ABI_NONE)
		sample->user_registers = cursor_bytes(in, size_of_fields(attr->sample_regs_user));
	if (fields & PERF_SAMPLE_STACK_USER)
		sample->user_stack = read_user_stack(in);

	/* Only our own events are asked for it, and they have none of the fields in between. */
	if (fields & PERF_SAMPLE_CGROUP && !(fields & FIELDS_BEFORE_CGROUP))
		sample->cgroup_id = cursor_u64(in);
}

static void read_file_identity(struct cursor *in, bool has_build_id, struct perf_mmap *mmap)
{
	if (has_build_id) {
		uint8_t size = (uint8_t)cursor_u32(in);

		mmap->build_id = cursor_bytes(in, MMAP_BUILD_ID_SIZE);
		if (size < mmap->build_id.size)
			mmap->build_id.size = size;
	} else {
		mmap->device = cursor_u64(in);
		mmap->inode = cursor_u64(in);
		mmap->inode_generation = cursor_u64(in);
	}
}

static void read_mmap(const struct perf_event_attr *attr, struct cursor *in,
		      struct perf_record *record)
{
	struct perf_mmap *mmap = &record->mmap;

	record->pid = cursor_u32(in);
	record->tid = cursor_u32(in);
	mmap->start = cursor_u64(in);
	mmap->size = cursor_u64(in);
	mmap->file_offset = cursor_u64(in);
	if (record->type == PERF_RECORD_MMAP2) {
		/* Many kernels leak the flag from another event on the same CPU, so the event must
		 * agree. */
		read_file_identity(
			in, attr->build_id && record->misc & PERF_RECORD_MISC_MMAP_BUILD_ID, mmap);
		cursor_skip(in, 2 * sizeof(uint32_t)); /* protection and flags */
	}
	mmap->path = cursor_string(in);
	mmap->executable = !(record->misc & PERF_RECORD_MISC_MMAP_DATA);
	record->type = PERF_RECORD_MMAP;
}

static void read_side_band(const struct perf_event_attr *attr, struct cursor *in,
			   struct perf_record *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		read_mmap(attr, in, record);
		break;
	case PERF_RECORD_COMM:
		record->pid = cursor_u32(in);
		record->tid = cursor_u32(in);
		record->comm.name = cursor_string(in);
		record->comm.is_exec = record->misc & PERF_RECORD_MISC_COMM_EXEC;
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		record->pid = cursor_u32(in);
		record->task.parent_pid = cursor_u32(in);
		record->tid = cursor_u32(in);
		record->task.parent_tid = cursor_u32(in);
		break;
	case PERF_RECORD_LOST:
		cursor_skip(in, WORD_SIZE); /* the event's id */
		record->lost = cursor_u64(in);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		record->lost = cursor_u64(in);
		break;
	case PERF_RECORD_USER_CALLCHAIN:
		record->user_callchain.cookie = cursor_u64(in);
		record->user_callchain.addresses = read_array(in, cursor_u64(in), WORD_SIZE);
		break;
	case PERF_RECORD_KSYMBOL:
		record->ksymbol.address = cursor_u64(in);
		record->ksymbol.size = cursor_u32(in);
		cursor_skip(in, sizeof(uint16_t)); /* its type */
		record->ksymbol.is_removal = cursor_u16(in) & PERF_RECORD_KSYMBOL_FLAGS_UNREGISTER;
		record->ksymbol.name = cursor_string(in);
		break;
	default:
		break;
	}
}

/* The word that starts `distance` bytes before the end of a record, or 0 if it has no such. */
static uint64_t word_from_end(struct span bytes, size_t distance)
{
	struct cursor in = cursor_over(bytes);

	if (bytes.size < sizeof(struct perf_event_header) + distance)
		return 0;
	cursor_seek(&in, bytes.size - distance);
	return cursor_u64(&in);
}

struct error *perf_record_decode(const struct perf_event_attr *attr, struct span bytes,
				 struct perf_record *ret)
{
	struct cursor in = cursor_over(bytes);

	memset(ret, 0, sizeof(*ret));
	ret->type = cursor_u32(&in);
	ret->misc = cursor_u16(&in);
	cursor_skip(&in, sizeof(uint16_t));
	if (ret->type == PERF_RECORD_SAMPLE) {
		read_sample(attr, &in, ret);
		return cursor_check(&in, "sample");
	}

	read_side_band(attr, &in, ret);
	if (attr->sample_id_all && attr->sample_type & PERF_SAMPLE_TIME) {
		uint64_t from_time = attr->sample_type & (SAMPLE_ID_FIELDS ^ PERF_SAMPLE_TID);

		ret->time_ns = word_from_end(bytes, size_of_fields(from_time));
	}
	if (ret->type == PERF_RECORD_USER_CALLCHAIN && attr->sample_id_all &&
	    attr->sample_type & PERF_SAMPLE_TID) {
		ret->pid = cursor_u32(&in);
		ret->tid = cursor_u32(&in);
	}
	return cursor_check(&in, "record");
}

uint64_t perf_record_event_id(const struct perf_event_attr *attr, struct span bytes)
{
	struct cursor in = cursor_over(bytes);
	uint64_t fields = attr->sample_type;
	bool has_identifier = fields & PERF_SAMPLE_IDENTIFIER;

	if (!has_identifier && !(fields & PERF_SAMPLE_ID))
		return 0;
	if (cursor_u32(&in) == PERF_RECORD_SAMPLE) {
		uint64_t before =
			PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;

		cursor_seek(&in, sizeof(struct perf_event_header) +
					 (has_identifier ? 0 : size_of_fields(fields & before)));
		return cursor_u64(&in);
	}
	if (!attr->sample_id_all)
		return 0;

	uint64_t from_id = fields & (PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU);
	return word_from_end(bytes, has_identifier ? WORD_SIZE : size_of_fields(from_id));
}

#define ARM64_PERF_NUMBER(number, place) [place] = (number),

/* perf's numbers, from each architecture's <asm/perf_regs.h>. */
static const struct perf_registers {
	uint8_t general[GENERAL_REGISTER_COUNT], pc;
} perf_registers[] = {
	[ARCH_X86_64] = {{0, 3, 2, 1, 4, 5, 6, 7, 16, 17, 18, 19, 20, 21, 22, 23}, 8},
	[ARCH_ARM64] = {{ARM64_REGISTERS(ARM64_PERF_NUMBER)}, 32},
};

enum { X86_64_PERF_REGISTER_COUNT = 24 };

uint64_t perf_unwind_register_mask(void)
{
	const struct perf_registers *own = &perf_registers[NATIVE_ARM64 ? ARCH_ARM64 : ARCH_X86_64];
	uint64_t mask = UINT64_C(1) << own->pc;

	for (size_t i = 0; i < GENERAL_REGISTER_COUNT; i++)
		mask |= UINT64_C(1) << own->general[i];
	return mask;
}

/* 0 for one that was not recorded. */
static uint64_t register_value(uint64_t mask, struct span registers, unsigned number)
{
	uint64_t bit = UINT64_C(1) << number;
	struct cursor in = cursor_over(registers);

	cursor_skip(&in, size_of_fields(mask & (bit - 1)));
	return optional_word(&in, mask & bit);
}

bool perf_sample_registers(const struct perf_event_attr *attr, const struct perf_sample *sample,
			   struct unwind_registers *ret)
{
	uint64_t mask = attr->sample_regs_user;
	enum arch arch = mask >> X86_64_PERF_REGISTER_COUNT ? ARCH_ARM64 : ARCH_X86_64;
	const struct perf_registers *numbers = &perf_registers[arch];

	if (sample->user_abi != PERF_SAMPLE_REGS_ABI_64)
		return false;
	*ret = (struct unwind_registers){
		.pc = register_value(mask, sample->user_registers, numbers->pc),
		.exact = 1,
		.arch = (uint8_t)arch,
	};
	for (size_t i = 0; i < GENERAL_REGISTER_COUNT; i++)
		ret->general[i] = register_value(mask, sample->user_registers, numbers->general[i]);
	return mask >> numbers->pc & mask >> numbers->general[REGISTER_SP] & 1;
}
