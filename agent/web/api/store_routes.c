#include "agent/web/api/store_routes.h"

#include <errno.h>

#include "agent/view/view.h"
#include "agent/web/api/timeline.h"
#include "agent/web/api/view_reply.h"
#include "agent/web/sandbox/merger.h"
#include "agent/web/sandbox/worker.h"
#include "agent/web/sandbox/worker_call.h"
#include "agent/web/site.h"
#include "base/clock.h"
#include "base/quantity.h"
#include "base/timestamp.h"

struct range_settings {
	const char *from, *to;
	enum profile_kind kind;
	const char *before_from, *before_to;
	uint64_t versus_ns;
	bool is_exact;
	const char *slice;
	const char *by;
	enum detail_choice detail;
	struct view_settings view; /* only as far as it decides what to merge */
};

#define FIELD(name) offsetof(struct range_settings, name)
#define RANGE_SPECS                                                                                \
	{"from", 0, "TIME", option_set_text, FIELD(from)},                                         \
		{"to", 0, "TIME", option_set_text, FIELD(to)},                                     \
		{"wall", 0, NULL, kind_set_wall, FIELD(kind)},                                     \
	{                                                                                          \
		"off-cpu", 0, NULL, kind_set_off_cpu, FIELD(kind)                                  \
	}

static const struct option_table query_options = {
	"Range",
	(const struct option_spec[]){
		RANGE_SPECS,
		{"before-from", 0, "TIME", option_set_text, FIELD(before_from)},
		{"before-to", 0, "TIME", option_set_text, FIELD(before_to)},
		{"versus", 0, "DURATION", option_set_duration, FIELD(versus_ns)},
		{"exact", 0, NULL, option_set_flag, FIELD(is_exact)},
		{"slice", 0, "START..END", option_set_text, FIELD(slice)},
		{"detail", 0, "LEVEL", store_set_detail, FIELD(detail)},
		{"lines", 0, NULL, option_set_flag, FIELD(view.lines)},
		{"reverse", 0, NULL, option_set_flag, FIELD(view.reverse)},
		{"icicle", 0, NULL, option_set_flag, FIELD(view.icicle)},
		{"group-by", 0, "KEYS", option_set_text, FIELD(view.group_by)},
		{"where", 0, "KEY=VALUE", option_add_text, FIELD(view.where)},
		{0},
	},
};

static const struct option_table timeline_options = {
	"Range",
	(const struct option_spec[]){
		RANGE_SPECS, {"by", 0, "KEY", option_set_text, FIELD(by)}, {0}},
};

/* Without an end it lasts until now, and without a start for an hour. */
static struct error *set_times(const char *from, const char *to, struct store_range *range)
{
	const uint64_t hour_ns = 3600 * NS_PER_SECOND;
	uint64_t now_ns = realtime_ns();

	range->from_ns = 0;

	struct error *err =
		from ? error_wrap(parse_timestamp(from, now_ns, &range->from_ns), "--from") : NULL;
	if (!err)
		err = error_wrap(parse_timestamp_after(to ? to : "now", now_ns, range->from_ns,
						       &range->to_ns),
				 "--to");
	if (!from && range->to_ns > hour_ns)
		range->from_ns = range->to_ns - hour_ns;
	if (!err && range->from_ns >= range->to_ns)
		err = error_new("--from must be earlier than --to");
	return err;
}

/* Files of this size are read well within the usual --request-timeout. */
enum { MOST_EXACT_BYTES = 32 << 20 };

static struct store_detail choose_detail(const struct view_reply *view,
					 const struct range_settings *settings)
{
	const struct view_format *format = view_format_named(view->format_name);
	bool is_diff = settings->versus_ns || settings->before_from || settings->before_to;
	bool shows_times = format && format->times == SHOWS_TIMES;
	/* Those that have no row are the page's table and series, which go with its graph. */
	bool is_exact = settings->detail ? settings->detail == DETAIL_ALL
					 : settings->view.lines || shows_times ||
						   (format && !format->is_picture);
	SCOPED(view_label_keys_deinit) struct view_label_keys labels = {0};

	view_label_keys_init(&labels, &settings->view, LABEL_PROCESS);
	return (struct store_detail){
		task_id_need_of(&labels.keys,
				shows_times || (format && format->content == KEEPS_LABELS)),
		is_exact ? MOST_EXACT_BYTES : STORE_PICTURE_BYTES,
		view->request->site->drawing_bytes / (is_diff ? 2 : 1),
		.times = !strcmp(view->format_name, FORMAT_SERIES_JSON)
				 ? TIMES_ONLY_SPANS
				 : time_need_of(settings->slice, format && format->times,
						shows_times)};
}

static bool is_folded(const struct view_reply *view)
{
	return !strcmp(view->format_name, "folded");
}

