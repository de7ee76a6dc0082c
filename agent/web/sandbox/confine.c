#include "agent/web/sandbox/confine.h"

#include <errno.h>
#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/landlock.h>
#include <seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <time.h>

#include "base/shared_library.h"

#define SECCOMP_FUNCTIONS(X)                                                                       \
	X(seccomp_attr_set)                                                                        \
	X(seccomp_init)                                                                            \
	X(seccomp_load)                                                                            \
	X(seccomp_release)                                                                         \
	X(seccomp_rule_add_array)

static struct {
	SECCOMP_FUNCTIONS(SHARED_POINTER)
} lib;

static struct shared_library libseccomp = {
	"libseccomp.so.2",
	"libseccomp2",
	(const struct shared_function[]){SECCOMP_FUNCTIONS(SHARED_FUNCTION){0}},
};

/* None of these reaches a path, the network or another process. */
static const int harmless_calls[] = {
	SYS_read,	  SYS_readv,	   SYS_pread64,	      SYS_write,	SYS_writev,
	SYS_pwrite64,	  SYS_lseek,	   SYS_close,	      SYS_dup,		SYS_fstat,
	SYS_fstatfs,	  SYS_ftruncate,   SYS_fadvise64,     SYS_sendfile,	SYS_memfd_create,
	SYS_mmap,	  SYS_munmap,	   SYS_mremap,	      SYS_mprotect,	SYS_madvise,
	SYS_brk,	  SYS_futex,	   SYS_getrandom,     SYS_getpid,	SYS_gettid,
	SYS_getuid,	  SYS_geteuid,	   SYS_clock_gettime, SYS_gettimeofday, SYS_rt_sigprocmask,
	SYS_rt_sigreturn, SYS_sigaltstack, SYS_sysinfo,	      SYS_exit,		SYS_exit_group,
};

enum file_access {
	FILES_NONE,
	FILES_BY_LANDLOCK,
	FILES_READ_ONLY, /* judged by openat()'s flags */
};

/* Linux 6.2 added it, after our headers. */
#define LANDLOCK_TRUNCATE (UINT64_C(1) << 14)

#define WRITING_FLAGS (O_ACCMODE | O_CREAT | O_TRUNC | (O_TMPFILE & ~O_DIRECTORY))

static const int looking_calls[] = {SYS_newfstatat, SYS_readlinkat, SYS_faccessat, SYS_getdents64,
				    SYS_statx};

/* These are harmless when one argument, under a mask, has the value given. */
static const struct {
	int call;
	struct scmp_arg_cmp condition;
} limited_calls[] = {
	{SYS_fcntl, {1, SCMP_CMP_MASKED_EQ, UINT32_MAX, F_GETFL}},
	{SYS_fcntl, {1, SCMP_CMP_MASKED_EQ, UINT32_MAX, F_GETFD}},
	{SYS_fcntl, {1, SCMP_CMP_MASKED_EQ, UINT32_MAX, F_DUPFD_CLOEXEC}},
	/* glibc's fstat() */
	{SYS_newfstatat, {3, SCMP_CMP_MASKED_EQ, AT_EMPTY_PATH, AT_EMPTY_PATH}},
};

static int allow(scmp_filter_ctx filter, int call, const struct scmp_arg_cmp *condition)
{
	return lib.seccomp_rule_add_array(filter, SCMP_ACT_ALLOW, call, condition != NULL,
					  condition);
}

static int allow_opening(scmp_filter_ctx filter, enum file_access access)
{
	if (access == FILES_BY_LANDLOCK)
		return allow(filter, SYS_openat, NULL) ?: allow(filter, __NR_openat2, NULL);

	/* A filter cannot see openat2()'s flags. Its callers do without it where it is missing. */
	return allow(filter, SYS_openat,
		     &(struct scmp_arg_cmp){2, SCMP_CMP_MASKED_EQ, WRITING_FLAGS, O_RDONLY})
		       ?: lib.seccomp_rule_add_array(filter, SCMP_ACT_ERRNO(ENOSYS), __NR_openat2,
						     0, NULL);
}

