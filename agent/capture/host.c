#include "agent/capture/host.h"

#include <inttypes.h>
#include <linux/capability.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/buffer.h"
#include "base/quantity.h"

#define KERNEL_BTF "/sys/kernel/btf/vmlinux"
#define INITIAL_PID_NAMESPACE 0xeffffffcU /* PROC_PID_INIT_INO */

enum { SMALL_FILE = 65536, MOST_OPEN_PARANOIA = 2 };

/* Empty if it cannot be read. */
static struct span read_small_file(const char *path, struct buffer *buffer)
{
	error_free(buffer_read_file(buffer, path, SMALL_FILE));
	buffer_text(buffer);
	return span_trim(buffer_span(buffer));
}

static uint32_t parse_version(const char *text)
{
	uint32_t version = 0;

	for (int part = 0; part < 3; part++) {
		char *end;
		unsigned long number = strtoul(text, &end, 10);

		version = version * 1000 + (uint32_t)MIN(number, 999);
		text = *end == '.' ? end + 1 : "";
	}
	return version;
}

uint32_t kernel_version_parse(const char *release, const char *version, const char *signature)
{
	/* Both distributions keep the release's patch level at 0. */
	const char *debian = strstr(version, "Debian ");
	const char *ubuntu = strrchr(signature, ' ');
	uint32_t named = parse_version(release);
	uint32_t upstream = debian   ? parse_version(debian + strlen("Debian "))
			    : ubuntu ? parse_version(ubuntu + 1)
				     : 0;

	return upstream / 1000 == named / 1000 ? upstream : named;
}

struct error *kernel_version_check(uint32_t version, bool insist)
{
	/* With hardened usercopy, reading user memory in a perf interrupt can deadlock. */
	bool is_unsafe =
		(version >= KERNEL_VERSION_OF(5, 19, 0) && version < KERNEL_VERSION_OF(6, 1, 36)) ||
		(version >= KERNEL_VERSION_OF(6, 2, 0) && version < KERNEL_VERSION_OF(6, 3, 10));
	if (is_unsafe && !insist)
		return error_new(
			"Linux %u.%u.%u can lock up when BPF reads user memory; upgrade to 6.1.36, "
			"6.3.10 or 6.4, or if yours has the fix, pass --engine bpf",
			version / 1000000, version / 1000 % 1000, version % 1000);
	return NULL;
}

uint32_t host_kernel_version(void)
{
	SCOPED(buffer_deinit) struct buffer signature = {0};
	struct utsname names = {0};

	uname(&names);
	return kernel_version_parse(names.release, names.version,
				    read_small_file("/proc/version_signature", &signature).data);
}

struct error *host_check_btf(void)
{
	if (access(KERNEL_BTF, R_OK) == 0)
		return NULL;
	return error_new("the kernel has no BTF (" KERNEL_BTF "); use one built with "
			 "CONFIG_DEBUG_INFO_BTF=y, and in a container, mount /sys");
}

bool host_has_capability(unsigned capability)
{
	struct __user_cap_header_struct header = {.version = _LINUX_CAPABILITY_VERSION_3};
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = {0};

	syscall(SYS_capget, &header, sets);
	return sets[capability / 32].effective >> capability % 32 & 1;
}

struct error *host_check_bpf_rights(void)
{
	if (host_has_capability(CAP_SYS_ADMIN) ||
	    (host_has_capability(CAP_BPF) && host_has_capability(CAP_PERFMON)))
		return NULL;
	return error_new("no rights to load BPF; run with sudo, or with CAP_BPF and CAP_PERFMON");
}

struct error *host_check_bpf(bool insist)
{
	struct error *err = kernel_version_check(host_kernel_version(), insist);

	if (!err)
		err = host_check_btf();
	return err ? err : host_check_bpf_rights();
}

bool host_is_locked_down(void)
{
	SCOPED(buffer_deinit) struct buffer buffer = {0};

	return span_contains(read_small_file("/sys/kernel/security/lockdown", &buffer),
			     SPAN("[confidentiality]"));
}

bool host_allows_cpu_events(void)
{
	return host_has_capability(CAP_SYS_ADMIN) || host_has_capability(CAP_PERFMON) ||
	       host_sysctl("kernel/perf_event_paranoid", MOST_OPEN_PARANOIA) <= 0;
}

bool host_samples_have_cgroups(void)
{
	SCOPED(buffer_deinit) struct buffer buffer = {0};

	/* Samples carry the perf_event controller's cgroup, and v2 is hierarchy 0. */
	return host_kernel_version() >= KERNEL_VERSION_OF(5, 7, 0) &&
	       span_contains(read_small_file("/proc/cgroups", &buffer), SPAN("\nperf_event\t0\t"));
}

struct error *host_explain_perf_refusal(int code)
{
	int64_t paranoia = host_sysctl("kernel/perf_event_paranoid", 0);
	struct error *err = error_system(code, "cannot open a perf event");

	if (paranoia > MOST_OPEN_PARANOIA && !host_has_capability(CAP_SYS_ADMIN))
		return error_advise(err,
				    "kernel.perf_event_paranoid is %" PRId64 ": run with sudo, or "
				    "allow it with 'sudo sysctl kernel.perf_event_paranoid=2'",
				    paranoia);
	return error_advise(err, "only root may profile other users' processes: run with sudo, and "
				 "in a container, allow perf_event_open");
}

int64_t host_sysctl(const char *name, int64_t otherwise)
{
	SCOPED(buffer_deinit) struct buffer buffer = {0};
	AUTO(free) char *path = xasprintf("/proc/sys/%s", name);
	struct span text = read_small_file(path, &buffer);

	return text.size ? strtoll(text.data, NULL, 10) : otherwise;
}

void host_online_cpus(u32_vec *ret)
{
	SCOPED(buffer_deinit) struct buffer buffer = {0};
	struct span list = read_small_file("/sys/devices/system/cpu/online", &buffer);

	ret->count = 0;
	while (list.size) {
		struct span range = span_cut(&list, ',');
		uint64_t first = 0;
		uint64_t last;

		parse_decimal(span_cut(&range, '-'), &first);
		if (!parse_decimal(range, &last))
			last = first;
		for (; first <= last; first++)
			vec_push(ret, (uint32_t)first);
	}
	if (ret->count)
		return;
	for (long cpu = 0, count = sysconf(_SC_NPROCESSORS_ONLN); cpu < count; cpu++)
		vec_push(ret, (uint32_t)cpu);
}

uint32_t host_pid_namespace(void)
{
	struct stat status;

	if (stat("/proc/self/ns/pid", &status) < 0 || status.st_ino == INITIAL_PID_NAMESPACE)
		return 0;
	return (uint32_t)status.st_ino;
}
