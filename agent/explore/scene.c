#include "agent/explore/scene.h"

#include "profile/waits.h"
#include "render/caption.h"

static struct error *reverse(struct scene *scene)
{
	struct render_job *job = &scene->flame_job;

	for (size_t side = 0; side < scene->prepared.side_count; side++) {
		scene->reversed[side].profile = scene->prepared.sides[side].profile;

		struct error *err = shape_reverse(&scene->reversed[side]);
		if (err)
			return err;
	}
	job->profile = scene->reversed[AFTER].profile;
	job->before = scene->reversed[BEFORE].profile;
	job->reversed = true;
	return NULL;
}

struct error *scene_new(const struct view_settings *settings, const struct view_subject *subject,
			struct scene **ret)
{
	AUTO(scene_free) struct scene *scene = xcalloc(1, sizeof(*scene));
	struct buffer caption = {0};

	struct error *err = view_prepare(settings, subject, &scene->prepared);
	if (err)
		return err;
	scene->subject = *subject;
	scene->flame_job = scene->function_job = scene->prepared.job;
	if (settings->reverse && (err = reverse(scene)))
		return err;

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
	top_list_deinit(&scene->functions);
	for (size_t side = 0; side < SIDE_COUNT; side++) {
		shaped_deinit(&scene->reversed[side]);
		shaped_deinit(&scene->up_to_waits[side]);
	}
	prepared_deinit(&scene->prepared);
	free(scene->caption);
	free(scene);
}

struct flame_graph *scene_flame(struct scene *scene)
{
	struct drawing *drawing = &scene->flame_job.drawing;

	if (scene->flame.job)
		return &scene->flame;

	/* A pixel is a cell. */
	drawing->no_script = true;
	drawing->row_height = 1;
	drawing->width = 0;
	drawing->min_width = (struct min_width){.given = true, .value = 1};
	flame_graph_init(&scene->flame, &scene->flame_job);
	return &scene->flame;
}

const struct profile *scene_function_profile(struct scene *scene)
{
	scene_functions(scene);
	return scene->function_job.profile;
}

const struct function_table *scene_functions(struct scene *scene)
{
	struct render_job *job = &scene->function_job;
	const struct profile **sides[] = {[AFTER] = &job->profile, [BEFORE] = &job->before};

	if (scene->functions.table.tree.nodes.count)
		return &scene->functions.table;
	for (size_t side = 0; side < SIDE_COUNT; side++) {
		if (*sides[side] && profile_has_waits(*sides[side])) {
			shaped_replace(&scene->up_to_waits[side],
				       profile_up_to_blocking_calls(*sides[side]));
			*sides[side] = scene->up_to_waits[side].profile;
		}
	}
	function_table_init_with(&scene->functions.table, job->profile, job->before,
				 (struct call_tree_options){.lines = job->lines,
							    .merges_tiers = true,
							    .may_borrow_names = true});
	return &scene->functions.table;
}

const struct top_list *scene_ranking(struct scene *scene, enum top_order order)
{
	struct drawing *drawing = &scene->function_job.drawing;
	struct top_list *list = &scene->functions;
	size_t kept = 0;

	if (scene->is_ranked && drawing->top_order == order)
		return list;
	scene_functions(scene);
	drawing->top_order = order;
	drawing->top_rows = (struct optional_number){.given = true};
	top_list_rank(list, &scene->function_job);
	vec_foreach (row, &list->rows)
		if ((*row)->kind != FRAME_GROUP)
			list->rows.items[kept++] = *row;
	list->rows.count = kept;
	scene->is_ranked = true;
	return list;
}
