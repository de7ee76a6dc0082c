/* The tables of a pprof that is being written: strings, mappings, functions and locations. */
#pragma once

#include "base/buffer.h"
#include "profile/profile.h"

struct encoded_mapping {
	struct mapping_key {
		uint64_t file, build_id, has_addresses;
		struct segment segment;
	} key;
	bool lacks_functions, lacks_lines;
};

/* Set `has_several_profiles`, and leave the rest zeros. */
struct pprof_dictionary {
	bool has_several_profiles;

	struct interner strings;
	struct interner functions; /* messages that lack only their id: their number plus one */
	struct buffer locations;   /* finished fields */
	uint32_t location_count;

	/* The locations that may be asked for twice: with inlined frames, or of several profiles.
	 */
	struct interner shared_locations;
	u32_vec shared_location_ids;

	struct interner mapping_keys;
	VEC(struct encoded_mapping) mappings;
	struct buffer text, message, part; /* scratch */
};

/* Where one profile's strings and frames are in the dictionary. */
struct dictionary_source {
	const struct profile *profile;
	uint32_t *strings;	   /* by string id: the index in the table, or 0 */
	uint32_t *plain_locations; /* by frame id: the location of it alone, or 0 */
	bool *is_inlined;	   /* by frame id: quicker than looking at the frame */
};

/* The location that ends at a node of the call tree, and the stack that calls it. */
struct dictionary_place {
	uint32_t location;
	stack_id caller;
};

/* Adds all that the stacks of the profile's samples refer to. */
struct dictionary_source dictionary_enter(struct pprof_dictionary *dictionary,
					  const struct profile *profile);
void dictionary_source_deinit(struct dictionary_source *source);

/* Each gives an index in the string table, and adds the string if it is new. */
uint32_t dictionary_text(struct pprof_dictionary *dictionary, struct span text);
uint32_t dictionary_string(struct pprof_dictionary *dictionary, struct dictionary_source *source,
			   string_id id);

struct dictionary_place dictionary_place(struct pprof_dictionary *dictionary,
					 struct dictionary_source *source, stack_id stack);

/* Appends them as fields of the Profile message. */
void dictionary_add_mappings(struct pprof_dictionary *dictionary, struct buffer *out);

void dictionary_deinit(struct pprof_dictionary *dictionary);

/* Appends a message of two numbers: a value type, a label or a line. */
void pprof_add_pair(struct buffer *scratch, struct buffer *out, uint32_t field, uint64_t first,
		    uint64_t second);
