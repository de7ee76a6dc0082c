/* The kernel types that are arm64's own. */
#pragma once

struct user_pt_regs {
	__u64 regs[31], sp, pc, pstate;
};

/* Only its start, which has been the same since Linux 4.14. */
struct pt_regs {
	__u64 regs[31], sp, pc, pstate;
	__u64 orig_x0;
	__s32 syscallno, unused;
};

struct bpf_perf_event_data {
	struct user_pt_regs regs;
	__u64 sample_period;
};

struct __attribute__((preserve_access_index)) thread_struct {
	struct __attribute__((preserve_access_index)) {
		unsigned long tp_value;
	} uw;
};
