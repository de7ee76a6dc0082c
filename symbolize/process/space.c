#include "symbolize/process/space.h"

#include <stdatomic.h>

#include "base/bisect.h"
#include "base/clock.h"
#include "base/log.h"
#include "symbolize/process/module.h"
#include "symbolize/target/proc.h"

/*
 * No record tells of munmap, so a process that keeps generating code at new addresses would grow
 * its layout for ever. The kernel's default limit on mappings that exist at once is 65,530.
 */
enum { MAX_MAPPINGS = 65536, MAX_REPLACED_MAPPINGS = 4096 };

struct layout {
	size_t references;
	size_t copied_count;
	timed_mapping_vec mappings; /* in order of address; they don't overlap */
};

static uint64_t next_stamp(void)
{
	static atomic_uint_least64_t last;

	return ++last;
}

static void release_mappings(timed_mapping_vec *mappings)
{
	vec_foreach (item, mappings)
		module_release(item->mapping.module);
	vec_deinit(mappings);
}

static void release_layout(struct space *space)
{
	struct layout *layout = space->layout;

	if (--layout->references)
		return;
	space->context->copied_mappings -= layout->copied_count;
	release_mappings(&layout->mappings);
	free(layout);
}

static struct layout *layout_new(void)
{
	struct layout *layout = xcalloc(1, sizeof(*layout));

	layout->references = 1;
	return layout;
}

struct space *space_new(pid_t pid, uint64_t start_ns, struct space_context *context)
{
	struct space *space = xmalloc(sizeof(*space));

	*space = (struct space){
		.serial = next_stamp(),
		.pid = pid,
		.start_ns = start_ns,
		.end_ns = NOT_YET,
		.layout = layout_new(),
		.context = context,
	};
	space->version = space->serial;
	return space;
}

void space_free(struct space *space)
{
	release_layout(space);
	release_mappings(&space->replaced);
	jit_source_release(space->jit);
	jit_source_release(space->parent_jit);
	if (space->runtime)
		space->release_runtime(space->runtime);
	idmap_deinit(&space->threads);
	free(space);
}

void space_inherit(struct space *space, struct space *parent)
{
	release_layout(space);
	space->layout = parent->layout;
	space->layout->references++;
	space->changed_ns = parent->changed_ns;
	space->parent_jit = jit_source_hold(parent->jit ?: parent->parent_jit);
}

/* The mappings, no longer shared and about to change. */
static timed_mapping_vec *mappings_to_change(struct space *space, uint64_t time_ns)
{
	struct layout *shared = space->layout;

	if (shared->references > 1) {
		space->layout = layout_new();
		vec_reserve(&space->layout->mappings, shared->mappings.count + 1);
		vec_foreach (item, &shared->mappings) {
			module_hold(item->mapping.module);
			vec_push(&space->layout->mappings, *item);
		}
		shared->references--;
		space->layout->copied_count = shared->mappings.count;
		space->context->copied_mappings += shared->mappings.count;
	}
	space->version = next_stamp();
	if (time_ns > space->changed_ns)
		space->changed_ns = time_ns;
	return &space->layout->mappings;
}

/* The index of the first mapping that ends above `address`. */
static size_t first_ending_above(const timed_mapping_vec *mappings, uint64_t address)
{
	return UPPER_BOUND(mappings->items, mappings->count, mapping.end, address);
}

/* What lies from `start` to `end` of a mapping, with a reference of its own. */
static struct timed_mapping part_of(struct timed_mapping whole, uint64_t start, uint64_t end)
{
	struct mapping *part = &whole.mapping;

	if (start > part->start) {
		part->file_offset += start - part->start;
		part->start = start;
	}
	if (end < part->end)
		part->end = end;
	module_hold(part->module);
	return whole;
}

