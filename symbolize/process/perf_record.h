/* The one decoder of perf's records, whether they come from a ring or from a perf.data file. */
#pragma once

#include <linux/perf_event.h>

#include "base/cursor.h"
#include "bpf/shared/arch.h"

/* Bits that are newer than the oldest kernel headers that we build with. */
enum { PERF_READ_FORMAT_LOST = 1 << 4, PERF_BRANCH_TYPE_COUNTERS = 1 << 19 };

/*
 * From Linux 6.19 a call chain may end in this marker and a cookie. Its user part then follows in a
 * record of this type, with the same cookie, when the thread returns from the kernel.
 */
#define PERF_DEFERRED_USER_CONTEXT ((uint64_t)-640)
enum { PERF_RECORD_USER_CALLCHAIN = 22 };

struct perf_mmap {
	uint64_t start, size, file_offset;
	uint64_t device, inode, inode_generation; /* 0 when the record has a build id, or neither */
	struct span build_id;
	struct span path; /* has a NUL behind it */
	bool executable;
};

struct perf_sample {
	uint64_t ip;
	uint64_t period;	    /* the attr's when the record has none */
	struct span callchain;	    /* u64s, leaf first, with PERF_CONTEXT_* markers */
	struct span branches;	    /* struct perf_branch_entry, latest first */
	struct span user_registers; /* u64s, as the attr's sample_regs_user says */
	uint64_t user_abi;	    /* PERF_SAMPLE_REGS_ABI_* */
	struct span user_stack;	    /* the valid part of the copy, from the stack pointer up */
	uint64_t cgroup_id;
};

/* Its spans point into the bytes that were decoded. Fields that a record lacks are 0. */
struct perf_record {
	uint32_t type; /* PERF_RECORD_*; an MMAP2 is given as PERF_RECORD_MMAP */
	uint16_t misc;
	uint32_t pid, tid; /* whom it is about; for a fork, the child */
	uint64_t time_ns;
	union {
		struct perf_mmap mmap;
		struct perf_sample sample;
		struct {
			struct span name;
			bool is_exec;
		} comm;
		struct {
			uint32_t parent_pid, parent_tid;
		} task; /* FORK and EXIT */
		struct {
			uint64_t address;
			uint32_t size;
			struct span name;
			bool is_removal;
		} ksymbol;
		struct {
			uint64_t cookie;
			struct span addresses; /* u64s, leaf first */
		} user_callchain;
		uint64_t lost; /* LOST and LOST_SAMPLES */
	};
};

/* Decodes one whole record, header included. Of a type that we don't use, only type and time. */
struct error *perf_record_decode(const struct perf_event_attr *attr, struct span bytes,
				 struct perf_record *ret);

/*
 * The id of the event that wrote a record, or 0. The events of one recording agree on where it is,
 * so `attr` may be that of any.
 */
uint64_t perf_record_event_id(const struct perf_event_attr *attr, struct span bytes);

/* The sample_regs_user that a walk needs. */
uint64_t perf_unwind_register_mask(void);

/*
 * Which were recorded tells x86-64's from arm64's. False unless a 64-bit pc and sp are among them;
 * `ret` then has the others.
 */
bool perf_sample_registers(const struct perf_event_attr *attr, const struct perf_sample *sample,
			   struct unwind_registers *ret);

/* Whether a new address space begins with it: an exec, or a fork that is not a thread's. */
static inline bool perf_record_starts_process(const struct perf_record *record)
{
	return (record->type == PERF_RECORD_COMM && record->comm.is_exec) ||
	       (record->type == PERF_RECORD_FORK && record->pid != record->task.parent_pid);
}
