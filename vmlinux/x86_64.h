/* The kernel types that are x86-64's own. */
#pragma once

struct pt_regs {
	__u64 r15, r14, r13, r12, bp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 orig_ax, ip, cs, flags, sp, ss;
};

struct bpf_perf_event_data {
	struct pt_regs regs;
	__u64 sample_period;
};

struct __attribute__((preserve_access_index)) thread_struct {
	unsigned long fsbase;
};
