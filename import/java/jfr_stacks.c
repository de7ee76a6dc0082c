#include "import/java/jfr_stacks.h"

#include "import/java/names.h"

/* A constant's `made` is an id plus one, and for a stack or a method has these flags above. */
#define IS_INCOMPLETE (UINT32_C(1) << 31)
#define IS_NATIVE (UINT32_C(1) << 30)
#define MADE_ID(made) (((made) & (IS_NATIVE - 1)) - 1)

/* Makes something of a constant, and gives its id with any flags. */
typedef uint32_t maker(struct jfr_stacks *stacks, struct jfr_value value);

/* What `make` gives for the constant, plus one. 0 if the chunk lacks it. */
static uint32_t made_of(struct jfr_stacks *stacks, struct jfr_value value, struct span type,
			maker *make)
{
	struct jfr_constant *constant = jfr_find(&stacks->chunk, value);

	/* By the type, a constant has one maker, whatever the metadata calls its fields. */
	if (!constant || !span_equal(value.field->type->name, type))
		return 0;
	if (!constant->made)
		constant->made = make(stacks, value) + 1;
	return constant->made;
}

static bool read_text(struct jfr_stacks *stacks, const struct jfr_record *record,
		      enum jfr_name name, struct buffer *ret)
{
	ret->size = 0;
	return jfr_add_text(&stacks->chunk, jfr_get(record, name), ret);
}

static bool read_class(struct jfr_stacks *stacks, struct jfr_value value)
{
	struct jfr_record class;

	jfr_open(&stacks->chunk, value, &class);
	return read_text(stacks, &class, JFR_NAME, &stacks->class);
}

static uint32_t make_method(struct jfr_stacks *stacks, struct jfr_value value)
{
	struct profile *profile = stacks->text.profile;
	struct buffer *name = &stacks->name;
	struct jfr_record method;

	jfr_open(&stacks->chunk, value, &method);
	if (!read_text(stacks, &method, JFR_NAME, &stacks->method))
		return IS_INCOMPLETE;
	read_text(stacks, &method, JFR_DESCRIPTOR, &stacks->descriptor);

	/* async-profiler gives C and kernel functions descriptors that no Java method can have. */
	if (span_ends_with(buffer_span(&stacks->descriptor), SPAN(")L;")))
		return IS_NATIVE | profile_intern(profile, buffer_span(&stacks->method));
	if (!read_class(stacks, jfr_get(&method, JFR_TYPE)))
		return IS_INCOMPLETE;

	name->size = 0;
	if (stacks->text.job->options->naming.raw_names) {
		buffer_add(name, buffer_span(&stacks->class));
		buffer_add_char(name, '.');
		buffer_add(name, buffer_span(&stacks->method));
		buffer_add(name, buffer_span(&stacks->descriptor));
	} else {
		java_add_method(name, buffer_span(&stacks->class), buffer_span(&stacks->method));
	}
	return profile_intern(profile, buffer_span(name));
}

/* HotSpot's "Native" is a Java method that is declared so. */
static uint32_t make_frame_kind(struct jfr_stacks *stacks, struct jfr_value value)
{
	stacks->name.size = 0;
	jfr_add_text(&stacks->chunk, value, &stacks->name);

	struct span text = buffer_span(&stacks->name);
	if (span_ends_with(text, SPAN(" compiled")))
		return FRAME_JIT;
	if (span_equal(text, SPAN("Inlined")))
		return FRAME_INLINED;
	return span_equal(text, SPAN("Kernel")) ? FRAME_KERNEL : FRAME_INTERPRETED;
}

static frame_id unknown_frame(struct jfr_stacks *stacks)
{
	return text_reader_frame(&stacks->text, (struct named_frame){0});
}

/* False if its method is missing. */
static bool add_frame(struct jfr_stacks *stacks, const struct jfr_record *record)
{
	uint32_t method =
		made_of(stacks, jfr_get(record, JFR_METHOD), SPAN("jdk.types.Method"), make_method);
	uint32_t kind = made_of(stacks, jfr_get(record, JFR_TYPE), SPAN("jdk.types.FrameType"),
				make_frame_kind);
	int32_t line = (int32_t)jfr_get(record, JFR_LINE_NUMBER).number;

	if (!method || method & IS_INCOMPLETE) {
		text_reader_add_caller(&stacks->text, unknown_frame(stacks));
		return false;
	}

	struct frame frame = {.name = MADE_ID(method),
			      .line = line > 0 ? (uint32_t)line : 0,
			      .kind = kind ? kind - 1 : FRAME_INTERPRETED};
	if (method & IS_NATIVE && frame.kind == FRAME_INTERPRETED)
		frame.kind = FRAME_NATIVE;
	text_reader_add_caller(&stacks->text, profile_intern_frame(stacks->text.profile, frame));
	return true;
}

