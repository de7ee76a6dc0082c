#include "agent/explore/filters.h"

#include "profile/code_kind.h"

static struct error *add_pattern(struct session *session, enum action action, const char *typed)
{
	if (!typed && !session->chosen.is_made)
		return error_new("move to a function first");

	AUTO(free)
	char *text = typed ? xstrdup(typed) : frame_pattern_of_name(session->chosen.name.data);
	struct error *err = frame_pattern_check(text);
	if (err)
		return err;

	const char *pattern = selection_keep(&session->selection, text);
	struct view_settings *step = selection_change(&session->selection);
	if (action == ROOT_AT)
		step->root_at = pattern;
	else
		vec_push(action == FOCUS  ? &step->focus
			 : action == HIDE ? &step->hide
					  : &step->ignore,
			 pattern);
	return NULL;
}

static struct error *toggle_managed(struct session *session)
{
	const unsigned managed = 1U << CODE_MANAGED;
	bool is_on = selection_now(&session->selection)->only == managed;

	if (!is_on && session->scene->subject.profile->total && !session->has_managed_code)
		return error_new(
			"there are no managed frames, which are those of a JIT or an interpreter");
	selection_change(&session->selection)->only = is_on ? 0 : managed;
	return NULL;
}

bool filters_act(struct session *session, enum action action, const char *pattern)
{
	struct selection *selection = &session->selection;
	struct error *err = NULL;

	switch (action) {
	case FOCUS:
	case HIDE:
	case IGNORE:
	case ROOT_AT:
		err = add_pattern(session, action, pattern);
		break;
	case ONLY_MANAGED:
		err = toggle_managed(session);
		break;
	case FOLD_RECURSION:
		selection_change(selection)->fold_recursion ^= true;
		break;
	case REVERSE:
		selection_change(selection)->reverse ^= true;
		break;
	case CLEAR:
		error_free(session_search(session, ""));
		selection_clear(selection_change(selection));
		break;
	case UNDO:
		session_undo(session);
		return true;
	default:
		return false;
	}
	if (!session_warn(session, err))
		session_apply(session);
	return true;
}