static void drop_replaced(struct space *space, size_t count)
{
	timed_mapping_vec *replaced = &space->replaced;

	if (!count)
		return;
	for (size_t i = 0; i < count; i++)
		module_release(replaced->items[i].mapping.module);
	replaced->count -= count;
	memmove(replaced->items, replaced->items + count,
		replaced->count * sizeof(*replaced->items));
	if (!replaced->count)
		vec_deinit(replaced);
}

static void remember_replaced(struct space *space, struct timed_mapping old, uint64_t time_ns)
{
	if (space->replaced.count == MAX_REPLACED_MAPPINGS)
		drop_replaced(space, MAX_REPLACED_MAPPINGS / 2);
	old.until_ns = time_ns;
	vec_push(&space->replaced, old);
}

/* Makes room by dropping half of the mappings, anonymous ones if there are enough of those. */
static void shed_mappings(struct space *space, timed_mapping_vec *mappings)
{
	size_t anonymous = 0, kept = 0, to_drop = MAX_MAPPINGS / 2;

	vec_foreach (item, mappings)
		anonymous += !item->mapping.module;

	/* Addresses are handed out from the top down, so the highest are the oldest. */
	size_t to_spare = (anonymous >= to_drop ? anonymous : mappings->count) - to_drop;
	vec_foreach (item, mappings) {
		bool is_candidate = anonymous < to_drop || !item->mapping.module;

		if (is_candidate && !to_spare) {
			module_release(item->mapping.module);
			continue;
		}
		to_spare -= is_candidate;
		mappings->items[kept++] = *item;
	}
	mappings->count = kept;
	log_warning("process %d has made over %d executable mappings; frames in some have no names",
		    space->pid, MAX_MAPPINGS);
}

/* Whether `inner` says nothing that `outer` does not: runtimes change protections all the time. */
static bool repeats(const struct mapping *outer, const struct mapping *inner)
{
	return outer->start <= inner->start && inner->end <= outer->end &&
	       outer->module == inner->module &&
	       (!outer->module ||
		outer->start - outer->file_offset == inner->start - inner->file_offset);
}

void space_map(struct space *space, struct mapping mapping, uint64_t time_ns)
{
	timed_mapping_vec *all = &space->layout->mappings;
	size_t first = first_ending_above(all, mapping.start);

	if (mapping.start >= mapping.end ||
	    (first < all->count && repeats(&all->items[first].mapping, &mapping)))
		return;

	all = mappings_to_change(space, time_ns);
	if (all->count >= MAX_MAPPINGS) {
		shed_mappings(space, all);
		first = first_ending_above(all, mapping.start);
	}
	size_t last = first;
	while (last < all->count && all->items[last].mapping.start < mapping.end)
		last++;

	/* The new one, between what is left of its neighbours. */
	struct timed_mapping pieces[3];
	size_t count = 0;
	if (first < last && all->items[first].mapping.start < mapping.start)
		pieces[count++] = part_of(all->items[first], 0, mapping.start);
	module_hold(mapping.module);
	pieces[count++] = (struct timed_mapping){mapping, time_ns, NOT_YET};
	if (first < last && all->items[last - 1].mapping.end > mapping.end)
		pieces[count++] = part_of(all->items[last - 1], mapping.end, UINT64_MAX);

	for (size_t i = first; i < last; i++) {
		remember_replaced(space, part_of(all->items[i], mapping.start, mapping.end),
				  time_ns);
		module_release(all->items[i].mapping.module);
	}
	vec_reserve(all, count);
	memmove(all->items + first + count, all->items + last,
		(all->count - last) * sizeof(*pieces));
	memcpy(all->items + first, pieces, count * sizeof(*pieces));
	all->count += count - (last - first);
}

void space_fill(struct space *space, struct mapping mapping)
{
	while (mapping.start < mapping.end) {
		const timed_mapping_vec *all = &space->layout->mappings;
		size_t next = first_ending_above(all, mapping.start);
		struct mapping gap = mapping;
		uint64_t resume = mapping.end;

		if (next < all->count && all->items[next].mapping.start < mapping.end) {
			gap.end = all->items[next].mapping.start;
			resume = all->items[next].mapping.end;
		}
		space_map(space, gap, 0);
		mapping.file_offset += resume - mapping.start;
		mapping.start = resume;
	}
}

