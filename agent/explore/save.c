#include "agent/explore/save.h"

#include "agent/explore/c_locale.h"
#include "agent/store/reader.h"
#include "agent/view/outputs.h"

char *save_suggest_path(const struct session *session, const char *format_name)
{
	const struct explore_source *source = session->source;
	AUTO(free)
	char *stem = output_stem_now(source->subject.before ? "diff"
				     : source->store	    ? "query"
							    : source->subject.title);

	return xasprintf("%s%s", stem, view_format_named(format_name)->ending);
}

char *save_expand_path(const char *typed)
{
	const char *home = getenv("HOME");

	return home && !strncmp(typed, "~/", 2) ? xasprintf("%s%s", home, typed + 1)
						: xstrdup(typed);
}

static struct error *list_endings(bool is_diff)
{
	SCOPED(buffer_deinit) struct buffer list = {0};

	for (const struct view_format *format = view_formats(); format->name; format++)
		if (!is_diff || format->shows_diffs)
			buffer_printf(&list, " %s", format->ending);
	return error_new("end the name in%s", buffer_text(&list));
}

static struct error *open_file(const struct explore_source *source, const char *path,
			       struct outputs **ret)
{
	struct output_settings output = {.paths = {&path, 1}, .open = OPEN_NO};
	struct output_plan plan = {.inputs = source->inputs, .is_diff = source->subject.before};

	if (!view_format_of_path(path))
		return list_endings(plan.is_diff);
	if (source->store && store_holds_file(source->store, path))
		plan.inputs = &output.paths;
	return outputs_open(&output, &plan, ret);
}

struct error *save_check(const struct session *session, const char *path)
{
	AUTO(outputs_free) struct outputs *outputs = NULL;

	return open_file(session->source, path, &outputs);
}

static struct error *write_file(const struct session *session, const char *path)
{
	struct view_settings view = *selection_now(&session->selection);
	AUTO(outputs_free) struct outputs *outputs = NULL;
	IN_C_LOCALE;

	view.drawing.top_order = session->order;
	return open_file(session->source, path, &outputs)
		       ?: outputs_write(outputs, &view, &session->scene->subject);
}

void save_selection(struct session *session, const char *path)
{
	if (!session_warn(session, write_file(session, path)))
		session_say(session, "wrote %s", path);
}
