/*
 * The bar for all hosts is the log's progress line. Those of the hosts are drawn below it, and the
 * cursor then goes back up, so that a message from any thread still replaces that line.
 */
#include "agent/gather/progress.h"

#include <sys/ioctl.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/log.h"

#define ERASE_BELOW "\033[J"
#define STOP_WRAPPING "\033[?7l"
#define RESUME_WRAPPING "\033[?7h"
#define FULL_BAR "========================"

enum { STEPS_PER_HOST = 100, STEPS_FOR_SAMPLING = 90 };
enum { BAR_WIDTH = sizeof(FULL_BAR) - 1, MOST_BARS = 16 };

enum stage { STAGE_WAITING, STAGE_WORKING, STAGE_DONE, STAGE_FAILED, STAGE_COUNT };

struct standing {
	enum stage stage;
	unsigned steps;
};

static struct standing standing_of(const struct progress *progress, size_t host)
{
	uint64_t since_ns = progress->hosts[host].sampling_since_ns;

	if (progress->hosts[host].is_done) {
		bool failed = progress->results[host].outcome == OUTCOME_FAILED;

		return (struct standing){failed ? STAGE_FAILED : STAGE_DONE, STEPS_PER_HOST};
	}
	if (!since_ns || !progress->duration_ns)
		return (struct standing){since_ns ? STAGE_WORKING : STAGE_WAITING};

	double share = (double)(monotonic_ns() - since_ns) / (double)progress->duration_ns;
	return (struct standing){STAGE_WORKING, (unsigned)(STEPS_FOR_SAMPLING * MIN(share, 1))};
}

static const char *stage_name(const struct progress *progress, enum stage stage)
{
	const char *working = progress->duration_ns ? "sampling" : "reading";

	return (const char *[STAGE_COUNT]){"waiting", working, "done", "failed"}[stage];
}

static void show_total(const struct progress *progress)
{
	SCOPED(buffer_deinit) struct buffer label = {0};
	size_t counts[STAGE_COUNT] = {0};
	uint64_t steps = 0;

	for (size_t host = 0; host < progress->count; host++) {
		struct standing standing = standing_of(progress, host);

		counts[standing.stage]++;
		steps += standing.steps;
	}
	for (enum stage stage = 0; stage < STAGE_COUNT; stage++)
		buffer_printf(&label, "%s%zu %s", stage ? ", " : "", counts[stage],
			      stage_name(progress, stage));
	log_progress_bar(buffer_text(&label), steps, STEPS_PER_HOST * progress->count);
}

/* The cursor cannot go back to a line that has scrolled away. */
static size_t room_for_bars(void)
{
	struct winsize window = {0};

	ioctl(STDERR_FILENO, TIOCGWINSZ, &window);
	return window.ws_row ? MIN(window.ws_row - 1U, MOST_BARS) : MOST_BARS;
}

/* When not all fit, those that have finished give way. */
static void show_hosts(const struct progress *progress)
{
	SCOPED(buffer_deinit) struct buffer text = {0};
	size_t room = room_for_bars();
	size_t shown = 0;

	for (size_t host = 0; host < progress->count && shown < room; host++) {
		struct standing standing = standing_of(progress, host);

		if (progress->count > room && standing.stage >= STAGE_DONE)
			continue;
		buffer_printf(&text, "\r\n[%-*.*s] %3u%% %s: %s", BAR_WIDTH,
			      (int)(standing.steps * BAR_WIDTH / STEPS_PER_HOST), FULL_BAR,
			      standing.steps, progress->results[host].host->name,
			      stage_name(progress, standing.stage));
		shown++;
	}
	if (shown)
		buffer_printf(&text, "\033[%zuA", shown);
	fprintf(stderr, ERASE_BELOW STOP_WRAPPING "%s" RESUME_WRAPPING "\r", buffer_text(&text));
}

void progress_show(const struct progress *progress)
{
	if (!log_shows_progress())
		return;
	show_total(progress);
	show_hosts(progress);
}

void progress_erase(void)
{
	log_progress_end();
	if (log_shows_progress())
		fputs(ERASE_BELOW, stderr);
}