void space_unfill(struct space *space)
{
	timed_mapping_vec *all = mappings_to_change(space, 0);
	size_t kept = 0;

	vec_foreach (item, all) {
		if (item->since_ns)
			all->items[kept++] = *item;
		else
			module_release(item->mapping.module);
	}
	all->count = kept;
}

void space_end(struct space *space, uint64_t time_ns, bool has_successor)
{
	if (has_successor && !space->successor_ns)
		space->successor_ns = time_ns;
	if (space->jit && has_successor)
		jit_source_set_successor(space->jit, time_ns);
	if (space_has_ended(space))
		return;
	space->end_ns = time_ns < NOT_YET ? time_ns : NOT_YET - 1;
	if (space->jit)
		jit_source_end(space->jit);
}

void space_forget(struct space *space, uint64_t time_ns)
{
	size_t count = 0;

	while (count < space->replaced.count && space->replaced.items[count].until_ns < time_ns)
		count++;
	drop_replaced(space, count);
}

void space_set_jit(struct space *space, struct jit_source *source)
{
	space->jit = source;
	jit_source_set_start(source, space->start_ns);
	jit_source_set_parent(source, space->parent_jit);
	if (space->successor_ns)
		jit_source_set_successor(source, space->successor_ns);
	if (space_has_ended(space))
		jit_source_end(source);
}

struct jit_source *space_jit(struct space *space)
{
	const struct naming_options *naming = space->context->options.naming;
	pid_t pid = space->pid;

	if (space->jit)
		return space->jit;

	/* A child that ended without mapping any code of its own ran only its parent's. */
	if (space_has_ended(space) && space->parent_jit)
		return space->parent_jit;
	space_set_jit(space, space->context->options.live
				     ? jit_source_of_live(pid, process_live_thread(pid), naming)
				     : jit_source_of_recorded(
					       pid, space->context->has_monotonic_times, naming));
	return space->jit;
}

void space_read_jit_files(struct space *space)
{
	jit_source_catch_up(space_jit(space), monotonic_ns());
}

pid_t space_pid(const struct space *space)
{
	return space->pid;
}

void *space_runtime(const struct space *space)
{
	return space->runtime;
}

void space_set_runtime(struct space *space, void *runtime, void (*release)(void *runtime))
{
	space->runtime = runtime;
	space->release_runtime = release;
}

uint64_t space_serial(const struct space *space)
{
	return space->serial;
}

uint64_t space_version_at(const struct space *space, uint64_t time_ns)
{
	return space && time_ns >= space->changed_ns ? space->version : 0;
}

bool space_has_ended(const struct space *space)
{
	return space->end_ns != NOT_YET;
}

const struct mapping *space_mapping_at(struct space *space, uint64_t address, uint64_t time_ns)
{
	const timed_mapping_vec *all = &space->layout->mappings;
	size_t at = first_ending_above(all, address);

	if (at == all->count || all->items[at].mapping.start > address)
		return NULL;
	if (all->items[at].since_ns <= time_ns)
		return &all->items[at].mapping;

	for (size_t i = space->replaced.count; i--;) {
		const struct timed_mapping *old = &space->replaced.items[i];

		if (old->until_ns <= time_ns)
			break;
		if (old->since_ns <= time_ns && old->mapping.start <= address &&
		    address < old->mapping.end)
			return &old->mapping;
	}
	return NULL;
}

uint64_t space_last_address(const struct space *space)
{
	const timed_mapping_vec *mappings = &space->layout->mappings;

	return mappings->count ? vec_last(mappings).mapping.end - 1 : 0;
}

void space_mappings(struct space *space, mapping_vec *ret)
{
	ret->count = 0;
	vec_foreach (item, &space->layout->mappings)
		vec_push(ret, item->mapping);
}
