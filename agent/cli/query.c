#include "agent/cli/query.h"

#include <errno.h>
#include <inttypes.h>

#include "agent/cli/command.h"
#include "agent/view/verdict.h"
#include "base/clock.h"
#include "base/log.h"
#include "base/memory_limit.h"
#include "base/timestamp.h"
#include "symbolize/late_names.h"

#define FIELD(name) offsetof(struct query, name)
#define USUAL_RANGE_NS (3600 * NS_PER_SECOND)

/* A query is a guest on the host. Drawing takes as much memory again as merging. */
enum { PARTS_OF_MEMORY = 8 };

const struct option_table query_options = {
	"Range",
	(const struct option_spec[]){
		{"dir", 0, "DIR", option_set_text, FIELD(range.dir),
		 "the daemon's store (" STORE_DEFAULT_DIR ")"},
		{"from", 0, "TIME", option_set_text, FIELD(from),
		 "-15m, 14:05, 2026-01-31T14:05, @UNIX (an hour before --to)"},
		{"to", 0, "TIME", option_set_text, FIELD(to), "the same forms, or now (now)"},
		{"exact", 0, NULL, option_set_flag, FIELD(range.is_exact),
		 "cut at --from and --to, such as 14:05:01.25, instead of taking whole intervals",
		 NEEDS_VIEW},
		{"versus", 0, "DURATION", option_set_duration, FIELD(versus_ns),
		 "compare with the same range that much earlier"},
		{"off-cpu", 0, NULL, kind_set_off_cpu, FIELD(range.kind),
		 "blocked time instead of CPU time"},
		{"wall", 0, NULL, kind_set_wall, FIELD(range.kind),
		 "wall time instead of CPU time"},
		{"detail", 0, "LEVEL", store_set_detail, FIELD(detail),
		 "all that is stored, or a quick summary (summary for graphs)", NEEDS_VIEW},
		{"debug-dir", 0, "DIR", option_add_text, FIELD(naming.debug_dirs),
		 "name stripped programs' frames from debug files here; repeatable", NEEDS_VIEW},
		{"symfs", 0, "DIR", option_set_text, FIELD(naming.symfs),
		 "or from a copy of the profiled machine's files", NEEDS_VIEW},
		{0},
	},
};

static const struct option_table list_options = {
	"Range",
	(const struct option_spec[]){
		{"list", 0, NULL, option_set_flag, FIELD(lists),
		 "list the stored intervals (all, unless a range is given)"},
		{0},
	},
};

void query_deinit(struct query *query)
{
	profile_free(query->profiles[AFTER]);
	profile_free(query->profiles[BEFORE]);
	free(query->title);
	view_settings_deinit(&query->view);
	output_settings_deinit(&query->output);
	vec_deinit(&query->given);
	vec_deinit(&query->naming.debug_dirs);
}

static uint64_t earlier(uint64_t ns, uint64_t by_ns)
{
	return ns > by_ns ? ns - by_ns : 0;
}

static struct error *resolve_range(struct query *query)
{
	struct store_range *range = &query->range;
	uint64_t now_ns = realtime_ns();
	struct error *err = NULL;

	if (query->from && (err = parse_timestamp(query->from, now_ns, &range->from_ns)))
		return error_wrap(err, "--from");
	range->to_ns = query->lists ? INT64_MAX : now_ns;
	if (query->to &&
	    (err = parse_timestamp_after(query->to, now_ns, range->from_ns, &range->to_ns)))
		return error_wrap(err, "--to");
	if (!query->from && !query->lists)
		range->from_ns = earlier(range->to_ns, USUAL_RANGE_NS);
	if (range->from_ns > range->to_ns)
		return error_new("--from (%s) is after --to (%s)",
				 format_timestamp_local(range->from_ns).text,
				 format_timestamp_local(range->to_ns).text);

	/* A single moment means the interval that holds it. */
	range->to_ns += range->to_ns == range->from_ns;
	return NULL;
}

