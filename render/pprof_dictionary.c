#include "render/pprof_dictionary.h"

#include "base/protobuf.h"
#include "base/utf8.h"
#include "profile/frame_name.h"
#include "profile/pprof_fields.h"

/* Modules lie this far apart, wherever they were loaded: some tools go by addresses alone. */
enum { MAPPING_SPACING_BITS = 40 };

static uint32_t joined_index(struct pprof_dictionary *dictionary, struct span text,
			     struct span ending)
{
	dictionary->text.size = 0;
	utf8_add_valid(&dictionary->text, text);
	buffer_add(&dictionary->text, ending);
	return interner_add(&dictionary->strings, buffer_span(&dictionary->text));
}

uint32_t dictionary_text(struct pprof_dictionary *dictionary, struct span text)
{
	return joined_index(dictionary, text, SPAN(""));
}

uint32_t dictionary_string(struct pprof_dictionary *dictionary, struct dictionary_source *source,
			   string_id id)
{
	if (id && !source->strings[id])
		source->strings[id] =
			dictionary_text(dictionary, profile_string(source->profile, id));
	return source->strings[id];
}

void pprof_add_pair(struct buffer *scratch, struct buffer *out, uint32_t field, uint64_t first,
		    uint64_t second)
{
	scratch->size = 0;
	protobuf_add_number(scratch, 1, first);
	protobuf_add_number(scratch, 2, second);
	protobuf_add_bytes(out, field, buffer_span(scratch));
}

static uint32_t mapping_id(struct pprof_dictionary *dictionary, struct dictionary_source *source,
			   const struct frame *frame)
{
	const struct segment *segment = profile_segment(source->profile, frame);

	if (!frame->module && !frame->build_id)
		return 0;

	struct mapping_key key = {dictionary_string(dictionary, source, frame->module),
				  dictionary_string(dictionary, source, frame->build_id),
				  segment != NULL, segment ? *segment : (struct segment){0}};
	uint32_t number = interner_add(&dictionary->mapping_keys, SPAN_OF_OBJECT(key));
	if (number == dictionary->mappings.count)
		vec_push(&dictionary->mappings, (struct encoded_mapping){key});

	/* With no addresses, there is nothing that another tool could add. */
	dictionary->mappings.items[number].lacks_functions |=
		frame_is_unnamed(source->profile, frame);
	dictionary->mappings.items[number].lacks_lines |= segment && !frame->line;
	return number + 1;
}

/* None for the program: in Go 1.19, `go tool pprof -disasm` takes addresses as the file's. */
static uint64_t load_bias(uint32_t mapping)
{
	return (uint64_t)(mapping ? mapping - 1 : 0) << MAPPING_SPACING_BITS;
}

static void add_mapping(struct pprof_dictionary *dictionary, uint32_t id, struct buffer *out)
{
	const struct encoded_mapping *mapping = &dictionary->mappings.items[id - 1];
	const struct segment *segment = &mapping->key.segment;
	struct buffer *message = &dictionary->message;

	message->size = 0;
	protobuf_add_number(message, PPROF_ID, id);
	if (mapping->key.has_addresses) {
		protobuf_add_number(message, PPROF_MAPPING_START, load_bias(id) + segment->address);
		protobuf_add_number(message, PPROF_MAPPING_LIMIT,
				    load_bias(id) + segment->address + segment->size);
		protobuf_add_number(message, PPROF_MAPPING_OFFSET, segment->file_offset);
	}
	protobuf_add_number(message, PPROF_MAPPING_FILE, mapping->key.file);
	protobuf_add_number(message, PPROF_MAPPING_BUILD_ID, mapping->key.build_id);
	protobuf_add_number(message, PPROF_MAPPING_HAS_FUNCTIONS, !mapping->lacks_functions);
	for (uint32_t has = PPROF_MAPPING_HAS_FILES; has <= PPROF_MAPPING_HAS_INLINES; has++)
		protobuf_add_number(message, has, !mapping->lacks_lines);
	if (segment->level)
		protobuf_add_number(message, PPROF_MAPPING_ORIGIN,
				    segment->address + segment->level);
	protobuf_add_bytes(out, PPROF_MAPPING, buffer_span(message));
}

void dictionary_add_mappings(struct pprof_dictionary *dictionary, struct buffer *out)
{
	for (uint32_t id = 1; id <= dictionary->mappings.count; id++)
		add_mapping(dictionary, id, out);
}

static bool is_in_a_program(const struct profile *profile, const struct frame *frame)
{
	struct span name = span_basename(profile_string(profile, frame->module));

	return frame->segment && !span_starts_with(name, SPAN("[")) &&
	       !span_contains(name, SPAN(".so"));
}

