#include "agent/explore/session.h"

#include "agent/explore/c_locale.h"
#include "agent/view/advice.h"
#include "profile/code_kind.h"

static void sum_up(struct session *session, enum side side, const struct profile *profile)
{
	if (!profile)
		return;
	session->summaries[side] = profile_summary(profile);
	if (!session->has_managed_code)
		session->has_managed_code = profile_has_code(profile, 1U << CODE_MANAGED);
}

static struct error *make_scene(struct session *session, bool is_next_step)
{
	struct view_subject subject = session->source->subject;
	struct scene *scene = NULL;
	IN_C_LOCALE;

	scene_free(TAKE(session->scene_before));
	if (session->source->live) {
		struct profile **profile = &session->live_profiles[session->shows_all];

		*profile = *profile ?: live_profile(session->source->live, session->shows_all);
		subject.profile = *profile;
		subject.allow_empty = true;
	}

	struct error *err = scene_new(selection_now(&session->selection), &subject, &scene);
	if (err)
		return err;
	if (!session->scene || session->scene->subject.profile != subject.profile) {
		sum_up(session, AFTER, subject.profile);
		sum_up(session, BEFORE, subject.before);
	}
	if (is_next_step)
		session->scene_before = session->scene;
	else
		scene_free(session->scene);
	session->scene = scene;
	session->scene_number++;
	return NULL;
}

struct error *session_init(struct session *session, const struct explore_source *source)
{
	*session = (struct session){source, .order = source->view->drawing.top_order};
	selection_init(&session->selection, source->view);

	struct error *err = make_scene(session, false);
	if (!err && !source->live)
		advice_give(source->view, &source->subject, true);
	return err;
}

void session_deinit(struct session *session)
{
	scene_free(session->scene);
	scene_free(session->scene_before);
	selection_deinit(&session->selection);
	buffer_deinit(&session->chosen.name);
	free(session->search_text);
	frame_pattern_free(session->search);
	free(session->notice);
	profile_free(session->live_profiles[false]);
	profile_free(session->live_profiles[true]);
}

void session_say(struct session *session, const char *format, ...)
{
	free(session->notice);
	session->notice = FORMATTED(format);
	session->notice_is_warning = false;
}

bool session_warn(struct session *session, struct error *err)
{
	if (!err)
		return false;
	session_say(session, "%s", err->text);
	session->notice_is_warning = true;
	error_free(err);
	return true;
}

void session_apply(struct session *session)
{
	if (session_warn(session, make_scene(session, true)))
		selection_undo(&session->selection);
}

void session_undo(struct session *session)
{
	if (!selection_undo(&session->selection)) {
		session_say(session, "nothing to undo");
	} else if (session->scene_before) {
		scene_free(session->scene);
		session->scene = TAKE(session->scene_before);
		session->scene_number++;
	} else {
		session_warn(session, make_scene(session, false));
	}
}

/* The old scene reads the old profiles, so they stay if there can be no new one. */
static void renew_live_profiles(struct session *session)
{
	struct profile **profiles = session->live_profiles;
	struct profile *old[] = {TAKE(profiles[false]), TAKE(profiles[true])};
	bool has_failed = session_warn(session, make_scene(session, false));

	for (size_t i = 0; i < ARRAY_SIZE(old); i++) {
		profile_free(has_failed ? profiles[i] : old[i]);
		profiles[i] = has_failed ? old[i] : profiles[i];
	}
}

void session_refresh(struct session *session)
{
	struct live *live = session->source->live;

	live_collect(live);
	if (session->is_paused)
		return;
	session->shows_all |= live_has_ended(live);
	renew_live_profiles(session);
}

void session_toggle_pause(struct session *session)
{
	struct profile **other = &session->live_profiles[!session->shows_all];

	session->is_paused = !session->is_paused;
	if (!session->is_paused)
		session_refresh(session);
	else if (!*other)
		*other = live_profile(session->source->live, !session->shows_all);
}

void session_toggle_window(struct session *session)
{
	session->shows_all = !session->shows_all;
	if (session_warn(session, make_scene(session, false)))
		session->shows_all = !session->shows_all;
}

struct error *session_search(struct session *session, const char *text)
{
	bool is_exact = strpbrk(text, "ABCDEFGHIJKLMNOPQRSTUVWXYZ") ||
			span_starts_with(span_of(text), SPAN("(?i)"));
	AUTO(free) char *regex = xasprintf("%s%s", is_exact ? "" : "(?i)", text);
	struct frame_pattern *pattern = NULL;
	IN_C_LOCALE;

	struct error *err = frame_pattern_check(text);
	if (!err && *text)
		err = frame_pattern_new(regex, &pattern);
	if (err)
		return err;
	frame_pattern_free(session->search);
	free(session->search_text);
	session->search = pattern;
	session->search_text = pattern ? xstrdup(text) : NULL;
	return NULL;
}

bool session_finds(const struct session *session, struct span name)
{
	if (!session->search)
		return false;

	IN_C_LOCALE;
	return frame_pattern_matches(session->search, name.data);
}

void choice_set(struct choice *choice, struct span name, enum frame_kind kind)
{
	choice->is_made = true;
	choice->kind = kind;
	choice->name.size = 0;
	buffer_add(&choice->name, name);
	buffer_text(&choice->name);
}

bool choice_is(const struct choice *choice, struct span name, enum frame_kind kind)
{
	return choice->is_made && span_equal(buffer_span(&choice->name), name) &&
	       (choice->kind == FRAME_KERNEL) == (kind == FRAME_KERNEL) &&
	       (choice->kind == FRAME_GROUP) == (kind == FRAME_GROUP);
}

const struct function *choice_find(const struct choice *choice, const struct function_table *table)
{
	if (!choice->is_made)
		return NULL;
	vec_foreach (function, &table->functions)
		if (choice_is(choice, function->name, function->kind))
			return function;
	return NULL;
}