struct error *query_check(struct query *query, const text_vec *operands)
{
	if (operands->count)
		return error_new(
			"unexpected '%s'; a store follows --dir, and a time --from or --to",
			operands->items[0]);
	if (query->lists && (query->versus_ns || query->output.paths.count ||
			     query->output.format || query->view.where.count))
		return error_new("--list takes no --versus, --where, --format or -o");
	if (verdict_option(&query->view) && !query->versus_ns)
		return error_new("%s needs --versus", verdict_option(&query->view));
	view_set_naming(&query->view, &query->naming);
	return resolve_range(query);
}

static void print_interval(const struct store_interval *interval, bool shows_resolution)
{
	printf("%-19s %10.1f %14" PRIu64 " %10" PRIu64,
	       format_timestamp_local(interval->start_ns).text,
	       (double)interval->duration_ns / NS_PER_SECOND, interval->total,
	       interval->size_bytes);
	if (shows_resolution)
		printf(" %10s",
		       interval->step_ns ? format_round_duration(interval->step_ns).text : "full");
	putchar('\n');
}

static struct error *list(const struct store_range *range)
{
	SCOPED(vec_deinit) store_interval_vec intervals = {0};
	struct error *err = store_list(range, &intervals);
	uint64_t size_bytes = 0;
	bool has_aged = false;

	if (err || !intervals.count)
		return err ? err : store_explain_empty(range);
	vec_foreach (interval, &intervals) {
		size_bytes += interval->size_bytes;
		has_aged |= interval->step_ns != 0;
	}
	printf("%-19s %10s %14s %10s%s\n", "START", "SECONDS",
	       kinds[range->kind].times_waits ? "MICROSECONDS" : "SAMPLES", "BYTES",
	       has_aged ? " RESOLUTION" : "");
	vec_foreach (interval, &intervals)
		print_interval(interval, has_aged);
	fflush(stdout);
	log_note("%s interval%s, %s of pprof, in %s", format_count(intervals.count).text,
		 plural(intervals.count), format_size(size_bytes).text, range->dir);
	return NULL;
}

static void note_format(const struct view_format *format, bool *keeps_labels, bool *has_text,
			bool *shows_times)
{
	*keeps_labels |=
		format && (format->content == KEEPS_LABELS || format->times == SHOWS_TIMES);
	*has_text |= !format || !format->is_picture || format->times == SHOWS_TIMES;
	*shows_times |= format && format->times == SHOWS_TIMES;
}

/*
 * Programs read the formats that are no pictures, so those get all that is stored. So does a heat
 * map, and a verdict, which must not depend on what is drawn beside it.
 */
static struct store_detail choose_detail(const struct query *query)
{
	const struct output_settings *output = &query->output;
	SCOPED(view_label_keys_deinit) struct view_label_keys labels;
	bool keeps_labels = query->is_explored, shows_times = false;
	bool is_exact = query->view.lines || verdict_option(&query->view);

	vec_foreach (path, &output->paths)
		note_format(view_format_of_path(*path) ?: output->format, &keeps_labels, &is_exact,
			    &shows_times);
	if (output->format)
		note_format(output->format, &keeps_labels, &is_exact, &shows_times);
	if (query->detail)
		is_exact = query->detail == DETAIL_ALL;
	view_label_keys_init(&labels, &query->view, LABEL_PROCESS);
	return (struct store_detail){
		task_id_need_of(&labels.keys, keeps_labels), is_exact ? 0 : STORE_PICTURE_BYTES,
		memory_limit_bytes() / PARTS_OF_MEMORY,
		.times = time_need_of(query->view.slice.given,
				      query->is_explored || output_settings_use_times(output),
				      shows_times)};
}

static struct error *load(const struct query *query, uint64_t shift_ns, struct profile **ret)
{
	struct store_range range = query->range;

	range.from_ns = earlier(range.from_ns, shift_ns);
	range.to_ns = earlier(range.to_ns, shift_ns);

	struct error *err = store_query(&range, choose_detail(query), ret);
	if (!err)
		late_names_add(ret, &query->naming);
	return err;
}