/* pprof takes the first mapping for the program: here, the one with most time in its own code. */
static void add_main_mapping(struct pprof_dictionary *dictionary, struct dictionary_source *source)
{
	const struct profile *profile = source->profile;
	const struct stack_node *nodes = profile->nodes.items;
	AUTO(free) uint64_t *weights = xcalloc(interner_count(&profile->strings), sizeof(*weights));
	AUTO(free) bool *is_program = xcalloc(profile_frame_count(profile), sizeof(bool));
	AUTO(free) stack_id *innermost = xcalloc(profile->nodes.count, sizeof(*innermost));
	const struct frame *heaviest = NULL;

	for (frame_id id = 0; id < profile_frame_count(profile); id++)
		is_program[id] = is_in_a_program(profile, profile_frame(profile, id));
	for (stack_id id = 1; id < profile->nodes.count; id++)
		innermost[id] = is_program[nodes[id].frame] ? id : innermost[nodes[id].caller];
	vec_foreach (sample, &profile->samples) {
		if (innermost[sample->stack] == EMPTY_STACK)
			continue;

		const struct frame *frame =
			profile_frame(profile, nodes[innermost[sample->stack]].frame);
		weights[frame->module] += sample->value;
		if (!heaviest || weights[frame->module] > weights[heaviest->module])
			heaviest = frame;
	}
	if (heaviest)
		mapping_id(dictionary, source, heaviest);
}

static uint32_t system_name_index(struct pprof_dictionary *dictionary,
				  const struct profile *profile, const struct frame *frame,
				  enum frame_kind kind)
{
	return kind == FRAME_NATIVE ? 0
				    : joined_index(dictionary, profile_string(profile, frame->name),
						   pprof_kind_ending(kind));
}

static uint32_t function_id(struct pprof_dictionary *dictionary, struct dictionary_source *source,
			    const struct frame *frame, enum frame_kind kind)
{
	struct buffer *part = &dictionary->part;

	part->size = 0;
	protobuf_add_number(part, PPROF_FUNCTION_NAME,
			    dictionary_string(dictionary, source, frame->name));
	protobuf_add_number(part, PPROF_FUNCTION_SYSTEM_NAME,
			    system_name_index(dictionary, source->profile, frame, kind));
	protobuf_add_number(part, PPROF_FUNCTION_FILE,
			    dictionary_string(dictionary, source, frame->file));
	protobuf_add_number(part, PPROF_FUNCTION_START_LINE, frame->start_line);
	return interner_add(&dictionary->functions, buffer_span(part)) + 1;
}

/* Whether the stack's last frame can share a location with its caller. */
static bool joins_caller(const struct profile *profile, stack_id stack)
{
	const struct stack_node *node = &profile->nodes.items[stack];
	const struct frame *frame = profile_frame(profile, node->frame);

	if (frame->kind != FRAME_INLINED || node->caller == EMPTY_STACK)
		return false;

	const struct frame *caller =
		profile_frame(profile, profile->nodes.items[node->caller].frame);
	return caller->module == frame->module && caller->build_id == frame->build_id &&
	       caller->address == frame->address;
}

/* Gives an id to the location in `dictionary->message`, and adds it unless it is known. */
static uint32_t location_id(struct pprof_dictionary *dictionary, bool is_shared)
{
	struct span message = buffer_span(&dictionary->message);

	if (is_shared) {
		uint32_t number = interner_add(&dictionary->shared_locations, message);

		if (number < dictionary->shared_location_ids.count)
			return dictionary->shared_location_ids.items[number];
		vec_push(&dictionary->shared_location_ids, dictionary->location_count + 1);
	}
	dictionary->part.size = 0;
	protobuf_add_number(&dictionary->part, PPROF_ID, ++dictionary->location_count);
	buffer_add(&dictionary->part, message);
	protobuf_add_bytes(&dictionary->locations, PPROF_LOCATION, buffer_span(&dictionary->part));
	return dictionary->location_count;
}

static struct dictionary_place make_place(struct pprof_dictionary *dictionary,
					  struct dictionary_source *source, stack_id stack)
{
	const struct profile *profile = source->profile;
	const struct stack_node *node = &profile->nodes.items[stack];
	struct buffer *message = &dictionary->message;

	const struct frame *innermost = profile_frame(profile, node->frame);
	uint32_t mapping = mapping_id(dictionary, source, innermost);
	bool is_shared = dictionary->has_several_profiles || joins_caller(profile, stack);

	message->size = 0;
	protobuf_add_number(message, PPROF_LOCATION_MAPPING, mapping);
	if (innermost->segment)
		protobuf_add_number(message, PPROF_LOCATION_ADDRESS,
				    load_bias(mapping) + innermost->address);
	for (size_t count = 1;; count++) {
		const struct frame *frame = profile_frame(profile, node->frame);
		bool is_joined = count < PPROF_FRAMES_PER_LOCATION && joins_caller(profile, stack);

		/* Its position in the location says that a frame is inlined. */
		pprof_add_pair(&dictionary->part, message, PPROF_LOCATION_LINE,
			       function_id(dictionary, source, frame,
					   is_joined ? FRAME_NATIVE : frame->kind),
			       frame->line);
		if (!is_joined)
			break;
		stack = node->caller;
		node = &profile->nodes.items[stack];
	}
	protobuf_add_number(message, PPROF_LOCATION_FUNCTION_START, innermost->function_start);
	return (struct dictionary_place){location_id(dictionary, is_shared), node->caller};
}

