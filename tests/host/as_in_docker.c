/*
 * usage: as_in_docker COMMAND [ARG...]
 * Runs a command with Docker's default capabilities, and refuses the system calls that matter to
 * a profiler as Docker's default seccomp profile does.
 */
#include <errno.h>
#include <linux/capability.h>
#include <sched.h>
#include <seccomp.h>
#include <stdint.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <unistd.h>

static const uint64_t kept_capabilities =
	1U << CAP_CHOWN | 1U << CAP_DAC_OVERRIDE | 1U << CAP_FOWNER | 1U << CAP_FSETID |
	1U << CAP_KILL | 1U << CAP_SETGID | 1U << CAP_SETUID | 1U << CAP_SETPCAP |
	1U << CAP_NET_BIND_SERVICE | 1U << CAP_NET_RAW | 1U << CAP_SYS_CHROOT | 1U << CAP_MKNOD |
	1U << CAP_AUDIT_WRITE | 1U << CAP_SETFCAP;

static const int refused_calls[] = {
	SCMP_SYS(bpf),	 SCMP_SYS(perf_event_open), SCMP_SYS(unshare),	  SCMP_SYS(setns),
	SCMP_SYS(mount), SCMP_SYS(umount2),	    SCMP_SYS(pivot_root),
};

static const uint64_t refused_clone_flags[] = {CLONE_NEWNS, CLONE_NEWUSER, CLONE_NEWPID,
					       CLONE_NEWNET};

static int load_filter(void)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);
	int failed = seccomp_rule_add(filter, SCMP_ACT_ERRNO(ENOSYS), SCMP_SYS(clone3), 0);

	for (size_t i = 0; i < sizeof(refused_calls) / sizeof(*refused_calls); i++)
		failed |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), refused_calls[i], 0);
	for (size_t i = 0; i < sizeof(refused_clone_flags) / sizeof(*refused_clone_flags); i++) {
		uint64_t flag = refused_clone_flags[i];

		failed |= seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(clone), 1,
					   SCMP_A0(SCMP_CMP_MASKED_EQ, flag, flag));
	}
	return failed || seccomp_load(filter);
}

int main(int argc, char **argv)
{
	/* Root gets its bounding set at exec. Other users cannot drop any, and have none. */
	for (unsigned long capability = 0; capability < 64; capability++)
		if (!(kept_capabilities >> capability & 1))
			prctl(PR_CAPBSET_DROP, capability, 0, 0, 0);

	if (argc > 1 && !load_filter())
		execvp(argv[1], argv + 1);
	perror("as_in_docker");
	return 125;
}
