#include "agent/web/api/store_routes.h"

#include <errno.h>

#include "agent/view/settings.h"
#include "agent/web/api/timeline.h"
#include "agent/web/api/view_reply.h"
#include "agent/web/site.h"
#include "base/clock.h"
#include "base/timestamp.h"

struct range_settings {
	const char *from, *to;
	enum profile_kind kind;
	const char *before_from, *before_to;
	uint64_t versus_ns;
	const char *by;
	struct view_settings view; /* only as far as it names labels */
};

#define FIELD(name) offsetof(struct range_settings, name)
#define RANGE_SPECS                                                                                \
	{"from", 0, "TIME", option_set_text, FIELD(from)},                                         \
		{"to", 0, "TIME", option_set_text, FIELD(to)},                                     \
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

/* A range is merged in the process that samples, whose memory is limited. */
enum { MOST_MERGED_NODES = 2 << 20 };

static struct error *add_range(struct view_reply *view, const struct range_settings *settings,
			       const struct store_range *range)
{
	SCOPED(view_label_keys_deinit) struct view_label_keys labels = {0};
	AUTO(profile_free) struct profile *profile = NULL;
	bool keeps_all_labels = !strcmp(view->format_name, "pprof");

	view_label_keys_init(&labels, &settings->view, LABEL_PROCESS);

	struct store_range bounded = *range;
	bounded.most_nodes = MOST_MERGED_NODES;

	struct error *err = store_query(&bounded, keeps_all_labels ? NULL : &labels.keys, &profile);
	if (err && err->code == E2BIG)
		return request_fail(view->request, MHD_HTTP_BAD_REQUEST,
				    error_advise(err, "or use flameagent query"));
	if (err)
		return request_fail(view->request, MHD_HTTP_NOT_FOUND, err);

	AUTO(free)
	char *name = xasprintf("%s, %s from %s", view->request->site->host_name,
			       format_duration(profile->duration_ns).text,
			       format_timestamp_local(profile->start_ns).text);
	return view_reply_add_profile(view, profile, name);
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
	struct store_range range = {request->site->store_dir, .kind = settings.kind};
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
