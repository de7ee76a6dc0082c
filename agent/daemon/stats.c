#include "agent/daemon/stats.h"

#include <inttypes.h>
#include <sys/param.h>

#include "base/clock.h"
#include "base/locked.h"
#include "base/timestamp.h"
#include "profile/summary.h"
#include "symbolize/budget.h"
#include "symbolize/target/proc.h"
#include "symbolize/unwind/table_cache.h"

void stats_init(struct daemon_stats *stats)
{
	*stats = (struct daemon_stats){
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.line_ns = monotonic_ns(),
		.line_cost_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID),
	};
}

static uint64_t resident_bytes(void)
{
	SCOPED(buffer_deinit) struct buffer statm = {0};
	uint64_t pages = 0;

	struct span rest = process_read(getpid(), "statm", &statm);
	span_cut(&rest, ' ');
	parse_decimal(span_cut(&rest, ' '), &pages);
	return pages * (uint64_t)getpagesize();
}

static void describe_cost(struct daemon_stats *stats, struct capture_status status,
			  struct buffer *out)
{
	uint64_t now_ns = monotonic_ns();
	uint64_t cost_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID) + status.bpf_ns;
	double machine_ns =
		(double)MAX(now_ns - stats->line_ns, 1) * (double)sysconf(_SC_NPROCESSORS_ONLN);

	buffer_printf(out, "; cost %.2f%% of all CPUs, %s",
		      100 * (double)(cost_ns - stats->line_cost_ns) / machine_ns,
		      format_size(resident_bytes() + status.map_bytes).text);
	stats->line_ns = now_ns;
	stats->line_cost_ns = cost_ns;
}

void stats_add_interval(struct daemon_stats *stats, const struct kind_profiles *interval,
			struct capture_status status, struct store_counts store, struct buffer *out)
{
	const struct profile *cpu = interval->of[KIND_CPU];
	struct summary summary = profile_summary(cpu);
	LOCKED(&stats->lock);

	stats->last_end_ns = cpu->start_ns + cpu->duration_ns;
	for (enum profile_kind kind = 0; kind < KIND_COUNT; kind++)
		for (enum loss loss = 0; interval->of[kind] && loss < LOSS_COUNT; loss++)
			stats->losses[loss] += interval->of[kind]->losses[loss];
	stats->lost += summary.lost;
	stats->truncated += summary.truncated;
	stats->store = store;

	buffer_printf(out, "%s: ", format_timestamp_utc(cpu->start_ns).text);
	profile_describe(cpu, out);
	for (enum profile_kind kind = KIND_CPU + 1; kind < KIND_COUNT; kind++) {
		const struct profile *profile = interval->of[kind];

		if (!profile)
			continue;
		buffer_printf(out, "; %s %s, ",
			      format_duration(profile->total * kinds[kind].ns_per_value).text,
			      kinds[kind].spent);
		profile_describe_losses(profile, out);
	}
	describe_cost(stats, status, out);
	if (store.waiting_intervals)
		buffer_add(out, SPAN("; held in memory"));
}

void stats_set_store(struct daemon_stats *stats, struct store_counts store)
{
	LOCKED(&stats->lock);

	stats->store = store;
}

void stats_describe(struct daemon_stats *stats, struct capture_status status, struct buffer *out)
{
	LOCKED(&stats->lock);
	const struct store_counts *store = &stats->store;

	buffer_printf(
		out, "%s samples taken, %s stored in %s interval%s, %s lost",
		format_count(status.samples).text, format_count(store->samples).text,
		format_count(store->intervals).text, plural(store->intervals),
		format_count(stats->lost + store->dropped_samples + store->waiting_samples).text);
}

static void add_head(struct buffer *out, const char *name, const char *help)
{
	buffer_printf(out, "# HELP flameagent_%s %s\n# TYPE flameagent_%s %s\n", name, help, name,
		      span_ends_with(span_of(name), SPAN("_total")) ? "counter" : "gauge");
}

static void add_count(struct buffer *out, const char *name, const char *help, uint64_t value)
{
	add_head(out, name, help);
	buffer_printf(out, "flameagent_%s %" PRIu64 "\n", name, value);
}

