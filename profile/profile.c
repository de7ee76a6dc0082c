#include "profile/profile.h"

#include "base/sort.h"

struct profile *profile_new(void)
{
	struct profile *profile = xcalloc(1, sizeof(*profile));

	interner_add(&profile->strings, SPAN(""));
	interner_add(&profile->label_sets, SPAN(""));
	vec_push(&profile->nodes, (struct stack_node){0});
	vec_push(&profile->first_samples, 0);
	profile_set_metric(profile, METRIC_SAMPLES, UNIT_COUNT);
	return profile;
}

struct profile *profile_new_like(const struct profile *model)
{
	struct profile *profile = profile_new();

	profile->metric = (struct metric){
		.type = profile_intern(profile, profile_string(model, model->metric.type)),
		.unit = profile_intern(profile, profile_string(model, model->metric.unit)),
		.event = profile_intern(profile, profile_string(model, model->metric.event)),
		.period = model->metric.period,
		.period_of_some = model->metric.period_of_some,
	};
	profile->start_ns = model->start_ns;
	profile->duration_ns = model->duration_ns;
	profile->unrecorded_ns = model->unrecorded_ns;
	profile->group_by = profile_intern(profile, profile_string(model, model->group_by));
	profile->resolution = model->resolution;
	memcpy(profile->losses, model->losses, sizeof(profile->losses));
	return profile;
}

struct profile profile_as_lender(const struct profile *profile)
{
	struct profile lender = *profile;

	lender.lent_strings = interner_count(&profile->strings);
	lender.lent_frames = profile_frame_count(profile);
	return lender;
}

struct profile *profile_new_borrowing(const struct profile *model)
{
	struct profile *profile = profile_new_like(model);

	profile->metric = model->metric;
	profile->group_by = model->group_by;
	profile->lent_strings = model->lent_strings;
	profile->lent_frames = model->lent_frames;
	interner_borrow(&profile->strings, &model->strings, model->lent_strings);
	interner_borrow(&profile->frames, &model->frames, model->lent_frames);
	vec_reserve(&profile->first_frames, model->first_frames.count);
	vec_foreach (first, &model->first_frames)
		profile->first_frames.items[profile->first_frames.count++] = *first;

	/* A filter seldom adds stacks, and growing step by step would cost more than filling. */
	vec_reserve(&profile->nodes, model->nodes.count);
	vec_reserve(&profile->first_samples, model->nodes.count);
	vec_reserve(&profile->samples, model->samples.count);
	idmap_reserve(&profile->node_index, model->node_index.count);
	return profile;
}

void profile_free(struct profile *profile)
{
	if (!profile)
		return;
	vec_deinit(&profile->nodes);
	vec_deinit(&profile->samples);
	vec_deinit(&profile->times);
	interner_deinit(&profile->strings);
	interner_deinit(&profile->frames);
	interner_deinit(&profile->label_sets);
	profile_seal(profile);
	vec_deinit(&profile->first_frames);
	free(profile);
}

void profile_seal(struct profile *profile)
{
	idmap_deinit(&profile->node_index);
	idmap_deinit(&profile->sample_index);
	vec_deinit(&profile->first_samples);
}

string_id profile_intern(struct profile *profile, struct span text)
{
	return text.size ? interner_add(&profile->strings, text) : 0;
}

frame_id profile_intern_frame(struct profile *profile, struct frame frame)
{
	while (profile->first_frames.count <= frame.name)
		vec_push(&profile->first_frames, 0);

	uint32_t *first = &profile->first_frames.items[frame.name];
	if (!*first)
		*first = interner_add_unindexed(&profile->frames, SPAN_OF_OBJECT(frame)) + 1;
	if (!memcmp(profile_frame(profile, *first - 1), &frame, sizeof(frame)))
		return *first - 1;
	return interner_add(&profile->frames, SPAN_OF_OBJECT(frame));
}

frame_id profile_named_frame(struct profile *profile, struct span name, enum frame_kind kind)
{
	return profile_intern_frame(
		profile, (struct frame){.name = profile_intern(profile, name), .kind = kind});
}

stack_id profile_truncated_root(struct profile *profile)
{
	return profile_push(profile, EMPTY_STACK,
			    profile_named_frame(profile, SPAN("[truncated]"), FRAME_TRUNCATED));
}

static stack_id add_node(struct profile *profile, stack_id caller, frame_id frame)
{
	if (profile->nodes.count >= UINT32_MAX)
		out_of_memory();
	vec_push(&profile->nodes,
		 (struct stack_node){caller, frame, profile->nodes.items[caller].depth + 1});
	vec_push(&profile->first_samples, 0);
	return (stack_id)profile->nodes.count - 1;
}

stack_id profile_push(struct profile *profile, stack_id caller, frame_id frame)
{
	/* A new stack is laid down in one run of ids. Such nodes are found without the index. */
	if (caller + 1 == profile->nodes.count)
		return add_node(profile, caller, frame);

	const struct stack_node *next = &profile->nodes.items[caller + 1];
	if (next->caller == caller && next->frame == frame)
		return caller + 1;

	uint64_t *id = idmap_slot(&profile->node_index, idmap_pair(caller, frame));
	if (!*id)
		*id = add_node(profile, caller, frame);
	return (stack_id)*id;
}