/* Reversed and folded stacks share no callers, so their memory follows the sum of their depths. */
static uint64_t most_frames(const struct view_reply *view, const struct range_settings *settings,
			    uint64_t memory_bytes)
{
	enum { REVERSED_FRAME_BYTES = 128, FOLDED_FRAME_BYTES = 32 };

	if (settings->view.reverse || settings->view.icicle)
		return memory_bytes / REVERSED_FRAME_BYTES;
	return is_folded(view) ? memory_bytes / FOLDED_FRAME_BYTES : 0;
}

static struct error *call_merger(const struct view_reply *view,
				 const struct range_settings *settings,
				 const struct store_range *range, struct buffer *ret)
{
	struct request *request = view->request;
	struct store_detail detail = choose_detail(view, settings);
	SCOPED(word_vec_deinit) word_vec arguments = {0};
	SCOPED(worker_result_deinit) struct worker_result result = {.output_fd = -1};
	struct worker_call call = {&arguments, -1, request->site->settings.timeout_ns,
				   "merging the range"};

	merger_add_arguments(range, detail, most_frames(view, settings, detail.memory_bytes),
			     &arguments);

	struct error *err = worker_call(request, &call, &result);
	if (err)
		return err;
	reply_add_warning(&request->reply, buffer_span(&result.warnings));
	return buffer_read_fd(ret, result.output_fd, WORKER_MAX_PPROF_BYTES);
}

static struct error *add_range(struct view_reply *view, const struct range_settings *settings,
			       const struct store_range *range)
{
	SCOPED(buffer_deinit) struct buffer output = {0};
	struct merged_range merged;
	struct error *err = call_merger(view, settings, range, &output);

	if (err)
		return err;
	err = merger_read_output(buffer_span(&output), &merged);
	if (err && err->code == E2BIG)
		return request_fail(view->request, MHD_HTTP_BAD_REQUEST,
				    error_advise(err, "or use flameagent query"));
	if (err)
		return request_fail(view->request, MHD_HTTP_NOT_FOUND, err);
	/* Every other format says so itself. */
	if (is_folded(view))
		reply_add_warning(&view->request->reply, merged.resolution);

	AUTO(free)
	char *name = xasprintf("%s, %s from %s", view->request->site->host_name,
			       format_duration(merged.duration_ns).text,
			       format_timestamp_local(merged.start_ns).text);
	vec_push(&view->arguments, xstrdup("--time-ranges"));
	return view_reply_add_pprof(view, merged.pprof, name);
}

/* Adds the range to compare with, if one is asked for. */
static struct error *add_baseline(struct view_reply *view, const struct range_settings *settings,
				  struct store_range range)
{
	if (settings->versus_ns) {
		if (settings->before_from || settings->before_to)
			reply_add_warning(
				&view->request->reply,
				SPAN("--before-from and --before-to have no effect with --versus"));
		if (settings->versus_ns > range.from_ns)
			return error_new("--versus reaches back before 1970");
		range.from_ns -= settings->versus_ns;
		range.to_ns -= settings->versus_ns;
		return add_range(view, settings, &range);
	}
	if (!settings->before_from && !settings->before_to)
		return NULL;

	struct error *err = set_times(settings->before_from, settings->before_to, &range);
	return err ? error_wrap(err, "the range before") : add_range(view, settings, &range);
}

struct error *serve_query(struct request *request)
{
	SCOPED(view_reply_deinit) struct view_reply view = {0};
	struct range_settings settings = {0};

	struct error *err = view_reply_begin(&view, request, request->rest,
					     (struct option_binding){&query_options, &settings});
	struct store_range range = {request->site->store_dir, .kind = settings.kind,
				    .is_exact = settings.is_exact};
	if (!err)
		err = set_times(settings.from, settings.to, &range);
	if (!err)
		err = add_baseline(&view, &settings, range);
	if (!err)
		err = add_range(&view, &settings, &range);
	view_settings_deinit(&settings.view);
	return err ? err : view_reply_finish(&view);
}

struct error *serve_timeline(struct request *request)
{
	static const char *const keys[] = {LABEL_PROCESS, LABEL_UNIT, NULL};
	struct range_settings settings = {.by = LABEL_PROCESS};

	struct error *err = request_read_options(
		request, (struct option_binding[]){{&timeline_options, &settings}, {0}}, NULL,
		NULL);
	struct store_range range = {request->site->store_dir, .kind = settings.kind};
	if (!err)
		err = error_wrap(option_parse_choice(settings.by, keys, &(unsigned){0}), "--by");
	if (!err)
		err = set_times(settings.from, settings.to, &range);
	if (!err)
		err = await_drawing_turn(request);
	if (err)
		return err;
	err = timeline_write(&range, settings.by, reply_json(&request->reply, MHD_HTTP_OK));
	sem_post(&request->site->drawing_turns);
	return request_fail(request, MHD_HTTP_INTERNAL_SERVER_ERROR, err);
}
