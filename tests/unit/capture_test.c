/* The parts of a capture that need no kernel. */
#include "tests/unit/unit.h"

#include "agent/capture/bpf_engine/counts.h"
#include "agent/capture/bpf_engine/page_mirror.h"
#include "agent/capture/cgroups.h"
#include "agent/capture/host.h"
#include "agent/capture/pod_names.h"
#include "base/interner.h"
#include "bpf/shared/sampler.h"

#define ID "0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef"

static void the_patch_level_comes_from_where_a_distribution_hides_it(void **state)
{
	assert_int_equal(kernel_version_parse("6.1.0-9-amd64", "#1 SMP Debian 6.1.27-1 (2023)", ""),
			 KERNEL_VERSION_OF(6, 1, 27));
	assert_int_equal(kernel_version_parse("6.2.0-39-generic", "#40-Ubuntu SMP",
					      "Ubuntu 6.2.0-39.40-generic 6.2.16"),
			 KERNEL_VERSION_OF(6, 2, 16));
	assert_int_equal(kernel_version_parse("6.10-rc1", "#1 SMP", ""),
			 KERNEL_VERSION_OF(6, 10, 0));
}

static void kernels_that_can_lock_up_are_refused_unless_we_insist(void **state)
{
	static const uint32_t unsafe[] = {KERNEL_VERSION_OF(6, 1, 35), KERNEL_VERSION_OF(6, 2, 16),
					  KERNEL_VERSION_OF(6, 3, 9)};
	static const uint32_t safe[] = {KERNEL_VERSION_OF(6, 1, 36), KERNEL_VERSION_OF(6, 3, 10),
					KERNEL_VERSION_OF(6, 4, 0)};

	for (size_t i = 0; i < ARRAY_SIZE(unsafe); i++) {
		assert_fails(kernel_version_check(unsafe[i], false), "can lock up");
		assert_ok(kernel_version_check(unsafe[i], true));
		assert_ok(kernel_version_check(safe[i], false));
	}
	assert_fails(kernel_version_check(KERNEL_VERSION_OF(5, 19, 0), false), "can lock up");
	assert_ok(kernel_version_check(KERNEL_VERSION_OF(5, 14, 0), false));
}

static void cgroup_paths_give_unit_container_and_pod(void **state)
{
	static const char *const cases[][4] = {
		{"/", "", "", ""},
		{"/system.slice/nginx.service", "nginx.service", "", ""},
		{"/user.slice/user@1.service/app.slice/vim.scope", "vim.scope", "", ""},
		{"/system.slice/docker-" ID ".scope", "docker-" ID ".scope", ID, ""},
		{"/docker/" ID, "", ID, ""},
		{"/machine.slice/libpod-conmon-" ID ".scope", "libpod-conmon-" ID ".scope", "", ""},
		{"/lxc.payload.web/init.scope", "init.scope", "web", ""},
		{"/kubepods/burstable/pod11111111-2222-3333-4444-555555555555/" ID, "", ID,
		 "11111111-2222-3333-4444-555555555555"},
		{"/kubepods.slice/kubepods-burstable-pod11111111_2222_3333_4444_555555555555.slice/"
		 "cri-containerd-" ID ".scope",
		 "cri-containerd-" ID ".scope", ID, "11111111_2222_3333_4444_555555555555"},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		struct cgroup_labels labels = cgroup_labels_of(span_of(cases[i][0]));

		assert_span(labels.unit, cases[i][1]);
		assert_span(labels.container, cases[i][2]);
		assert_span(labels.pod, cases[i][3]);
	}
}

static void a_v1_path_is_taken_where_it_tells_more(void **state)
{
	static const char *const cases[][2] = {
		{"2:cpu:/\n1:name=systemd:/system.slice/a.service\n", "/system.slice/a.service"},
		{"2:pids:/user@1.service\n1:name=systemd:/user@1.service/a.scope\n0::/\n",
		 "/user@1.service/a.scope"},
		{"2:cpu,cpuacct:/docker/" ID "\n0::/system.slice/containerd.service\n",
		 "/docker/" ID},
		{"1:name=systemd:/a.service\n0::/a.service\n", ""},
		{"1:memory:/jobs\n0::/mine\n", ""},
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++)
		assert_span(cgroup_v1_path(span_of(cases[i][0])), cases[i][1]);
}

