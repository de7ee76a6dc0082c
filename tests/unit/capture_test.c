/* The parts of a capture that need no kernel. */
#include "tests/unit/unit.h"

#include "agent/capture/bpf_engine/page_mirror.h"
#include "agent/capture/cgroups.h"
#include "agent/capture/host.h"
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

static void mirrored_pages_come_out_as_they_went_in(void **state)
{
	SCOPED(page_mirror_clear) struct page_mirror mirror = {0};
	struct page_mirror_keys keys = {0};
	struct memory_piece piece = {0};
	uint64_t seed = 3;
	size_t shortened = 0;

	for (int i = 0; i < 20000; i++) {
		piece.header.address =
			random_below(&seed, (size_t)3 * MIRRORED_PAGES) * ARCH_PAGE_SIZE;
		piece.bytes[ARCH_PAGE_SIZE - 1] = (uint8_t)random_below(&seed, 3);

		struct span queued = page_mirror_shorten(&keys, SPAN_OF_OBJECT(piece));
		shortened += queued.size < sizeof(piece);
		assert_true(span_equal(page_mirror_restore(&mirror, queued),
				       SPAN_OF_OBJECT(piece.bytes)));
	}
	assert_in_range(shortened, 3000, 9000);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_patch_level_comes_from_where_a_distribution_hides_it),
		cmocka_unit_test(kernels_that_can_lock_up_are_refused_unless_we_insist),
		cmocka_unit_test(cgroup_paths_give_unit_container_and_pod),
		cmocka_unit_test(mirrored_pages_come_out_as_they_went_in),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