static uint32_t make_stack(struct jfr_stacks *stacks, struct jfr_value value)
{
	struct text_reader *text = &stacks->text;
	struct jfr_record trace, frame;
	bool is_complete = true;

	jfr_open(&stacks->chunk, value, &trace);

	struct jfr_value frames = jfr_get(&trace, JFR_FRAMES);
	struct cursor in = jfr_content(&stacks->chunk, frames);
	uint64_t left = frames.field && frames.field->is_array && !frames.field->is_constant
				? frames.number
				: 0;

	for (; left && !in.failed && !text->failure; left--) {
		jfr_read(&stacks->chunk, frames.field->type, &in, &frame);
		is_complete &= add_frame(stacks, &frame);
	}
	if (!text->leaf_first.count)
		text_reader_add_caller(text, unknown_frame(stacks));
	if (jfr_get(&trace, JFR_TRUNCATED).number)
		text_reader_add_truncation(text);
	return text_reader_take_stack(text) | (is_complete ? 0 : IS_INCOMPLETE);
}

bool jfr_event_stack(struct jfr_stacks *stacks, const struct jfr_record *event, stack_id *ret)
{
	struct jfr_value key = jfr_get(event, JFR_STACK_TRACE);
	uint32_t made = made_of(stacks, key, SPAN("jdk.types.StackTrace"), make_stack);

	*ret = made ? MADE_ID(made)
		    : text_reader_push(&stacks->text, EMPTY_STACK, unknown_frame(stacks));
	return made ? !(made & IS_INCOMPLETE) : !key.number;
}

static uint32_t make_thread(struct jfr_stacks *stacks, struct jfr_value value)
{
	struct profile *profile = stacks->text.profile;
	struct buffer *text = &stacks->name;
	struct jfr_record thread;

	jfr_open(&stacks->chunk, value, &thread);
	if (!read_text(stacks, &thread, JFR_JAVA_NAME, text) || !text->size)
		read_text(stacks, &thread, JFR_OS_NAME, text);

	labels_id labels =
		profile_with_label(profile, NO_LABELS, SPAN(LABEL_THREAD), buffer_span(text));
	uint64_t tid = jfr_get(&thread, JFR_OS_THREAD_ID).number; /* 0 for a virtual thread */

	text->size = 0;
	if (tid)
		buffer_add_u64(text, tid);
	return profile_with_label(profile, labels, SPAN(LABEL_TID), buffer_span(text));
}

static uint32_t make_class(struct jfr_stacks *stacks, struct jfr_value value)
{
	stacks->name.size = 0;
	if (read_class(stacks, value))
		java_add_class(&stacks->name, buffer_span(&stacks->class));
	return profile_intern(stacks->text.profile, buffer_span(&stacks->name));
}

labels_id jfr_event_labels(struct jfr_stacks *stacks, const struct jfr_record *event)
{
	struct profile *profile = stacks->text.profile;
	uint32_t thread =
		made_of(stacks, jfr_get(event, JFR_THREAD), SPAN("java.lang.Thread"), make_thread);
	uint32_t class =
		made_of(stacks, jfr_get(event, JFR_CLASS), SPAN("java.lang.Class"), make_class);
	labels_id labels = thread ? thread - 1 : NO_LABELS;

	if (!class)
		return labels;

	struct label_set own = profile_labels(profile, labels);
	struct label all[3] = {{profile_intern(profile, SPAN("class")), class - 1}};

	memcpy(all + 1, own.items, own.count * sizeof(*all));
	return profile_intern_labels(profile, all, own.count + 1);
}

void jfr_stacks_deinit(struct jfr_stacks *stacks)
{
	text_reader_deinit(&stacks->text);
	jfr_chunk_deinit(&stacks->chunk);
	buffer_deinit(&stacks->class);
	buffer_deinit(&stacks->method);
	buffer_deinit(&stacks->descriptor);
	buffer_deinit(&stacks->name);
}
