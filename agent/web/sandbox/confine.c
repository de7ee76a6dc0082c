#include "agent/web/sandbox/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/audit.h>
#include <linux/capability.h>
#include <linux/filter.h>
#include <linux/landlock.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/vec.h"

#if defined(__x86_64__)
#define OUR_AUDIT_ARCH AUDIT_ARCH_X86_64
#elif defined(__aarch64__)
#define OUR_AUDIT_ARCH AUDIT_ARCH_AARCH64
#endif

/* None of these reaches a path, the network or another process. */
static const uint32_t harmless_calls[] = {
	SYS_read,	  SYS_readv,	   SYS_pread64,	      SYS_write,	SYS_writev,
	SYS_pwrite64,	  SYS_lseek,	   SYS_close,	      SYS_dup,		SYS_fstat,
	SYS_fstatfs,	  SYS_ftruncate,   SYS_fadvise64,     SYS_sendfile,	SYS_memfd_create,
	SYS_mmap,	  SYS_munmap,	   SYS_mremap,	      SYS_mprotect,	SYS_madvise,
	SYS_brk,	  SYS_futex,	   SYS_getrandom,     SYS_getpid,	SYS_gettid,
	SYS_getuid,	  SYS_geteuid,	   SYS_clock_gettime, SYS_gettimeofday, SYS_rt_sigprocmask,
	SYS_rt_sigreturn, SYS_sigaltstack, SYS_sysinfo,	      SYS_exit,		SYS_exit_group,
};

/* Landlock decides what these may open. */
static const uint32_t reading_calls[] = {SYS_openat,	 SYS_openat2,	SYS_newfstatat,
					 SYS_readlinkat, SYS_faccessat, SYS_getdents64,
					 SYS_statx};

typedef VEC(struct sock_filter) filter_vec;

static void load(filter_vec *filter, size_t offset)
{
	vec_push(filter, (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, (uint32_t)offset));
}

static void give(filter_vec *filter, uint32_t verdict)
{
	vec_push(filter, (struct sock_filter)BPF_STMT(BPF_RET | BPF_K, verdict));
}

static void allow(filter_vec *filter, uint32_t call)
{
	vec_push(filter, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1));
	give(filter, SECCOMP_RET_ALLOW);
}

/* Allows `call` when the bits `mask` of one argument equal `value`. */
static void allow_if(filter_vec *filter, uint32_t call, unsigned argument, uint32_t mask,
		     uint32_t value)
{
	enum { STEPS_TO_THE_END = 5 };

	vec_push(filter, (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0,
						      STEPS_TO_THE_END));
	load(filter, offsetof(struct seccomp_data, args) + argument * sizeof(uint64_t));
	vec_push(filter, (struct sock_filter)BPF_STMT(BPF_ALU | BPF_AND | BPF_K, mask));
	allow(filter, value);
	load(filter, offsetof(struct seccomp_data, nr));
}

static bool filter_calls(bool reads_files)
{
	SCOPED(vec_deinit) filter_vec filter = {0};

	load(&filter, offsetof(struct seccomp_data, arch));
	vec_push(&filter,
		 (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, OUR_AUDIT_ARCH, 1, 0));
	give(&filter, SECCOMP_RET_KILL_PROCESS);

	load(&filter, offsetof(struct seccomp_data, nr));
	for (size_t i = 0; i < ARRAY_SIZE(harmless_calls); i++)
		allow(&filter, harmless_calls[i]);
	allow_if(&filter, SYS_fcntl, 1, ~0U, F_GETFL);
	allow_if(&filter, SYS_fcntl, 1, ~0U, F_GETFD);
	allow_if(&filter, SYS_fcntl, 1, ~0U, F_DUPFD_CLOEXEC);

	allow_if(&filter, SYS_newfstatat, 3, AT_EMPTY_PATH, AT_EMPTY_PATH); /* glibc's fstat() */
	for (size_t i = 0; reads_files && i < ARRAY_SIZE(reading_calls); i++)
		allow(&filter, reading_calls[i]);
	give(&filter, SECCOMP_RET_ERRNO | EACCES);

	struct sock_fprog program = {(unsigned short)filter.count, filter.items};
	return prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program) == 0;
}

static bool read_only_under(const char *folder)
{
	struct landlock_ruleset_attr all_access = {2 * LANDLOCK_ACCESS_FS_MAKE_SYM - 1};
	AUTO(close) int root = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (root < 0)
		return false;

	AUTO(close)
	int rules = (int)syscall(SYS_landlock_create_ruleset, &all_access, sizeof(all_access), 0);
	struct landlock_path_beneath_attr reading = {
		LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR, root};

	return rules >= 0 &&
	       syscall(SYS_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &reading, 0) ==
		       0 &&
	       syscall(SYS_landlock_restrict_self, rules, 0) == 0;
}

static bool lower_limit(__rlimit_resource_t resource, rlim_t value)
{
	struct rlimit limit;

	return getrlimit(resource, &limit) == 0 &&
	       (limit.rlim_max <= value ||
		setrlimit(resource, &(struct rlimit){value, value}) == 0);
}

static bool limit_resources(void)
{
	/* Where memory runs out first for the whole service, the kernel should end us, not it. */
	AUTO(close) int score = open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC);
	if (score >= 0)
		dprintf(score, "1000");

#ifndef __SANITIZE_ADDRESS__ /* whose shadow memory is far larger */
	if (!lower_limit(RLIMIT_DATA, CONFINED_MEMORY_BYTES))
		return false;
#endif
	return lower_limit(RLIMIT_FSIZE, 2 * CONFINED_MEMORY_BYTES) && lower_limit(RLIMIT_CORE, 0);
}

static bool drop_privileges(void)
{
	struct account nobody = ACCOUNT_NOBODY;
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct none[_LINUX_CAPABILITY_U32S_3] = {0};

	if (geteuid() == 0 &&
	    (setgroups(0, NULL) < 0 || setgid(nobody.gid) < 0 || setuid(nobody.uid) < 0))
		return false;

	/* A change of user clears the signal that our parent asked for. */
	return syscall(SYS_capset, &header, none) == 0 &&
	       prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0;
}

struct error *confine_drop_powers(void)
{
	if (!limit_resources())
		return error_system(errno, "cannot limit the worker's memory");
	if (!drop_privileges())
		return error_system(errno, "cannot drop the worker's privileges");
	return NULL;
}

struct error *confine_seal(const char *readable_folder)
{
	tzset(); /* while the zone's file can be read */
	if (readable_folder && !read_only_under(readable_folder))
		return error_advise(
			error_system(errno, "cannot confine the worker to %s", readable_folder),
			"--upload-symfs needs Landlock, and a folder that any user can enter");
	if (!filter_calls(readable_folder))
		return error_system(errno, "cannot filter the worker's system calls");
	return NULL;
}
