#include "agent/explore/scene.h"

#include "profile/waits.h"
#include "render/caption.h"

static struct error *make_flame(struct scene *scene, bool is_reversed)
{
	struct drawing *drawing = &scene->flame_job.drawing;

	/* A pixel is a cell. */
	drawing->no_script = true;
	drawing->row_height = 1;
	drawing->min_width = (struct min_width){.given = true, .value = 1};
	scene->flame_job.reversed = is_reversed;
	return flame_graph_init_unplaced(&scene->flame, &scene->flame_job);
}

/* Whether a profile has waits is told from its names, so a copy must have only its own. */
static const struct profile *lend(const struct profile *profile, struct profile *lender)
{
	if (!profile || profile_has_waits(profile))
		return profile;
	*lender = profile_as_lender(profile);
	return lender;
}

struct error *scene_new(const struct view_settings *settings, const struct view_subject *subject,
			struct scene **ret)
{
	AUTO(scene_free) struct scene *scene = xcalloc(1, sizeof(*scene));
	struct buffer caption = {0};
	struct view_subject lent = *subject;

	lent.profile = lend(subject->profile, &scene->lenders[AFTER]);
	lent.before = lend(subject->before, &scene->lenders[BEFORE]);

	struct error *err = view_prepare(settings, &lent, &scene->prepared);
	if (err)
		return err;
	scene->subject = *subject;
	scene->flame_job = scene->function_job = scene->prepared.job;
	if (settings->reverse && (err = make_flame(scene, true)))
		return shape_advise_on_reversing(err);

	caption_add(scene_job(scene), &caption);
	scene->caption = buffer_take_text(&caption);
	*ret = TAKE(scene);
	return NULL;
}

void scene_free(struct scene *scene)
{
	if (!scene)
		return;
	if (scene->flame.job)
		flame_graph_deinit(&scene->flame);
	ranking_deinit(&scene->ranking);
	function_table_deinit(&scene->functions);
	for (size_t side = 0; side < SIDE_COUNT; side++)
		shaped_deinit(&scene->up_to_waits[side]);
	prepared_deinit(&scene->prepared);
	free(scene->caption);
	free(scene);
}

struct flame_graph *scene_flame(struct scene *scene)
{
	if (!scene->flame.job)
		error_free(make_flame(scene, false)); /* only reversing can fail */
	return &scene->flame;
}

const struct profile *scene_function_profile(struct scene *scene)
{
	scene_functions(scene);
	return scene->function_job.profile;
}

static bool flame_has_tree_of_functions(const struct scene *scene)
{
	const struct render_job *job = scene->flame.job;

	return job && !job->reversed && !job->before && job->annotate &&
	       !profile_has_waits(job->profile);
}

const struct function_table *scene_functions(struct scene *scene)
{
	struct render_job *job = &scene->function_job;
	const struct profile **sides[] = {[AFTER] = &job->profile, [BEFORE] = &job->before};

	if (scene->functions.tree.nodes.count)
		return &scene->functions;
	if (flame_has_tree_of_functions(scene)) {
		function_table_init_borrowing(&scene->functions, &scene->flame.tree);
		return &scene->functions;
	}
	for (size_t side = 0; side < SIDE_COUNT; side++) {
		if (*sides[side] && profile_has_waits(*sides[side])) {
			shaped_replace(&scene->up_to_waits[side],
				       profile_up_to_blocking_calls(*sides[side]));
			*sides[side] = scene->up_to_waits[side].profile;
		}
	}
	function_table_init_with(&scene->functions, job->profile, job->before,
				 (struct call_tree_options){.lines = job->lines,
							    .merges_tiers = true,
							    .may_borrow_names = true});
	return &scene->functions;
}

struct ranking *scene_ranking(struct scene *scene, enum top_order order)
{
	struct drawing *drawing = &scene->function_job.drawing;

	if (!scene->ranking.table || drawing->top_order != order) {
		drawing->top_order = order;
		ranking_deinit(&scene->ranking);
		ranking_init(&scene->ranking, scene_functions(scene), &scene->function_job);
	}
	return &scene->ranking;
}
