#include <inttypes.h>
#include <linux/capability.h>
#include <sys/utsname.h>

#include "agent/capture/capture.h"
#include "agent/capture/cgroups.h"
#include "agent/capture/host.h"
#include "agent/doctor/doctor.h"
#include "base/subprocess.h"
#include "symbolize/kernel/kallsyms.h"

/* Prints `err` if there is one, and frees it; else the words for when all is well. */
PRINTF_LIKE(3, 4)
static bool report(const char *topic, struct error *err, const char *format, ...)
{
	AUTO(error_free) struct error *fault = err;
	AUTO(free) char *good = FORMATTED(format);

	printf("%-3s %-15s %s\n", fault ? "no" : "ok", topic, fault ? fault->text : good);
	return !fault;
}

/* Really starts it, on this process. */
static struct error *try_engine(enum capture_engine engine, enum profile_kind kind)
{
	struct capture_settings settings = {.engine = engine, .kind = kind};
	SCOPED(capture_target_deinit) struct capture_target target = {.awaits_exec = true};
	AUTO(capture_free) struct capture *capture = NULL;

	/* Insisting on BPF would load it on a kernel that it can lock up. */
	struct error *err = engine == ENGINE_BPF ? host_check_bpf(false) : NULL;
	vec_push(&target.pids, getpid());
	return err ? err : capture_start(&settings, &target, NULL, &capture);
}

static struct error *check_kernel_names(void)
{
	AUTO(kallsyms_free) struct kallsyms *symbols = NULL;

	return kallsyms_load("/proc/kallsyms", &symbols);
}

static struct error *check_other_users(void)
{
	if (host_has_capability(CAP_SYS_PTRACE))
		return NULL;
	return error_new(
		"their processes' files are out of reach; run with sudo or CAP_SYS_PTRACE");
}

static struct error *check_graphviz(void)
{
	SCOPED(subprocess_output_deinit) struct subprocess_output output = {0};
	struct subprocess_options options = {(const char *[]){"dot", "-V", NULL}};

	return error_advise(subprocess_run(&options, SPAN(""), 0, &output),
			    "install the package graphviz to draw them");
}

static void report_sysctls(void)
{
	static const char *const names[] = {"perf_event_paranoid", "perf_event_max_sample_rate",
					    "kptr_restrict"};

	printf("%-3s %-15s", "", "sysctls");
	for (size_t i = 0; i < ARRAY_SIZE(names); i++) {
		AUTO(free) char *path = xasprintf("kernel/%s", names[i]);
		int64_t value = host_sysctl(path, INT64_MIN);

		if (value != INT64_MIN)
			printf(" kernel.%s=%" PRId64, names[i], value);
	}
	putchar('\n');
}

bool doctor_report_host(void)
{
	struct utsname names = {0};
	uint64_t root_id;

	uname(&names);
	report("kernel", kernel_version_check(host_kernel_version(), false), "Linux %s",
	       names.release);
	report("BTF", host_check_btf(), "present");
	report("rights", host_check_bpf_rights(), "may load BPF");
	report("other users", check_other_users(), "their processes can be named");
	report_sysctls();

	bool has_bpf = report("BPF engine", try_engine(ENGINE_BPF, KIND_CPU), "loads and attaches");
	bool has_perf =
		report("perf engine", try_engine(ENGINE_PERF, KIND_CPU), "opens its events");
	report("--off-cpu",
	       has_bpf ? try_engine(ENGINE_BPF, KIND_OFF_CPU) : error_new("needs the BPF engine"),
	       "loads and attaches");
	report("--cgroup", cgroup_find_id("/", &root_id), "cgroup v2 is mounted");
	report("kernel names", check_kernel_names(), "/proc/kallsyms is readable");
	report("call graphs", check_graphviz(), "dot is installed");

	putchar('\n');
	if (has_bpf)
		puts("Captures use the BPF engine: whole stacks at any depth.");
	else if (has_perf && host_allows_cpu_events())
		puts("Captures use the perf engine: any process or the whole host, to 64 KiB of stack.");
	else if (has_perf)
		puts("Captures use the perf engine: your own processes, to 64 KiB of stack.");
	else
		puts("No engine can sample here. Converting files still works.");
	return has_bpf || has_perf;
}
