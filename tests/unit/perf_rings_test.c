/* A real ring of one page, which the records of this thread's renamings overflow. */
#include <errno.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "agent/capture/event.h"
#include "agent/capture/perf_rings.h"
#include "tests/unit/unit.h"

enum { OVERFLOW = 10000 };

struct scene {
	struct event event;
	struct perf_rings rings;
	uint64_t written, read, lost;
};

static int open_event(const struct scene *scene)
{
	int fd = (int)syscall(SYS_perf_event_open, &scene->event.attr, 0, -1, -1, 0UL);

	if (fd < 0 && (errno == EACCES || errno == EPERM))
		skip_because("needs the right to open perf events");
	assert_true(fd >= 0);
	return fd;
}

/* With one guest. */
static void start(struct scene *scene)
{
	assert_ok(event_choose(&(struct capture_settings){0}, &scene->event));
	scene->event = event_of_side_band(&scene->event);
	scene->event.attr.mmap = scene->event.attr.mmap2 = false;
	assert_ok(perf_rings_add(&scene->rings, open_event(scene), 0, 0, -1));
	assert_ok(perf_ring_add_guest(scene->rings.rings.items, open_event(scene)));
}

static void rename_thread(struct scene *scene, unsigned times)
{
	scene->written += times * (1 + scene->rings.rings.items->guests.count);
	while (times--)
		prctl(PR_SET_NAME, "kiln");
}

static void count_record(void *context, const struct perf_record *record, struct span bytes)
{
	struct scene *scene = context;

	scene->read += record->type == PERF_RECORD_COMM;
	scene->lost += record->type == PERF_RECORD_LOST ? record->lost : 0;
}

static void read_records(struct scene *scene)
{
	perf_rings_read(&scene->rings, &scene->event.attr, count_record, scene);
}

static void assert_balance(struct scene *scene)
{
	read_records(scene);
	perf_rings_find_losses(&scene->rings, count_record, scene);
	assert_int_equal(scene->read + scene->lost, scene->written);
}

static void a_loss_is_counted_once_whether_or_not_a_record_follows(void **state)
{
	struct scene scene = {0};

	start(&scene);
	rename_thread(&scene, OVERFLOW);
	assert_balance(&scene);
	assert_true(scene.read && scene.lost);
	rename_thread(&scene, 1);
	assert_balance(&scene);

	/* Here the kernel tells of it before we ask. */
	rename_thread(&scene, OVERFLOW);
	read_records(&scene);
	rename_thread(&scene, 1);
	assert_balance(&scene);
	perf_rings_deinit(&scene.rings);
}

static void the_losses_of_a_closed_guest_stay_counted(void **state)
{
	struct scene scene = {0};

	start(&scene);
	rename_thread(&scene, OVERFLOW);
	perf_ring_close_guests(scene.rings.rings.items, 0);
	assert_balance(&scene);
	rename_thread(&scene, OVERFLOW);
	assert_balance(&scene);
	perf_rings_deinit(&scene.rings);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_loss_is_counted_once_whether_or_not_a_record_follows),
		cmocka_unit_test(the_losses_of_a_closed_guest_stay_counted),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}
