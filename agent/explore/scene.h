/* A profile under one selection, and what the views draw it from, each made when first needed. */
#pragma once

#include "agent/explore/ranking.h"
#include "agent/view/view.h"
#include "render/flame/graph.h"

struct scene {
	struct prepared prepared; /* its job is root first */
	struct view_subject subject;
	struct profile lenders[SIDE_COUNT]; /* the subject's, by profile_as_lender() */
	char *caption;

	struct render_job flame_job;
	struct flame_graph flame;

	/* As in `top`, a wait belongs to the call that blocked. */
	struct shaped up_to_waits[SIDE_COUNT];
	struct render_job function_job;
	struct function_table functions;
	struct ranking ranking;
};

/* The subject's profiles must outlive it. */
struct error *scene_new(const struct view_settings *settings, const struct view_subject *subject,
			struct scene **ret);
void scene_free(struct scene *scene);
DEFINE_AUTO(struct scene, scene_free)

static inline const struct render_job *scene_job(const struct scene *scene)
{
	return &scene->prepared.job;
}

struct flame_graph *scene_flame(struct scene *scene);

/* It has the roots that labels give too, of the kind FRAME_GROUP. */
const struct function_table *scene_functions(struct scene *scene);

struct ranking *scene_ranking(struct scene *scene, enum top_order order);

/* The profile that the table of functions is of. */
const struct profile *scene_function_profile(struct scene *scene);
