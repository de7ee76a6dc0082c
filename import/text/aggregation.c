#include "import/text/aggregation.h"

#include "base/hash.h"
#include "base/log.h"
#include "base/quantity.h"

void aggregation_deinit(struct aggregation *aggregation)
{
	vec_deinit(&aggregation->entries);
	idmap_deinit(&aggregation->entry_numbers);
}

uint64_t aggregation_hash_key(uint64_t hash, struct span piece)
{
	const uint64_t both[] = {hash, hash_bytes(piece)};

	return hash_bytes(SPAN_OF_OBJECT(both));
}

void aggregation_add(struct aggregation *aggregation, struct text_reader *reader, uint64_t key_hash,
		     struct sample sample)
{
	/* Both tools print in ascending order of the counts. */
	if (!aggregation->is_in_printout || sample.value < aggregation->last_count)
		aggregation->printout_count++;
	aggregation->is_in_printout = true;
	aggregation->last_count = sample.value;
	if (__builtin_add_overflow(aggregation->total, sample.value, &aggregation->total))
		text_reader_fail(reader, "the counts add up to more than 2^64 - 1");

	uint64_t *number = idmap_slot(&aggregation->entry_numbers, key_hash);
	if (!*number) {
		vec_push(&aggregation->entries,
			 (struct aggregation_entry){{sample.stack, sample.labels},
						    aggregation->printout_count});
		*number = aggregation->entries.count;
	}

	/* Within a printout, the stacks of two processes may read alike. */
	struct aggregation_entry *entry = &aggregation->entries.items[*number - 1];
	if (entry->printout != aggregation->printout_count) {
		aggregation->has_repeats = true;
		aggregation->has_shrunk |= entry->count < entry->earlier;
		entry->printout = aggregation->printout_count;
		entry->earlier = entry->count;
		entry->count = 0;
	}
	entry->count += sample.value;
	entry->sum.value += sample.value;
}

void aggregation_end_printout(struct aggregation *aggregation)
{
	aggregation->is_in_printout = false;
}

static bool was_cleared(const struct aggregation *aggregation, bool is_cut_short)
{
	vec_foreach (entry, &aggregation->entries)
		if (entry->count < entry->earlier ||
		    entry->printout + is_cut_short < aggregation->printout_count)
			return true;
	return aggregation->has_shrunk;
}

void aggregation_finish(const struct aggregation *aggregation, struct text_reader *reader,
			const char *name, bool is_cut_short)
{
	bool adds_up = was_cleared(aggregation, is_cut_short);

	vec_foreach (entry, &aggregation->entries)
		profile_add(reader->profile, entry->sum.stack, entry->sum.labels,
			    adds_up ? entry->sum.value : entry->count);
	if (aggregation->has_repeats)
		log_warning(
			"%s: %s is printed %s times; %s", reader->job->name, name,
			format_count(aggregation->printout_count).text,
			adds_up ? "adding them up, since counts fall as if it was cleared"
				: "using the last, since no count falls as it would if cleared");
}