struct dictionary_place dictionary_place(struct pprof_dictionary *dictionary,
					 struct dictionary_source *source, stack_id stack)
{
	const struct stack_node *node = &source->profile->nodes.items[stack];
	uint32_t *location = &source->plain_locations[node->frame];

	if (source->is_inlined[node->frame] && joins_caller(source->profile, stack))
		return make_place(dictionary, source, stack);
	if (!*location)
		*location = make_place(dictionary, source, stack).location;
	return (struct dictionary_place){*location, node->caller};
}

/* A stack that ends in a frame, with that frame's place. */
struct site {
	uint64_t address;
	string_id module;
	stack_id stack;
};

static int compare_sites(const void *left, const void *right)
{
	const struct site *a = left, *b = right;

	return COMPARE(a->module, b->module) ?: COMPARE(a->address, b->address) ?: COMPARE(a->stack, b->stack);
}

/* By stack: whether a sample needs a location that ends there. The caller frees it. */
static bool *find_location_ends(const struct dictionary_source *source)
{
	const struct profile *profile = source->profile;
	bool *is_end = xcalloc(profile->nodes.count, sizeof(bool));
	AUTO(free) bool *is_reached = xcalloc(profile->nodes.count, sizeof(bool));

	vec_foreach (sample, &profile->samples)
		is_end[sample->stack] = is_reached[sample->stack] = true;
	for (stack_id id = (stack_id)profile->nodes.count - 1; id != EMPTY_STACK; id--) {
		if (!is_reached[id])
			continue;
		is_reached[profile->nodes.items[id].caller] = true;
		is_end[profile->nodes.items[id].caller] |=
			!source->is_inlined[profile->nodes.items[id].frame] ||
			!joins_caller(profile, id);
	}
	return is_end;
}

/* In the order of their addresses, which gzip packs best. */
static void add_locations(struct pprof_dictionary *dictionary, struct dictionary_source *source)
{
	const struct profile *profile = source->profile;
	AUTO(free) bool *is_end = find_location_ends(source);
	AUTO(free) bool *is_listed = xcalloc(profile_frame_count(profile), sizeof(bool));
	SCOPED(vec_deinit) VEC(struct site) sites = {0};

	for (stack_id id = 1; id < profile->nodes.count; id++) {
		frame_id frame = profile->nodes.items[id].frame;

		if (!is_end[id] || is_listed[frame])
			continue;
		is_listed[frame] = true;
		vec_push(&sites, (struct site){profile_frame(profile, frame)->address,
					       profile_frame(profile, frame)->module, id});
	}
	vec_sort(&sites, compare_sites);
	vec_foreach (site, &sites)
		dictionary_place(dictionary, source, site->stack);
	for (stack_id id = (stack_id)profile->nodes.count - 1; id != EMPTY_STACK; id--)
		if (is_end[id])
			is_end[dictionary_place(dictionary, source, id).caller] = true;
}

struct dictionary_source dictionary_enter(struct pprof_dictionary *dictionary,
					  const struct profile *profile)
{
	struct dictionary_source source = {
		.profile = profile,
		.strings = xcalloc(interner_count(&profile->strings), sizeof(uint32_t)),
		.plain_locations = xcalloc(profile_frame_count(profile), sizeof(uint32_t)),
		.is_inlined = xcalloc(profile_frame_count(profile), sizeof(bool)),
	};

	for (frame_id id = 0; id < profile_frame_count(profile); id++)
		source.is_inlined[id] = profile_frame(profile, id)->kind == FRAME_INLINED;
	add_main_mapping(dictionary, &source);
	add_locations(dictionary, &source);
	return source;
}

void dictionary_source_deinit(struct dictionary_source *source)
{
	free(source->strings);
	free(source->plain_locations);
	free(source->is_inlined);
}

void dictionary_deinit(struct pprof_dictionary *dictionary)
{
	interner_deinit(&dictionary->strings);
	interner_deinit(&dictionary->functions);
	buffer_deinit(&dictionary->locations);
	interner_deinit(&dictionary->shared_locations);
	vec_deinit(&dictionary->shared_location_ids);
	interner_deinit(&dictionary->mapping_keys);
	vec_deinit(&dictionary->mappings);
	buffer_deinit(&dictionary->text);
	buffer_deinit(&dictionary->message);
	buffer_deinit(&dictionary->part);
}
