#include "agent/store/clock_steps.h"

#include <inttypes.h>
#include <sys/param.h>

#include "agent/store/index.h"
#include "agent/store/listing.h"
#include "base/log.h"
#include "base/quantity.h"
#include "base/timestamp.h"

/* Parts of --retain: the smallest step that matters, and the longest pause taken on trust. */
enum { SMALLEST_STEP_PARTS = 100, TRUSTED_PAUSE_PARTS = 7 };

enum { LARGEST_FILE_BYTES = 1 << 20 };

static char *file_path(const struct clock_steps *steps)
{
	return xasprintf("%s/" STORE_CLOCK_FILE, steps->dir);
}

/* Leaves `ret` empty if the kernel does not tell. */
static struct span read_boot_id(struct buffer *ret)
{
	error_free(buffer_read_file(ret, "/proc/sys/kernel/random/boot_id", LARGEST_FILE_BYTES));
	return span_trim(buffer_span(ret));
}

void clock_steps_init(struct clock_steps *steps, const char *dir, uint64_t retain_ns)
{
	*steps = (struct clock_steps){dir, retain_ns};

	AUTO(free) char *path = file_path(steps);
	SCOPED(buffer_deinit) struct buffer content = {0};
	SCOPED(buffer_deinit) struct buffer storage = {0};
	struct span boot_id = read_boot_id(&storage);

	if (store_file_size(path))
		error_free(buffer_read_file(&content, path, LARGEST_FILE_BYTES));
	for (struct span rest = buffer_span(&content); rest.size;) {
		struct span line = span_cut(&rest, '\n');
		struct span word = span_cut(&line, ' ');
		uint64_t first, second;

		if (!parse_decimal(span_cut(&line, ' '), &first) || !parse_decimal(line, &second))
			continue;
		if (span_equal(word, SPAN("skipped")) && first < second) {
			vec_push(&steps->spans, (struct skipped_span){first, second});
		} else if (word.size && span_equal(word, boot_id)) {
			steps->real_ns = first;
			steps->boot_ns = second;
		}
	}
}

void clock_steps_deinit(struct clock_steps *steps)
{
	vec_deinit(&steps->spans);
}

struct error *clock_steps_save(struct clock_steps *steps)
{
	if (steps->is_saved)
		return NULL;

	AUTO(free) char *path = file_path(steps);
	SCOPED(buffer_deinit) struct buffer content = {0};
	SCOPED(buffer_deinit) struct buffer storage = {0};
	struct span boot_id = read_boot_id(&storage);

	buffer_printf(&content, "%.*s %" PRIu64 " %" PRIu64 "\n", SPAN_ARG(boot_id), steps->real_ns,
		      steps->boot_ns);
	vec_foreach (span, &steps->spans)
		buffer_printf(&content, "skipped %" PRIu64 " %" PRIu64 "\n", span->from_ns,
			      span->to_ns);

	struct error *err = store_write_file(path, buffer_span(&content));
	steps->is_saved = !err;
	return err;
}

/* When the last stored interval that began by `now_ns` ended. 0 if there is none. */
static uint64_t last_end_ns(const char *dir, uint64_t now_ns)
{
	SCOPED(index_reader_deinit) struct index_reader index = {.dir = dir};
	SCOPED(vec_deinit) u64_vec days = {0};

	error_free(store_list_days(dir, &days));
	while (days.count) {
		SCOPED(vec_deinit) interval_name_vec names = {0};

		error_free(store_list_day(dir, days.items[--days.count], &names));
		while (names.count) {
			struct interval_name name = names.items[--names.count];
			struct index_entry entry;

			if (name.second > now_ns / NS_PER_SECOND)
				continue;

			AUTO(error_free) struct error *err = index_lookup(&index, name, &entry);
			if (!err)
				return entry.start_ns + entry.duration_ns;
		}
	}
	return 0;
}

/* The latest time that the wall clock can show without having stepped forward. */
static uint64_t expected_ns(const struct clock_steps *steps, uint64_t now_ns, uint64_t boot_ns,
			    uint64_t sampled_ns)
{
	bool is_same_boot = steps->boot_ns && steps->boot_ns <= boot_ns;
	uint64_t by_boot_ns =
		is_same_boot ? steps->real_ns + MAX(boot_ns - steps->boot_ns, sampled_ns) : 0;

	if (steps->has_observed)
		return by_boot_ns;

	uint64_t end_ns = last_end_ns(steps->dir, now_ns);
	if (!end_ns)
		return now_ns;
	return MAX(by_boot_ns, end_ns + sampled_ns +
				       (is_same_boot ? 0 : steps->retain_ns / TRUSTED_PAUSE_PARTS));
}

uint64_t clock_steps_cutoff_ns(const struct clock_steps *steps)
{
	uint64_t cutoff_ns = steps->real_ns - MIN(steps->real_ns, steps->retain_ns);

	for (size_t i = steps->spans.count; i && steps->spans.items[i - 1].to_ns > cutoff_ns; i--) {
		const struct skipped_span *span = &steps->spans.items[i - 1];

		cutoff_ns -= MIN(cutoff_ns, span->to_ns - span->from_ns);
	}
	return cutoff_ns;
}

/* Those that a step back has undone, and those before which everything is too old. */
static void forget_spans(struct clock_steps *steps)
{
	uint64_t cutoff_ns = clock_steps_cutoff_ns(steps);
	size_t kept = 0;

	vec_foreach (span, &steps->spans)
		if (span->to_ns > cutoff_ns && span->to_ns > span->from_ns)
			steps->spans.items[kept++] = *span;
	steps->spans.count = kept;
}

void clock_steps_observe(struct clock_steps *steps, uint64_t now_ns, uint64_t sampled_ns)
{
	uint64_t boot_ns = clock_ns(CLOCK_BOOTTIME);
	uint64_t due_ns = expected_ns(steps, now_ns, boot_ns, sampled_ns);
	uint64_t smallest_ns = MAX(steps->retain_ns / SMALLEST_STEP_PARTS, NS_PER_SECOND);

	vec_foreach (span, &steps->spans)
		span->to_ns = MAX(span->from_ns, MIN(span->to_ns, now_ns));
	if (now_ns > due_ns + smallest_ns) {
		vec_push(&steps->spans, (struct skipped_span){due_ns, now_ns});
		log_note("the clock may have stepped: the time from %s to %s does not count toward "
			 "--retain",
			 format_timestamp_utc(due_ns).text, format_timestamp_utc(now_ns).text);
	}
	steps->is_saved &= MAX(now_ns, due_ns) - MIN(now_ns, due_ns) <= smallest_ns;
	steps->has_observed = true;
	steps->real_ns = now_ns;
	steps->boot_ns = boot_ns;
	forget_spans(steps);
}
