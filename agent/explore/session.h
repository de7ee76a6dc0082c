/* What all views share: the selection, its scene, the chosen function and the search. */
#pragma once

#include "agent/explore/live.h"
#include "agent/explore/scene.h"
#include "agent/explore/selection.h"
#include "profile/frame_pattern.h"
#include "profile/summary.h"

struct explore_source {
	struct view_subject subject; /* of a live one, only the title */
	struct live *live;	     /* or NULL */
	const struct view_settings *view;
	const text_vec *inputs; /* files that saving may not replace; may be NULL */
	const char *store;	/* likewise its intervals; may be NULL */
	const char *symfs;	/* may be NULL */
	const text_vec *source_dirs;
};

/* A function, in a form that outlasts scenes. */
struct choice {
	bool is_made;
	struct buffer name;
	enum frame_kind kind;
};

struct session {
	const struct explore_source *source;
	struct selection selection;
	struct scene *scene;
	struct scene *scene_before; /* of the selection's step before the last, or NULL */
	unsigned scene_number;	    /* from 1 */

	/* Of the scene's subject, whatever the filters leave. */
	struct summary summaries[SIDE_COUNT];
	bool has_managed_code;

	struct choice chosen;
	enum top_order order;

	char *search_text;
	struct frame_pattern *search;

	char *notice; /* shown until the next key */
	bool notice_is_warning;

	/* Of a live source. While it is paused, both profiles are kept. */
	bool shows_all, is_paused;
	struct profile *live_profiles[2]; /* by `shows_all` */
};

/* Call session_deinit() whatever it returns. */
struct error *session_init(struct session *session, const struct explore_source *source);
void session_deinit(struct session *session);

void session_say(struct session *session, const char *format, ...) PRINTF_LIKE(2, 3);

/* Frees `err`. False if it is NULL. */
bool session_warn(struct session *session, struct error *err);

/* Shows the result of selection_change(), or else says why not, and takes it back. */
void session_apply(struct session *session);
void session_undo(struct session *session);

/* Takes in what the capture has gathered. */
void session_refresh(struct session *session);
void session_toggle_pause(struct session *session);
void session_toggle_window(struct session *session);

/* An empty text ends the search. One in lower case finds either case. */
struct error *session_search(struct session *session, const char *text);

/* `name` must have a NUL behind it. */
bool session_finds(const struct session *session, struct span name);

void choice_set(struct choice *choice, struct span name, enum frame_kind kind);
bool choice_is(const struct choice *choice, struct span name, enum frame_kind kind);

/* NULL if the table lacks it. */
const struct function *choice_find(const struct choice *choice, const struct function_table *table);