/* Returns 0 or a negative errno, as libseccomp does. */
static int filter_calls(enum file_access access)
{
	scmp_filter_ctx filter = lib.seccomp_init(SCMP_ACT_ERRNO(EACCES));

	if (!filter)
		return -EINVAL;

	int result = lib.seccomp_attr_set(filter, SCMP_FLTATR_ACT_BADARCH, SCMP_ACT_KILL_PROCESS);
	for (size_t i = 0; !result && i < ARRAY_SIZE(harmless_calls); i++)
		result = allow(filter, harmless_calls[i], NULL);
	for (size_t i = 0; !result && i < ARRAY_SIZE(limited_calls); i++)
		result = allow(filter, limited_calls[i].call, &limited_calls[i].condition);
	for (size_t i = 0; !result && access && i < ARRAY_SIZE(looking_calls); i++)
		result = allow(filter, looking_calls[i], NULL);
	if (!result && access)
		result = allow_opening(filter, access);
	if (!result)
		result = lib.seccomp_load(filter);
	lib.seccomp_release(filter);
	return result;
}

static bool read_only_under(const char *folder, uint64_t also_denied)
{
	struct landlock_ruleset_attr all_access = {(2 * LANDLOCK_ACCESS_FS_MAKE_SYM - 1) |
						   also_denied};
	AUTO(close) int root = open(folder, O_PATH | O_DIRECTORY | O_CLOEXEC);
	if (root < 0)
		return false;

	AUTO(close)
	int rules = (int)syscall(__NR_landlock_create_ruleset, &all_access, sizeof(all_access), 0);
	struct landlock_path_beneath_attr reading = {
		LANDLOCK_ACCESS_FS_READ_FILE | LANDLOCK_ACCESS_FS_READ_DIR, root};

	return rules >= 0 &&
	       syscall(__NR_landlock_add_rule, rules, LANDLOCK_RULE_PATH_BENEATH, &reading, 0) ==
		       0 &&
	       syscall(__NR_landlock_restrict_self, rules, 0) == 0;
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

static bool drop_privileges(bool keeps_read_access)
{
	struct account nobody = ACCOUNT_NOBODY;
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct held[_LINUX_CAPABILITY_U32S_3] = {0};
	struct __user_cap_data_struct kept[_LINUX_CAPABILITY_U32S_3] = {0};

	if (keeps_read_access &&
	    (syscall(SYS_capget, &header, held) < 0 || prctl(PR_SET_KEEPCAPS, 1, 0, 0, 0) < 0))
		return false;

	/* A container's root often has only the second, whose power to write the seal takes away.
	 */
	kept->permitted = kept->effective =
		(held->effective & CAP_TO_MASK(CAP_DAC_READ_SEARCH))
			?: (held->effective & CAP_TO_MASK(CAP_DAC_OVERRIDE));

	if (geteuid() == 0 &&
	    (setgroups(0, NULL) < 0 || setgid(nobody.gid) < 0 || setuid(nobody.uid) < 0))
		return false;

	/* A change of user clears the signal that our parent asked for. */
	return syscall(SYS_capset, &header, kept) == 0 &&
	       prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 && prctl(PR_SET_PDEATHSIG, SIGKILL) == 0;
}

struct error *confine_drop_powers(bool keeps_read_access)
{
	if (!limit_resources())
		return error_system(errno, "cannot limit the worker's memory");
	if (!drop_privileges(keeps_read_access))
		return error_system(errno, "cannot drop the worker's privileges");
	return NULL;
}

/* Reads what will be needed, while files can be read. */
static struct error *prepare(void)
{
	tzset();
	return error_wrap(shared_library_load(&libseccomp), "cannot confine the worker");
}

static struct error *seal(enum file_access access)
{
	int result = filter_calls(access);

	return result ? error_system(-result, "cannot filter the worker's system calls") : NULL;
}

struct error *confine_seal(const char *readable_folder)
{
	struct error *err = prepare();

	if (err)
		return err;
	if (readable_folder && !read_only_under(readable_folder, 0))
		return error_advise(
			error_system(errno, "cannot confine the worker to %s", readable_folder),
			"--upload-symfs needs Landlock, and a folder that any user can enter");
	return seal(readable_folder ? FILES_BY_LANDLOCK : FILES_NONE);
}

struct error *confine_seal_reader(void)
{
	return prepare()
		       ?: seal(read_only_under("/", LANDLOCK_TRUNCATE) ? FILES_BY_LANDLOCK
								       : FILES_READ_ONLY);
}