#define LONG "a-name-that-is-so-long-that-the-hash-is-cut-in-halves"

static void a_workload_is_a_pod_less_what_its_controller_added(void **state)
{
	static const char *const cases[][2] = {
		{"shop_cart-7d9f8b6c5d-x9k2l_1-2", "cart"},
		{"kube-system_kube-proxy-x9k2l_1-2", "kube-proxy"},
		{"shop_db-12_1-2", "db"},
		{"shop_backup-29012340-x9k2l_1-2", "backup"},
		{"shop_nginx-proxy_1-2", "nginx-proxy"},
		{"shop_web-2-x9k2l_1-2", "web-2"},
		{"shop_" LONG "-7d9fx9k2l_1-2", LONG},
		{"kube-system_etcd-ip-10-0-0-1_12ab", "etcd-ip-10-0-0-1"},
	};
	struct pod_names names;

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		assert_true(pod_names_of_folder(span_of(cases[i][0]), &names));
		assert_span(names.workload, cases[i][1]);
	}
	assert_false(pod_names_of_folder(SPAN("shop_a\033b_1-2"), &names));
	assert_false(pod_names_of_folder(SPAN("1-2"), &names));
}

static void a_link_names_its_container_while_enough_of_the_id_is_left(void **state)
{
	for (int size = 1; size <= 253; size++) {
		AUTO(free) char *whole = xasprintf("%0*d_shop_web-app-" ID, size, 0);
		AUTO(free) char *entry = xasprintf("%.251s.log", whole);
		struct pod_names names;
		bool is_known = pod_names_of_link(span_of(entry), &names);

		assert_int_equal(is_known, size <= 225);
		if (is_known) {
			assert_span(names.container, "web-app");
			assert_span(names.key, "0123456789ab");
		}
	}
}

static void mirrored_pages_come_out_as_they_went_in(void **state)
{
	SCOPED(page_mirror_clear) struct page_mirror mirror = {0};
	struct page_mirror_keys keys = {0};
	struct memory_piece piece = {0};
	uint64_t seed = 3;
	size_t shortened = 0;

	for (int i = 0; i < 20000; i++) {
		piece.header.address =
			random_below(&seed, (size_t)3 * MIRRORED_PAGES) * SMALLEST_PAGE_SIZE;
		piece.bytes[SMALLEST_PAGE_SIZE - 1] = (uint8_t)random_below(&seed, 3);

		struct span queued = page_mirror_shorten(&keys, SPAN_OF_OBJECT(piece));
		shortened += queued.size < sizeof(piece);
		assert_true(span_equal(page_mirror_restore(&mirror, queued),
				       SPAN_OF_OBJECT(piece.bytes)));
	}
	assert_in_range(shortened, 3000, 9000);
}

static void a_wait_is_remembered_only_while_it_is_open(void **state)
{
	static struct capture_settings settings;
	static struct recorder recorder = {.settings = &settings};
	static struct sent_stacks stacks;
	SCOPED(counts_deinit) struct counts counts = {&recorder, &stacks};

	/* Too short to make a sample. */
	struct count_message wait = {{.blocked_since_ns = 1, .kind = KIND_OFF_CPU}, {.amount = 1}};
	for (uint32_t epoch = 0; epoch < 60; epoch++) {
		if (epoch < 40)
			counts_take_open_wait(&counts, &wait);
		wait.value.amount = 0; /* as between cuts */
		counts_take_epoch(&counts, &(struct epoch_message){epoch, epoch + 1});
		if (epoch < 44)
			assert_int_equal(counts.credited.count + counts.unconfirmed.count, 1);
	}
	assert_int_equal(counts.credited.count + counts.unconfirmed.count, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_wait_is_remembered_only_while_it_is_open),
		cmocka_unit_test(the_patch_level_comes_from_where_a_distribution_hides_it),
		cmocka_unit_test(kernels_that_can_lock_up_are_refused_unless_we_insist),
		cmocka_unit_test(cgroup_paths_give_unit_container_and_pod),
		cmocka_unit_test(a_v1_path_is_taken_where_it_tells_more),
		cmocka_unit_test(a_workload_is_a_pod_less_what_its_controller_added),
		cmocka_unit_test(a_link_names_its_container_while_enough_of_the_id_is_left),
		cmocka_unit_test(mirrored_pages_come_out_as_they_went_in),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