static char *title_of(const struct view_subject *subject)
{
	const struct profile *profile = subject->profile;

	return xasprintf("%s to %s%s%s", format_timestamp_local(profile->start_ns).text,
			 format_timestamp_local(profile->start_ns + profile->duration_ns).text,
			 subject->before ? ", against " : "",
			 subject->before ? format_timestamp_local(subject->before->start_ns).text
					 : "");
}

struct error *query_load(struct query *query, struct view_subject *ret)
{
	struct error *err = load(query, 0, &query->profiles[AFTER]);

	if (!err && query->versus_ns)
		err = error_wrap(load(query, query->versus_ns, &query->profiles[BEFORE]),
				 "--versus");
	if (err)
		return err;
	*ret = (struct view_subject){query->profiles[AFTER], query->profiles[BEFORE],
				     .are_time_ranges = true};
	ret->title = query->title = title_of(ret);
	return NULL;
}

static int draw(struct query *query, struct outputs *outputs)
{
	struct view_subject subject = {0};
	struct error *err = query_load(query, &subject);

	if (err)
		return command_status(err);
	option_needs_warn(&query->given, outputs_needs_met(outputs, &query->view));
	err = outputs_write(outputs, &query->view, &subject);
	if (err || !subject.before)
		return command_status(err);
	return verdict_passes(&query->view, &subject) ? STATUS_OK : STATUS_REGRESSION;
}

static struct error *open_outputs(const struct query *query, struct outputs **ret)
{
	time_t from = (time_t)(query->range.from_ns / NS_PER_SECOND);
	char stem[sizeof("query-YYYYMMDD-HHMMSS")];
	SCOPED(vec_deinit) text_vec endangered = {0};
	struct tm fields;

	vec_foreach (path, &query->output.paths)
		if (store_holds_file(query->range.dir, *path))
			vec_push(&endangered, *path);
	strftime(stem, sizeof(stem), "query-%Y%m%d-%H%M%S", localtime_r(&from, &fields));
	return outputs_open(&query->output,
			    &(struct output_plan){
				    .default_stem = stem,
				    .default_formats = (const char *const[]){"svg", NULL},
				    .inputs = &endangered,
				    .is_diff = query->versus_ns,
			    },
			    ret);
}

static int run_query(const struct command *command, char *const arguments[])
{
	SCOPED(query_deinit) struct query query = {.range.dir = STORE_DEFAULT_DIR};
	SCOPED(vec_deinit) text_vec operands = {0};
	const struct option_binding bindings[] = {
		{&query_options, &query},	   {&list_options, &query},
		{&output_options, &query.output},  VIEW_BINDINGS(&query.view),
		{&view_diff_options, &query.view}, {0},
	};

	int status = command_parse(command, bindings, arguments, &operands, &query.given);
	if (status != STATUS_GO_ON)
		return status;

	struct error *err = query_check(&query, &operands);
	if (err)
		return command_misused(command, err);
	if (query.lists) {
		option_needs_warn(&query.given, 0);
		return command_status(list(&query.range));
	}

	AUTO(outputs_free) struct outputs *outputs = NULL;
	err = open_outputs(&query, &outputs);
	if (err)
		return err->code == EINVAL ? command_misused(command, err) : command_status(err);
	return draw(&query, outputs);
}

const struct command command_query = {
	.name = "query",
	.summary = "draw any time range of the daemon's store",
	.usage = "[--dir DIR] [--from TIME] [--to TIME] [--versus DURATION] [OPTIONS]\n"
		 "--list [--dir DIR] [--from TIME] [--to TIME]",
	.about = "Merges the stored intervals that overlap a range, the last hour by default.\n"
		 "Times are local unless they name a zone. Without -o it writes\n"
		 "query-YYYYMMDD-HHMMSS.svg in the current folder.",
	.examples = "sudo flameagent query --from -15m\n"
		    "sudo flameagent query --from 03:10 --to 03:20 --versus 1d\n"
		    "sudo flameagent query --from -1d --where unit=nginx.service --format top\n"
		    "sudo flameagent query --from -5m -o recent.heatmap.html\n"
		    "sudo flameagent query --exact --from 03:10:07.2 --to 03:10:07.4\n"
		    "sudo flameagent query --list",
	.run = run_query,
};