labels_id profile_intern_labels(struct profile *profile, struct label *labels, size_t count)
{
	/* Sets are small, and the order of equal keys must hold. */
	sort_few(labels, count, key);

	size_t kept = 0;
	for (size_t i = 0; i < count; i++)
		if (labels[i].value && (i + 1 == count || labels[i + 1].key != labels[i].key))
			labels[kept++] = labels[i];
	if (!kept)
		return NO_LABELS;
	return interner_add(&profile->label_sets,
			    (struct span){(const char *)labels, kept * sizeof(*labels)});
}

labels_id profile_with_label(struct profile *profile, labels_id labels, struct span key,
			     struct span value)
{
	struct label_set old = profile_labels(profile, labels);
	AUTO(free) struct label *all = xcalloc(old.count + 1, sizeof(*all));

	memcpy(all, old.items, old.count * sizeof(*all));
	all[old.count].key = profile_intern(profile, key);
	all[old.count].value = profile_intern(profile, value);
	return profile_intern_labels(profile, all, old.count + 1);
}

static struct sample *sample_for(struct profile *profile, stack_id stack, labels_id labels)
{
	uint32_t *first = &profile->first_samples.items[stack];

	if (!*first) {
		vec_push(&profile->samples, (struct sample){stack, labels, 0});
		*first = (uint32_t)profile->samples.count;
	}
	if (profile->samples.items[*first - 1].labels == labels)
		return &profile->samples.items[*first - 1];

	uint64_t *number = idmap_slot(&profile->sample_index, idmap_pair(labels, stack));
	if (!*number) {
		vec_push(&profile->samples, (struct sample){stack, labels, 0});
		*number = profile->samples.count;
	}
	return &profile->samples.items[*number - 1];
}

uint32_t profile_add(struct profile *profile, stack_id stack, labels_id labels, uint64_t value)
{
	if (value > UINT64_MAX - profile->total) {
		value = UINT64_MAX - profile->total;
		profile->overflowed = true;
	}
	if (!value)
		return NO_SAMPLE;

	struct sample *sample = sample_for(profile, stack, labels);
	sample->value += value;
	profile->total += value;
	return (uint32_t)(sample - profile->samples.items);
}

void profile_add_time(struct profile *profile, uint32_t sample, uint64_t ms, uint64_t more_ms,
		      uint64_t value)
{
	if (sample == NO_SAMPLE || !value || profile->overflowed)
		return;
	if (ms >= UINT32_MAX || more_ms >= UINT32_MAX - ms || profile->times.count >= UINT32_MAX)
		profile->losses[LOSS_TIMES]++;
	else
		vec_push(&profile->times,
			 (struct sample_time){(uint32_t)ms, (uint32_t)more_ms, sample, value});
}

void profile_set_metric(struct profile *profile, const char *type, const char *unit)
{
	profile->metric = (struct metric){0};
	profile->metric.type = profile_intern(profile, span_of(type));
	profile->metric.unit = profile_intern(profile, span_of(unit));
}

void profile_set_period(struct profile *profile, const char *event, uint64_t period)
{
	profile->metric.event = profile_intern(profile, span_of(event));
	profile->metric.period = period;
}

struct label_set profile_labels(const struct profile *profile, labels_id id)
{
	struct span bytes = interner_get(&profile->label_sets, id);

	return (struct label_set){(const struct label *)bytes.data,
				  bytes.size / sizeof(struct label)};
}

struct span profile_label_value(const struct profile *profile, labels_id id, struct span key)
{
	struct label_set set = profile_labels(profile, id);

	for (size_t i = 0; i < set.count; i++)
		if (span_equal(profile_string(profile, set.items[i].key), key))
			return profile_string(profile, set.items[i].value);
	return SPAN("");
}

void profile_stack_frames(const struct profile *profile, stack_id stack, u32_vec *ret)
{
	uint32_t depth = profile->nodes.items[stack].depth;

	ret->count = 0;
	vec_reserve(ret, depth);
	ret->count = depth;
	for (; stack != EMPTY_STACK; stack = profile->nodes.items[stack].caller)
		ret->items[--depth] = profile->nodes.items[stack].frame;
}

uint64_t profile_cpu_ns_per_value(const struct profile *profile)
{
	const struct metric *metric = &profile->metric;
	struct span type = profile_string(profile, metric->type);

	if (span_equal(type, SPAN(METRIC_CPU)))
		return span_equal(profile_string(profile, metric->unit), SPAN(UNIT_NANOSECONDS));
	if (span_equal(type, SPAN(METRIC_SAMPLES)) &&
	    span_equal(profile_string(profile, metric->event), SPAN(METRIC_CPU)))
		return metric->period;
	return 0;
}