static void add_seconds(struct buffer *out, const char *name, const char *help, uint64_t ns)
{
	add_head(out, name, help);
	buffer_printf(out, "flameagent_%s %.6f\n", name, (double)ns / NS_PER_SECOND);
}

void stats_add_metrics(struct daemon_stats *stats, struct capture_status status, struct buffer *out)
{
	uint64_t resident = resident_bytes();
	LOCKED(&stats->lock);
	const struct store_counts *store = &stats->store;

	add_count(out, "samples_taken_total", "Samples taken, the open interval's included.",
		  status.samples);
	add_count(out, "samples_stored_total", "Samples written to the store.", store->samples);
	add_count(out, "samples_lost_total", "Samples of closed intervals that will not be stored.",
		  stats->lost + store->dropped_samples);
	add_count(out, "samples_truncated_total", "Samples whose stack is incomplete.",
		  stats->truncated);
	add_head(out, "losses_total", "What was dropped or estimated while sampling, by kind.");
	for (enum loss loss = 0; loss < LOSS_COUNT; loss++)
		buffer_printf(out, "flameagent_losses_total{kind=\"%s\"} %" PRIu64 "\n",
			      loss_key(loss), stats->losses[loss]);

	add_count(out, "intervals_stored_total", "Intervals written.", store->intervals);
	add_count(out, "intervals_waiting", "Intervals held in memory until the disk recovers.",
		  store->waiting_intervals);
	add_count(out, "intervals_dropped_total", "Intervals that could wait no longer.",
		  store->dropped_intervals);
	add_seconds(out, "last_interval_end_timestamp_seconds", "When the last interval ended.",
		    stats->last_end_ns);
	add_count(out, "store_write_failures_total", "Failed changes to the store.",
		  store->failed_writes);
	add_count(out, "store_bytes", "The size that --max-size bounds.", store->used_bytes);
	add_count(out, "store_max_bytes", "The value of --max-size.", store->max_bytes);
	add_count(out, "store_derived_files_removed_total", "Derived files removed for --max-size.",
		  store->size_losses.derived_files);
	add_count(out, "store_intervals_untimed_total",
		  "Intervals that lost their sample times for --max-size.",
		  store->size_losses.untimed_intervals);
	add_count(out, "store_intervals_aged_total", "Intervals aged for --max-size.",
		  store->size_losses.aged_intervals);
	add_count(out, "store_intervals_removed_total", "Intervals removed for --max-size.",
		  store->size_losses.removed_intervals);

	add_seconds(out, "cpu_seconds_total", "CPU time of the daemon's own threads.",
		    clock_ns(CLOCK_PROCESS_CPUTIME_ID));
	add_seconds(out, "bpf_seconds_total", "CPU time in its BPF programs.", status.bpf_ns);
	add_count(out, "stalled_reads", "Reads of targets' files or memory that hang now.",
		  status.stalled_reads);
	add_head(out, "budget_bytes", "The share of --max-memory that each use has.");
	for (enum budget budget = 0; budget < BUDGET_COUNT; budget++)
		buffer_printf(out, "flameagent_budget_bytes{use=\"%s\"} %" PRIu64 "\n",
			      budget_key(budget), budget_bytes(budget));
	add_head(out, "budget_binds_total",
		 "Times that something still needed was given up to stay within it.");
	for (enum budget budget = 0; budget < BUDGET_COUNT; budget++)
		buffer_printf(out, "flameagent_budget_binds_total{use=\"%s\"} %" PRIu64 "\n",
			      budget_key(budget), budget_bind_count(budget));
	add_count(out, "resident_bytes", "The daemon's resident memory.", resident);
	add_count(out, "bpf_map_bytes", "Kernel memory in its BPF maps.", status.map_bytes);
	add_count(out, "table_bytes", "The part of that which holds unwind tables.",
		  status.table_bytes);
	add_count(out, "table_cache_hits_total", "Parts of unwind tables that were found on disk.",
		  table_cache_hit_count());
}
