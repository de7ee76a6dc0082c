/* What this machine allows: its kernel, our rights, its CPUs. `doctor` reports the same checks. */
#pragma once

#include <stdbool.h>

#include "base/error.h"
#include "base/vec.h"

#define KERNEL_VERSION_OF(major, minor, patch) ((major)*1000000U + (minor)*1000U + (patch))

/* The upstream version, from uname's release and version and from Ubuntu's signature (or ""). */
uint32_t kernel_version_parse(const char *release, const char *version, const char *signature);

/* Unless we insist, refuses a kernel that BPF can lock up. Whether it is too old, loading tells. */
struct error *kernel_version_check(uint32_t version, bool insist);

uint32_t host_kernel_version(void);
struct error *host_check_btf(void);
struct error *host_check_bpf_rights(void);
bool host_has_capability(unsigned capability);

/* All three of the checks above. */
struct error *host_check_bpf(bool insist);

/* Whether lockdown keeps BPF from reading the kernel's memory. */
bool host_is_locked_down(void);

/* Whether we may open perf events on whole CPUs. */
bool host_allows_cpu_events(void);

/* Whether PERF_SAMPLE_CGROUP gives ids of cgroup v2. */
bool host_samples_have_cgroups(void);

/* Why perf_event_open() said EACCES or EPERM, with the remedy. */
struct error *host_explain_perf_refusal(int code);

/* The number in /proc/sys/NAME, or `otherwise`. */
int64_t host_sysctl(const char *name, int64_t otherwise);

/* Replaces the content of `ret`. CPUs may be numbered with gaps. */
void host_online_cpus(u32_vec *ret);

/* The inode of our pid namespace, or 0 for the initial one. */
uint32_t host_pid_namespace(void);
